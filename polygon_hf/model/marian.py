"""Builds the stock Marian model."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor
from transformers import GenerationConfig, MarianConfig, MarianMTModel

from polygon_hf.model.device import to_device
from polygon_hf.model.weights import NEVER, Shortlist, Weights
from polygon_hf.settings import ModelOptions
from polygon_hf.storage import FORMAT, FORMAT_KEY
from polygon_hf.text.tokenizer import EOS_ID, Codec

HEAD_WIDTH = 64
BEAMS = 4
EMBEDDING_LENGTH = 0.7
POSITION_SHARE = 0.22  # of the width. More makes positions clearer, and words less distinct.
OUTPUT_GAIN = 1.5
CHANCE_PART = 0.3  # of a starting vector. It keeps apart the words that are used alike.


def build_model(options: ModelOptions, vocabulary: int, languages: Iterable[str]) -> MarianMTModel:
    assert options.d_model
    pad = vocabulary - 1
    heads = max(2, options.d_model // HEAD_WIDTH)
    tokens = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": EOS_ID, "forced_eos_token_id": EOS_ID}
    config = {
        "vocab_size": vocabulary,
        "d_model": options.d_model,
        "encoder_layers": options.encoder_layers,
        "decoder_layers": options.decoder_layers,
        "encoder_ffn_dim": options.ffn_dim,
        "decoder_ffn_dim": options.ffn_dim,
        "encoder_attention_heads": heads,
        "decoder_attention_heads": heads,
        "dropout": options.dropout,
        "activation_function": "relu",
        "scale_embedding": True,
        "max_position_embeddings": 2 * options.max_length,
        "share_encoder_decoder_embeddings": not options.freeze_encoder_embeddings,
        "init_std": 0.5 * options.d_model**-0.5,
        FORMAT_KEY: FORMAT,
        "languages": list(languages),
        "longest_sentence": options.max_length,
    }
    model = MarianMTModel(MarianConfig.from_dict(config | tokens))
    model.generation_config = GenerationConfig(
        **tokens, num_beams=BEAMS, max_length=2 * options.max_length, begin_suppress_tokens=[EOS_ID]
    )
    set_embeddings(model, torch.randn(vocabulary, options.d_model))
    model.get_encoder().embed_tokens.requires_grad_(not options.freeze_encoder_embeddings)
    for stack in (model.get_encoder(), model.get_decoder()):
        stack.embed_positions.requires_grad_(False)
    model.final_logits_bias[0, pad] = NEVER
    _start_by_copying(model)
    return model


@torch.no_grad()
def set_embeddings(model: MarianMTModel, vectors: Tensor) -> None:
    """Start from vectors [vocabulary, any width], turned at random into the model's. Zero rows stay random."""
    turned = F.normalize(vectors @ torch.nn.init.orthogonal_(torch.empty(vectors.shape[1], model.config.d_model)))
    rows = _as_embeddings(turned + CHANCE_PART * F.normalize(torch.randn_like(turned)))
    rows[-1] = 0  # <pad>
    for table in embedding_tables(model):
        table.copy_(rows)


@torch.no_grad()
def mix_embeddings(model: MarianMTModel, features: sparse.csr_array, meaningful: np.ndarray, kept: np.ndarray) -> None:
    """Make each row that is not `kept` the sum of its features' vectors, by `features` [tokens, features].

    A feature's vector is the mean of its `meaningful` tokens' rows, or random if it has none.
    """
    vectors = torch.randn(features.shape[1], model.config.d_model)
    for table in embedding_tables(model):
        means = mix_rows(features[meaningful].T.tocsr(), table[meaningful]) if meaningful.any() else 0 * vectors
        rows = mix_rows(features, _as_embeddings(F.normalize(means) + CHANCE_PART * F.normalize(vectors)))
        table[~kept] = rows[~kept]


def _as_embeddings(vectors: Tensor) -> Tensor:
    """Rows of the usual length, which leave the dimensions that tell neighbouring positions apart to those."""
    return EMBEDDING_LENGTH * F.normalize(vectors * _free_of_positions(vectors.shape[1]))


def _free_of_positions(width: int) -> Tensor:
    """[width]: 0 where the sines and cosines of positions turn fastest, and 1 elsewhere."""
    return (torch.arange(width) % (width // 2) >= int(POSITION_SHARE * width / 2)).float()


def mix_rows(weights: sparse.csr_array, rows: Tensor) -> Tensor:
    """weights @ rows, on the device of `rows`."""
    parts = (weights.indices.astype(np.int64), weights.indptr.astype(np.int64), weights.data)
    columns, starts, values = (to_device(part, rows.device) for part in parts)
    return F.embedding_bag(columns, rows, starts, mode="sum", per_sample_weights=values, include_last_offset=True)


def embedding_tables(model: MarianMTModel) -> list[Tensor]:
    """One if the encoder and decoder share it, else two."""
    return list(dict.fromkeys(stack.embed_tokens.weight for stack in (model.get_encoder(), model.get_decoder())))


@torch.no_grad()
def _start_by_copying(model: MarianMTModel) -> None:
    """Make the model favour the source's words, and whatever lies near them, from its first step.

    Cross-attention passes the source's embeddings on negated, and the last norm negates them again for the tied
    output layer. The decoder's own input is negated only once, so the model starts out shunning its last word.
    Learning either from a random start takes a good part of a short run.
    """
    layers, words = model.get_decoder().layers, _free_of_positions(model.config.d_model)
    for layer in layers:
        turn = torch.nn.init.orthogonal_(layer.encoder_attn.v_proj.weight)
        layer.encoder_attn.out_proj.weight.copy_(-turn.T * words[:, None])
    layers[-1].final_layer_norm.weight.fill_(-OUTPUT_GAIN)


@torch.no_grad()
def set_output_bias(model: MarianMTModel, bias: np.ndarray) -> None:
    """Marian stores this bias and never trains it. That of <pad> stays."""
    model.final_logits_bias[0, :-1] = torch.from_numpy(bias[:-1] - np.median(bias))


@torch.no_grad()
def inherit(model: MarianMTModel, codec: Codec, state: dict[str, Tensor], base: Codec) -> None:
    """Take over an earlier model's weights. A new token starts as the mean of the old tokens that spell it."""
    old = [base.vocab.get(token, -1) for token in codec.tokens]
    known = torch.tensor(old) >= 0
    spelling = {
        i: list(base.languages.values())
        if i in codec.languages.values()
        else [t.id for t in base.backend.model.tokenize(token)]
        for token, i in codec.vocab.items()
        if token not in base.vocab
    }
    for name, tensor in model.state_dict().items():
        if name == "final_logits_bias":
            tensor[0, known] = state[name][0, old][known]
        elif name.endswith(("shared.weight", "embed_tokens.weight")) and name in state:
            tensor[known] = state[name][old][known]
            for i, parts in spelling.items():
                tensor[i] = 0.5 * (tensor[i] + state[name][parts].mean(0))
        elif name in state:
            tensor.copy_(state[name])


@torch.no_grad()
def start_from_relative(model: MarianMTModel, tag: int, relative: int) -> None:
    """A new language's token asks for sentences like its relative's, and differs from that token only a little."""
    for table in embedding_tables(model):
        table[tag] = table[relative] + CHANCE_PART * table[tag]


def view_weights(
    model: MarianMTModel, dtype: torch.dtype, shortlist: Shortlist | None = None, **back_end: bool
) -> Weights:
    return Weights(model.state_dict(keep_vars=True), vars(model.config), dtype, shortlist, **back_end)
