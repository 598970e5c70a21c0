"""Which options of `transformers.TrainingArguments` work here. The rest are refused before any long work."""

import os
from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from transformers import Trainer, TrainingArguments
from transformers.integrations import get_available_reporting_integrations

from polygon_hf.errors import PolygonError, suggest
from polygon_hf.settings import PolygonOptions
from polygon_hf.training.recipe import TrainingSettings
from polygon_hf.training.trainer import stock_schedule

# An option that is not listed is refused, so one that a later transformers adds cannot be ignored in silence.
WORKING = {
    *("gradient_accumulation_steps", "max_grad_norm", "lr_scheduler_type", "lr_scheduler_kwargs"),
    *("optim", "optim_args", "adam_beta1", "adam_epsilon"),
    *("bf16", "fp16", "tf32", "use_cpu", "full_determinism", "torch_empty_cache_steps"),
    *("logging_strategy", "logging_first_step", "log_level", "log_level_replica", "log_on_each_node"),
    *("disable_tqdm", "skip_memory_metrics", "report_to", "run_name", "project"),
    *("trackio_space_id", "trackio_bucket_id", "trackio_static_space_id"),
    *("eval_strategy", "eval_on_start", "per_device_eval_batch_size"),
    *("save_strategy", "resume_from_checkpoint", "restore_callback_states_from_checkpoint"),
    *("push_to_hub", "hub_token", "hub_model_id", "hub_strategy", "hub_revision", "hub_always_push"),
    *("ddp_backend", "ddp_timeout", "ddp_bucket_cap_mb", "local_rank", "accelerator_config"),
}
# These have nothing to act on: there is no data loader, and every run trains, checks and logs finite losses.
IDLE = {"do_train", "do_eval", "remove_unused_columns", "ignore_data_skip", "logging_nan_inf_filter"}
CHOICES = {
    **dict.fromkeys(("logging_strategy", "eval_strategy", "save_strategy"), ("steps", "no")),
    "hub_strategy": ("every_save", "end"),
}
# What `accelerate launch` sets from its config, and the values that mean "off".
LAUNCHER = {
    "ACCELERATE_USE_FSDP": "FSDP",
    "ACCELERATE_USE_DEEPSPEED": "DeepSpeed",
    "ACCELERATE_USE_MEGATRON_LM": "Megatron-LM",
    "ACCELERATE_USE_PARALLELISM_CONFIG": "tensor or context parallelism",
    "ACCELERATE_DYNAMO_BACKEND": "torch.compile",
}
OFF = ("", "0", "false", "no")


def refuse_unsupported(given: Mapping[str, Any]) -> None:
    """Call this before `TrainingArguments` acts on the values."""
    accepted = WORKING | IDLE | {field.name for field in fields(PolygonOptions)}
    for field in fields(TrainingArguments):
        name, default = field.name, None if field.default is MISSING else field.default
        if name not in given or name in accepted or name.startswith("dataloader_"):
            continue
        if given[name] != default and (given[name] or default):  # None, False and [] all mean "off"
            raise PolygonError(f"--{name} is not supported: the trainer makes its own batches, checks and checkpoints.")
    for name, choices in CHOICES.items():
        if given.get(name, choices[0]) not in choices:
            raise PolygonError(f"--{name} {given[name]} is not supported. Use {' or '.join(choices)}.")
    for variable, feature in LAUNCHER.items():
        if os.environ.get(variable, "").lower() not in OFF:
            raise PolygonError(f"The accelerate config asks for {feature}, which is not supported.")
    if os.environ.get("ACCELERATE_MIXED_PRECISION") == "fp8":
        raise PolygonError("The accelerate config asks for fp8, which is not supported.")


def try_out(settings: TrainingSettings) -> None:
    """Raise now what `Trainer` would raise only after preparation."""
    if settings.report_to:
        installed = get_available_reporting_integrations()
        for name in settings.report_to:
            if name not in installed:
                raise PolygonError(f"--report_to {name} is unknown or not installed.{suggest(name, installed)}")
    stock_schedule(settings)
    if settings.muon:
        if settings.optim_args or settings.optim not in ("adamw_torch", "adamw_torch_fused"):
            raise PolygonError("--optim and --optim_args apply only with --muon false.")
        return
    try:
        Trainer.get_optimizer_cls_and_kwargs(settings)
    except (ImportError, ValueError, AttributeError) as error:
        raise PolygonError(f"--optim {settings.optim.value} cannot be used: {error}") from None
