"""The settings that a step works from."""

import math
from collections.abc import Mapping
from dataclasses import FrozenInstanceError, dataclass, fields
from typing import Any

import torch
from transformers import TrainingArguments

from polygon_hf.model.device import resolve_precision
from polygon_hf.settings import PolygonOptions

_OURS = {field.name for field in fields(PolygonOptions)}


@dataclass
class TrainingSettings(PolygonOptions, TrainingArguments):
    """Our options joined to `TrainingArguments`."""

    given = frozenset[str]()  # the options that the user set

    def get_warmup_steps(self, num_training_steps: int) -> int:
        return math.ceil(self.warmup_steps * (num_training_steps if self.warmup_steps < 1 else 1))

    @property
    def eval_batch_limit(self) -> int | None:
        """The engine sizes its batches by length, unless the user says otherwise."""
        return self.per_device_eval_batch_size if "per_device_eval_batch_size" in self.given else None

    @property
    def precision_name(self) -> str:
        return self.precision if self.mixed_precision == "no" else self.mixed_precision

    @property
    def dtype(self) -> torch.dtype:
        return resolve_precision(self.precision_name, self.device)


class Recipe(TrainingSettings):
    """A frozen copy of `settings`, with `values` filled in. `Trainer` may still write to its own fields."""

    def __init__(self, settings: TrainingSettings, values: Mapping[str, Any]) -> None:
        self.__dict__ = {**vars(settings), **values}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OURS:
            raise FrozenInstanceError(f"{name} cannot change once a run has begun.")
        super().__setattr__(name, value)
