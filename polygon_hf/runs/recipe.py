"""From what the user asked for to the one frozen recipe of a run."""

import json
import logging
import math
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.errors import PolygonError
from polygon_hf.model.loading import StoredModel
from polygon_hf.record import Record
from polygon_hf.runs import plan
from polygon_hf.runs.arguments import PolygonTrainingArguments
from polygon_hf.settings import LISTS, PolygonOptions
from polygon_hf.training.recipe import Recipe, TrainingSettings

logger = logging.getLogger(__name__)

_PLACES = {"output_dir", "cache_dir", "init_from", "teacher", *LISTS}
_HARMLESS = {
    "threads",
    "encoding",
    "test_name",
    "logging_steps",
    "save_steps",
    "save_total_limit",
    "hub_private_repo",
    "keep_samples",
}
_FROM_TRAINER = (
    "gradient_accumulation_steps",
    "optim",
    "optim_args",
    "adam_beta1",
    "adam_epsilon",
    "max_grad_norm",
    "lr_scheduler_type",
    "lr_scheduler_kwargs",
)
_FROM_LAUNCHER = ("mixed_precision", "world_size")
LIMITS = ("max_steps", "max_minutes", "num_train_epochs")  # these alone may change once a run has begun
# Whatever changes the result, besides the data. None of these is a path or a token.
RECORDED = (
    *(f.name for f in fields(PolygonOptions) if f.name not in _PLACES | _HARMLESS),
    *_FROM_TRAINER,
    *_FROM_LAUNCHER,
)
_SHAPE = {  # our names, and those of a model's config
    "d_model": "d_model",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "ffn_dim": "encoder_ffn_dim",
}


def recorded_settings(settings: TrainingSettings) -> dict[str, Any]:
    values = {name: getattr(settings, name) for name in RECORDED}
    return json.loads(json.dumps(values))  # as a stored record gives them back: enums as strings, tuples as lists


def with_inherited(settings: TrainingSettings, base: StoredModel | None) -> Recipe:
    """With the settings that --init_from fixes."""
    if not base:
        return Recipe(settings, {})
    fixed = {ours: base.config[theirs] for ours, theirs in _SHAPE.items()}
    for name, value in fixed.items():
        if getattr(settings, name) not in (None, value):
            raise PolygonError(f"--{name} cannot change with --init_from: that model has {value}.")
    return Recipe(settings, fixed | {"freeze_encoder_embeddings": not base.config["share_encoder_decoder_embeddings"]})


def given_settings(args: PolygonTrainingArguments) -> list[str]:
    return [name for name in RECORDED if name in args.given]


def stored_settings(args: PolygonTrainingArguments, earlier: Record) -> dict[str, Any]:
    """The values that a run which has begun keeps, though their defaults may since have changed.

    An option that was given neither then nor now is such a one. Any other must be as it was.
    """
    chosen_by_user = {*args.given, *(earlier.given or ()), *_FROM_LAUNCHER}
    kept, changes = {}, []
    for name, now in recorded_settings(args).items():
        then = earlier.settings[name]
        if name in LIMITS or now in (then, earlier.chosen.get(name, then)):
            continue
        if name in chosen_by_user:
            changes.append(f"{name} was {earlier.chosen.get(name, then)}, now {now}")
        kept[name] = then
    if changes:
        raise another_run(args.output_dir, changes)
    return kept


def check_same_data(folder: Path, earlier: Record, data: dict[str, str]) -> None:
    changes = [f"the {key} data differs" for key in earlier.data | data if earlier.data.get(key) != data.get(key)]
    if changes or list(data) != list(earlier.data):
        raise another_run(folder, changes or ["the languages are in another order"])


def another_run(folder: object, changes: list[str]) -> PolygonError:
    return PolygonError(
        f"{folder} holds another run ({'; '.join(changes)}). "
        "Choose another --output_dir: whatever preparation the two have in common is cached."
    )


def with_new_limits(earlier: Record, asked: Recipe, materials: Materials) -> Record:
    """The record of a run that goes on to other limits. Its model, batch and rate stay as they were chosen."""
    limits = {name: getattr(asked, name) for name in LIMITS}
    if all(earlier.settings[name] == value for name, value in limits.items()):
        return earlier
    if asked.word_by_word_only:  # which has no use for them
        return earlier
    chosen = {name: value for name, value in earlier.chosen.items() if name != "max_steps"}
    if asked.max_steps < 0:
        chosen["max_steps"] = plan.choose(Recipe(asked, chosen), materials)["max_steps"]
    steps, minutes = earlier.training.get("steps", 0), earlier.training.get("minutes", 0)
    max_steps = chosen.get("max_steps", asked.max_steps)
    if max_steps <= steps or (asked.max_minutes or math.inf) <= minutes:
        short = "--max_steps" if max_steps <= steps else "--max_minutes"
        raise PolygonError(
            f"{asked.output_dir} has already trained for {steps} steps and {minutes:.1f} minutes. "
            f"To train on, give a {short} above that: a limit counts the whole run."
        )
    if (width := plan.choose(asked, materials).get("d_model", 0)) > chosen.get("d_model", math.inf):
        logger.info(
            "This goes on with a model of width %d. With these limits, a run in a new --output_dir would get "
            "width %d, and keep the preparation.",
            *(chosen["d_model"], width),
        )
    return replace(earlier, settings=earlier.settings | limits, chosen=chosen, finished=False, tests={})
