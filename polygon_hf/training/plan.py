"""Chooses the settings that were left open, to suit the text, the device and the time."""

import math
from typing import Any, NamedTuple

import torch

from polygon_hf.bootstrap.start import Start
from polygon_hf.training.arguments import PolygonTrainingArguments


class Size(NamedTuple):
    d_model: int
    encoder_layers: int
    decoder_layers: int
    ffn_dim: int
    minutes: float  # on one CPU core with bf16, from which this size beats the one before
    sentences: int  # text that it needs


SIZES = [
    Size(128, 2, 2, 512, 0, 0),
    Size(256, 3, 2, 768, 10, 5_000),
    Size(384, 4, 3, 1536, 300, 200_000),
    Size(512, 6, 6, 2048, 3000, 2_000_000),
]
GPU_CORES = 100  # a rough worth of one GPU
DEFAULT_EPOCHS, MAX_EPOCHS = 12, 100
DEFAULT_SENTENCES = {"cpu": 1_000_000, "gpu": 50_000_000}  # most that a run with no limit trains on


def choose(args: PolygonTrainingArguments, start: Start) -> dict[str, Any]:
    """A value for each open setting."""
    sentences = sum(map(len, start.texts.values()))
    device = "cpu" if args.device.type == "cpu" else "gpu"
    power = args.world_size * (torch.get_num_threads() if device == "cpu" else GPU_CORES)
    power /= 3 if args.dtype == torch.float32 else 1
    wanted = min(max(DEFAULT_EPOCHS * sentences, 50_000), DEFAULT_SENTENCES[device])
    minutes = power * args.max_minutes if args.max_minutes else wanted / 20_000 * (1 if device == "cpu" else 30)
    size = [size for size in SIZES if size.minutes <= minutes and size.sentences <= sentences][-1]
    batch = args.per_device_train_batch_size or (64 if device == "cpu" else 256)
    if args.num_train_epochs:
        wanted = math.ceil(args.num_train_epochs * sentences)
    elif args.max_minutes:
        wanted = max(wanted, MAX_EPOCHS * sentences)
    paired = sum(map(len, start.parallel))
    chosen = {
        **{name: getattr(size, name) for name in Size._fields[:4]},
        "vocab_size": 6000 if sentences < 100_000 else 8000 if device == "cpu" else 32_000,
        "dropout": 0.1,
        "per_device_train_batch_size": batch,
        "max_steps": math.ceil(wanted / (batch * args.world_size * args.gradient_accumulation_steps)),
        "parallel_weight": f"{min(1.0, max(0.1, math.sqrt(2 * paired / sentences))) if paired else 0:.2f}",
    }
    return {name: value for name, value in chosen.items() if getattr(args, name) in (None, -1)}
