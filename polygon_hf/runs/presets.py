"""Published systems as settings of the one trainer. docs/method.md lists how each differs from its original."""

from typing import Any

_PAPER: dict[str, Any] = {
    "d_model": 512,
    "encoder_layers": 6,
    "decoder_layers": 6,
    "ffn_dim": 2048,
    "dropout": 0.1,
    "per_device_train_batch_size": 32,
    "muon": False,
    "learning_rate": 1e-4,
    "adam_beta1": 0.5,
    "adam_beta2": 0.999,
    "weight_decay": 0.0,
    "lr_scheduler_type": "constant",
    "warmup_steps": 0,
    "warm_start": "0",
    "embedding_init": "joint",
    "lexicon_init": False,
    "label_smoothing_factor": 0.1,
    "name_rate": 0.0,
    "fragment_rate": 0.0,
    "denoising_weight": "0:1,0.3:0.1",
    "trilingual_weight": "0",
    "trilingual_form": "paper",
    "word_drop": 0.1,
    "word_blank": 0.1,
    "word_shuffle": 3,
    "noise_passes": 0.0,
}
_MAPPED: dict[str, Any] = _PAPER | {"lexicon": "vectors", "embedding_init": "mapped", "denoising_weight": "1"}
_ARTETXE: dict[str, Any] = _MAPPED | {
    "freeze_encoder_embeddings": True,
    "alternate_objectives": True,
    "word_drop": 0.0,
    "word_blank": 0.0,
    "word_shuffle": 0,
    "word_swap": 0.5,
}

PRESETS: dict[str, dict[str, Any]] = {
    "polygon": {},
    "polygon-paper": _PAPER
    | {
        "trilingual_weight": "0:0,0.5:0,0.6:0.0001",
        "num_samples": 2,
        "sampling_temperature": 1.0,
    },
    "lample2018b": _PAPER,
    "lample2018a": _MAPPED
    | {"warm_start": "0:1,0.25:1,0.25:0", "noisy_back_translation": True, "word_blank": 0.0, "adversarial_weight": "1"},
    "artetxe2018": _ARTETXE,
    "artetxe2018-denoising": _ARTETXE | {"back_translation_weight": "0"},
    "artetxe2018-word-by-word": {"lexicon": "vectors", "word_by_word_only": True},
}
