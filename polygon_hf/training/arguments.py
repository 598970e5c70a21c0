"""Our options joined to `TrainingArguments`, with presets applied and values checked."""

import math
import os
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from transformers import TrainingArguments

from polygon_hf.errors import PolygonError, suggest
from polygon_hf.model.device import resolve_precision
from polygon_hf.settings import LISTS, PolygonOptions
from polygon_hf.training.presets import PRESETS

UNSUPPORTED = (
    "deepspeed",
    "fsdp",
    "gradient_checkpointing",
    "auto_find_batch_size",
    "neftune_noise_alpha",
    "torch_compile",
)
_PLACES = {"output_dir", "cache_dir", "init_from", *LISTS}
_HARMLESS = {"threads", "encoding", "test_name", "logging_steps", "save_steps", "save_total_limit", "hub_private_repo"}
_INHERITED = (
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


@dataclass
class PolygonTrainingArguments(PolygonOptions, TrainingArguments):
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

    def get_warmup_steps(self, num_training_steps: int) -> int:
        return math.ceil(self.warmup_steps * (num_training_steps if self.warmup_steps < 1 else 1))

    @property
    def dtype(self) -> torch.dtype:
        return resolve_precision(self.precision if self.mixed_precision == "no" else self.mixed_precision, self.device)

    def settings(self) -> dict[str, Any]:
        """Whatever changes the result, besides the data. It holds no path and no token."""
        ours = [field.name for field in fields(PolygonOptions) if field.name not in _PLACES | _HARMLESS]
        return {name: getattr(value := getattr(self, name), "value", value) for name in (*ours, *_INHERITED)}
