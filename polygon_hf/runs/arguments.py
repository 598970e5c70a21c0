"""What the user asks of a run, with the preset applied and the values checked."""

import os
from dataclasses import MISSING, dataclass, field, fields, make_dataclass
from typing import TYPE_CHECKING, Any

import torch
from transformers import TrainingArguments

from polygon_hf.errors import PolygonError, suggest
from polygon_hf.runs import trainer_options
from polygon_hf.runs.presets import PRESETS
from polygon_hf.settings import LISTS
from polygon_hf.training.recipe import TrainingSettings
from polygon_hf.training.schedules import Schedule


@dataclass(frozen=True)
class _Default:
    """Stands for an option that was not given. A value that merely equals the default is still a choice."""

    value: Any

    def __repr__(self) -> str:
        return repr(self.value)


if TYPE_CHECKING:
    _Marked = TrainingSettings
else:
    # HfArgumentParser passes every field, so only the defaults themselves can show what was left out.
    _Marked = make_dataclass(
        "_Marked",
        [
            (option.name, option.type, field(default=_Default(option.default), metadata=option.metadata))
            for option in fields(TrainingSettings)
            if option.init and option.default is not MISSING
        ],
        bases=(TrainingSettings,),
        namespace={"__module__": __name__},
    )


@dataclass
class PolygonTrainingArguments(_Marked):
    """See `polygon train --help`. The fields of `TrainingArguments` are here too."""

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if not isinstance(value, _Default)}
        self._fill_in(given)
        self._check_ours()
        trainer_options.refuse_unsupported(given)
        self.output_dir = str(self.output_dir)
        self.test_name: list[str] = [self.test_name] if isinstance(self.test_name, str) else self.test_name
        self.use_cpu: bool = self.use_cpu or not torch.cuda.is_available()
        self.fp16: bool = self.fp16 or self.precision == "fp16"
        if self.use_cpu and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            os.environ.setdefault("ACCELERATE_TORCH_DEVICE", "cpu")  # or resuming looks for a device cpu:1
        if given.get("eval_strategy") == "no":
            self.eval_steps, given["eval_steps"] = 0, 0
        self.eval_strategy = "steps" if self.eval_steps else "no"
        self.ignore_data_skip = True  # a batch depends on the seed and its number alone
        self.logging_nan_inf_filter = False  # the step does that
        try:
            TrainingArguments.__post_init__(self)
        except ValueError as error:
            raise PolygonError(str(error)) from None
        if self.n_gpu > 1:
            self._n_gpu = 1  # several GPUs are used through accelerate, never through DataParallel
        trainer_options.try_out(self)
        self.given = frozenset(given)

    def _fill_in(self, given: dict[str, Any]) -> None:
        """An option that was not given takes the preset's value, or else its default."""
        name = given.get("preset") or "polygon"
        if name not in PRESETS:
            raise PolygonError(f"Unknown preset {name}.{suggest(name, PRESETS)} Presets: {', '.join(PRESETS)}.")
        for option, value in list(vars(self).items()):
            if isinstance(value, _Default):
                setattr(self, option, PRESETS[name].get(option, value.value))
            elif option in LISTS and isinstance(value, dict):
                setattr(self, option, [f"{key}={place}" for key, place in value.items()])

    def _check_ours(self) -> None:
        self.check()
        for name, value in vars(self).items():
            if (name.endswith("_weight") or name == "warm_start") and value is not None:
                Schedule(value, name)
        if not self.output_dir:
            raise PolygonError("--output_dir is needed: the folder that becomes the model.")
        if self.embedding_init == "mapped" and self.lexicon != "vectors" and not self.init_from:
            languages = {item.partition("=")[0] for item in [*self.mono, *self.parallel] if "=" in item}
            if languages - {item.partition("=")[0] for item in self.embeddings}:
                raise PolygonError(
                    "--embedding_init mapped needs --lexicon vectors, or --embeddings for all languages."
                )
