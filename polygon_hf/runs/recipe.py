"""From what the user asked for to the one frozen recipe of a run."""

from dataclasses import fields
from typing import Any

from polygon_hf.errors import PolygonError
from polygon_hf.model.loading import StoredModel
from polygon_hf.settings import LISTS, PolygonOptions
from polygon_hf.training.recipe import TrainingSettings

_PLACES = {"output_dir", "cache_dir", "init_from", *LISTS}
_HARMLESS = {"threads", "encoding", "test_name", "logging_steps", "save_steps", "save_total_limit", "hub_private_repo"}
_FROM_TRAINER = (
    "gradient_accumulation_steps",
    "optim",
    "adam_beta1",
    "adam_epsilon",
    "max_grad_norm",
    "lr_scheduler_type",
    "lr_scheduler_kwargs",
    "mixed_precision",
    "world_size",
)
# Whatever changes the result, besides the data. None of these is a path or a token.
RECORDED = (*(f.name for f in fields(PolygonOptions) if f.name not in _PLACES | _HARMLESS), *_FROM_TRAINER)
_SHAPE = {  # our names, and those of a model's config
    "d_model": "d_model",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "ffn_dim": "encoder_ffn_dim",
}


def recorded_settings(settings: TrainingSettings) -> dict[str, Any]:
    values = {name: getattr(settings, name) for name in RECORDED}
    return {name: getattr(value, "value", value) for name, value in values.items()}  # enums as strings


def inherited_settings(settings: TrainingSettings, base: StoredModel) -> dict[str, Any]:
    """The settings that --init_from fixes."""
    fixed = {ours: base.config[theirs] for ours, theirs in _SHAPE.items()}
    for name, value in fixed.items():
        if getattr(settings, name) not in (None, value):
            raise PolygonError(f"--{name} cannot change with --init_from: that model has {value}.")
    return fixed | {"freeze_encoder_embeddings": not base.config["share_encoder_decoder_embeddings"]}
