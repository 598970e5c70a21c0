"""Makes a model that exists already fit to train: a stored one, or one that the user passes in."""

from pathlib import Path

import torch
from transformers import GenerationConfig, MarianConfig, MarianMTModel, PreTrainedTokenizerFast

from polygon_hf.errors import PolygonError
from polygon_hf.model.loading import load_model
from polygon_hf.model.weights import NEVER
from polygon_hf.storage import FORMAT, FORMAT_KEY
from polygon_hf.text.tokenizer import EOS_ID, Codec
from polygon_hf.training.recipe import Recipe


def stored_model(folder: Path, recipe: Recipe) -> tuple[MarianMTModel, Codec]:
    """As it was saved, whatever shape and tokenizer a new run would get today."""
    stored = load_model(folder)
    model = MarianMTModel(MarianConfig.from_dict(stored.config))
    model.load_state_dict(stored.state, strict=False)  # tied and fixed tables are not stored
    model.generation_config = GenerationConfig.from_pretrained(folder)
    _freeze_fixed_tables(model, recipe)
    return model, stored.codec


def own_model(
    model: MarianMTModel, tokenizer: PreTrainedTokenizerFast, recipe: Recipe, languages: list[str]
) -> tuple[MarianMTModel, Codec]:
    """Refuses what the engine would run wrongly, and adds what our files and CTranslate2 need."""
    codec, config = Codec(tokenizer.backend_tokenizer), model.config
    if set(codec.languages) != set(languages):
        raise PolygonError(f"processing_class must be the tokenizer of one of our runs on {', '.join(languages)}.")
    pad = len(codec) - 1
    tokens = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": EOS_ID, "forced_eos_token_id": EOS_ID}
    needed = tokens | {
        "vocab_size": len(codec),
        "activation_function": "relu",
        "tie_word_embeddings": True,
        "encoder_attention_heads": config.decoder_attention_heads,
    }
    for name, value in needed.items():
        if getattr(config, name) != value:
            raise PolygonError(f"The model's {name} must be {value}: got {getattr(config, name)}.")
    if config.max_position_embeddings < recipe.max_length:
        raise PolygonError(f"The model has {config.max_position_embeddings} positions, fewer than --max_length.")
    longest = min(getattr(config, "longest_sentence", recipe.max_length), recipe.max_length)
    config.update({FORMAT_KEY: FORMAT, "languages": list(codec.languages), "longest_sentence": longest})
    with torch.no_grad():
        model.final_logits_bias[0, pad] = NEVER
        for stack in (model.get_encoder(), model.get_decoder()):
            stack.embed_tokens.weight[pad] = 0
    _freeze_fixed_tables(model, recipe)
    return model, codec


def _freeze_fixed_tables(model: MarianMTModel, recipe: Recipe) -> None:
    for stack in (model.get_encoder(), model.get_decoder()):
        stack.embed_positions.requires_grad_(False)
    if recipe.freeze_encoder_embeddings:
        model.get_encoder().embed_tokens.requires_grad_(False)


def shape(model: MarianMTModel) -> dict[str, object]:
    """What the model really is, by the names of our options. An earlier or own model may differ from the plan."""
    config = model.config
    names = ("d_model", "encoder_layers", "decoder_layers", "vocab_size", "dropout")
    return {name: getattr(config, name) for name in names} | {"ffn_dim": config.encoder_ffn_dim}
