"""Lets a run that was begun with format 1 go on as it began."""

from dataclasses import replace
from typing import Any

from polygon_hf.record import Record
from polygon_hf.runs.presets import PRESETS

# How format 1 behaved when an option was not given. A new option needs a row, and no row may change.
FORMAT_1: dict[str, Any] = {
    "embeddings_limit": 100000,
    "lexicon": "counts",
    "lexicon_size": 8000,
    "triangles": True,
    "mapping_seed": "identical",
    "seed": 42,
    "d_model": None,
    "encoder_layers": None,
    "decoder_layers": None,
    "ffn_dim": None,
    "vocab_size": None,
    "dropout": None,
    "max_length": 128,
    "embedding_init": "joint",
    "lexicon_init": True,
    "tied_embeddings": False,
    "freeze_encoder_embeddings": False,
    "warm_start": "0:1,0.25:1,0.4:0.3",
    "back_translation_weight": "1",
    "denoising_weight": "0.1",
    "trilingual_weight": "0:0,0.5:0,0.5:0.5",
    "trilingual_form": "anchored",
    "trilingual_share": 0.4,
    "num_samples": 2,
    "sampling_temperature": 0.7,
    "parallel_weight": None,
    "adversarial_weight": "0",
    "alternate_objectives": False,
    "word_drop": 0.05,
    "word_blank": 0.0,
    "word_shuffle": 1,
    "word_swap": 0.0,
    "noise_passes": 0.0,
    "noisy_back_translation": False,
    "placeholder_rate": 0.05,
    "name_rate": 0.0,
    "fragment_rate": 0.0,
    "language_temperature": 3.0,
    "label_smoothing_factor": 0.1,
    "preset": None,
    "lowercase": False,
    "max_minutes": None,
    "max_steps": -1,
    "num_train_epochs": 0.0,
    "per_device_train_batch_size": None,
    "steps_per_generation": 16,
    "precision": "auto",
    "muon": True,
    "learning_rate": None,
    "warmup_steps": 0.04,
    "adam_beta2": 0.98,
    "weight_decay": 0.05,
    "eval_steps": 0.1,
    "word_by_word_only": False,
    "gradient_accumulation_steps": 1,
    "optim": "adamw_torch_fused",
    "adam_beta1": 0.9,
    "adam_epsilon": 1e-08,
    "max_grad_norm": 1.0,
    "lr_scheduler_type": "linear",
    "lr_scheduler_kwargs": None,
    "mixed_precision": "no",
    "world_size": 1,
    "optim_args": None,
}


def upgraded(record: Record) -> Record:
    """`record` with a value for every option, and with the names of those that the user gave."""
    settings = record.settings | {name: value for name, value in FORMAT_1.items() if name not in record.settings}
    given = record.given
    if given is None:  # format 1 did not note them
        implied = set(PRESETS.get(settings["preset"], ()))
        if "init_from" in record.data:
            implied |= {"d_model", "encoder_layers", "decoder_layers", "ffn_dim", "freeze_encoder_embeddings"}
        given = [name for name, value in settings.items() if value != FORMAT_1.get(name) and name not in implied]
    return replace(record, settings=settings, given=given)
