"""What the user asks of a run, with the preset applied and the values checked."""

import os
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from transformers import TrainingArguments

from polygon_hf.errors import PolygonError, suggest
from polygon_hf.runs.presets import PRESETS
from polygon_hf.settings import LISTS
from polygon_hf.training.recipe import TrainingSettings
from polygon_hf.training.schedules import Schedule

UNSUPPORTED = (
    "deepspeed",
    "fsdp",
    "gradient_checkpointing",
    "auto_find_batch_size",
    "neftune_noise_alpha",
    "torch_compile",
)


@dataclass
class PolygonTrainingArguments(TrainingSettings):
    """See `polygon train --help`. Every `TrainingArguments` field is here too."""

    def __new__(cls, *args: Any, **given: Any) -> Self:
        self = super().__new__(cls)
        # HfArgumentParser passes every field, so then only a changed value shows a choice.
        self._given = set(given) if len(given) < len(fields(cls)) // 2 else set()
        return self

    def __post_init__(self) -> None:
        self._apply_preset()
        for name in LISTS:
            value = getattr(self, name)
            if isinstance(value, dict):
                setattr(self, name, [f"{key}={place}" for key, place in value.items()])
        self.check()
        for name, value in vars(self).items():
            if (name.endswith("_weight") or name == "warm_start") and value is not None:
                Schedule(value, name)
        if not self.output_dir:
            raise PolygonError("--output_dir is needed: the folder that becomes the model.")
        for name in UNSUPPORTED:
            if getattr(self, name, None):
                raise PolygonError(f"--{name} is not supported: the trainer runs a forward pass of its own.")
        self.output_dir = str(self.output_dir)
        self.use_cpu: bool = self.use_cpu or not torch.cuda.is_available()
        self.fp16: bool = self.fp16 or self.precision == "fp16"
        if self.use_cpu and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            os.environ.setdefault("ACCELERATE_TORCH_DEVICE", "cpu")  # or resuming looks for a device cpu:1
        self.ignore_data_skip = True  # a batch depends on the seed and its number alone
        self.logging_nan_inf_filter = False
        try:
            TrainingArguments.__post_init__(self)
        except ValueError as error:
            raise PolygonError(str(error)) from None
        if self.n_gpu > 1:
            self._n_gpu = 1  # several GPUs are used through accelerate, never through DataParallel

    def _apply_preset(self) -> None:
        if self.preset is not None and self.preset not in PRESETS:
            raise PolygonError(
                f"Unknown preset {self.preset}.{suggest(self.preset, PRESETS)} Presets: {', '.join(PRESETS)}."
            )
        defaults = {field.name: field.default for field in fields(self)}
        for name, value in PRESETS[self.preset or "polygon"].items():
            if name not in self._given and getattr(self, name) == defaults[name]:
                setattr(self, name, value)
