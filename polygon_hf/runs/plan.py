"""Chooses the settings that were left open, to suit the text, the device and the time."""

import math
from typing import Any, NamedTuple

import torch

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.training.recipe import TrainingSettings


class Size(NamedTuple):
    d_model: int
    encoder_layers: int
    decoder_layers: int
    ffn_dim: int
    speed: int  # sentences a minute on one CPU core with bf16
    work: int  # core-minutes that it needs to be worth choosing
    text: int  # and sentences


# Within minutes, width pays and depth does not. Only the first two sizes have been tried on real text.
SIZES = [
    Size(192, 1, 2, 256, 24_000, 0, 0),
    Size(192, 2, 2, 512, 20_000, 15, 10_000),
    Size(256, 3, 3, 1024, 11_000, 100, 20_000),
    Size(384, 4, 3, 1536, 5_000, 500, 200_000),
    Size(512, 6, 6, 2048, 1_800, 5000, 2_000_000),
]
WORDS = 32_000  # tokens for each language. More cover rarer words, and make translation slower.
MOST_WORDS = 128_000
TRILINGUAL_COST = 1.8  # in time, over a whole run
GPU_CORES = 100  # a guess at the worth of one GPU
DEFAULT_EPOCHS, MAX_EPOCHS = 10, 60
DEFAULT_SENTENCES = {"cpu": 1_000_000, "gpu": 50_000_000}  # most that a run with no limit trains on

ADVISED_PASSES = 4  # in each direction. Scores rise slowly after that.


class Forecast(NamedTuple):
    passes: float  # over all of the text
    advised_minutes: float  # of training, for this text and machine


def forecast(args: TrainingSettings, materials: Materials, minutes: float) -> Forecast:
    """What so many minutes of training, after the preparation, give with the settings of `args`."""
    text, partners = sum(map(len, materials.texts.values())), len(materials.languages) - 1
    width = args.d_model or choose(args, materials)["d_model"]
    size = min(SIZES, key=lambda size: abs(size.d_model - width))
    cores = args.world_size * (torch.get_num_threads() if args.device.type == "cpu" else GPU_CORES)
    speed = size.speed * cores / 2
    return Forecast(minutes * speed / text, ADVISED_PASSES * partners * text / speed)


def choose(args: TrainingSettings, materials: Materials) -> dict[str, Any]:
    """A value for each open setting."""
    text = sum(map(len, materials.texts.values()))
    device = "cpu" if args.device.type == "cpu" else "gpu"
    processes = args.world_size * args.gradient_accumulation_steps
    # A larger batch also scores more tokens, so on a CPU it costs more for each sentence.
    batch = args.per_device_train_batch_size or (64 if device == "cpu" else 256)
    most = min(max(DEFAULT_EPOCHS * text, 50_000), DEFAULT_SENTENCES[device])  # sentences to train on
    if args.max_steps > 0:
        most = args.max_steps * batch * processes
    elif args.num_train_epochs:
        most = math.ceil(args.num_train_epochs * text)
    elif args.max_minutes:
        most = max(most, MAX_EPOCHS * text)
    work = most / SIZES[0].speed * (1 if device == "cpu" else 10)
    if args.max_minutes:
        cores = args.world_size * (torch.get_num_threads() if device == "cpu" else GPU_CORES)
        work = min(work, args.max_minutes * cores / (3 if args.dtype == torch.float32 else 1))
    size = [size for size in SIZES if size.work <= work and size.text <= text][-1]
    partners = len(materials.languages) - 1
    expected = min(most, work * size.speed / (TRILINGUAL_COST if partners > 1 else 1)) if args.max_minutes else most
    epochs, paired = expected / text / partners, sum(map(len, materials.parallel))
    rate = (3e-3 if args.muon else 2e-3) / (3 if args.init_from else 1)  # a trained model forgets at the full rate
    chosen = {
        **{name: getattr(size, name) for name in Size._fields[:4]},
        "vocab_size": _vocabulary(args, len(materials.languages), large=device == "gpu" and text >= 1_000_000),
        "dropout": 0.0 if epochs < 4 else 0.1 if epochs < 30 else 0.2,  # passes in each direction
        "learning_rate": round(rate * min(1, 192 / (args.d_model or size.d_model)) ** 0.75, 5),
        "per_device_train_batch_size": batch,
        "max_steps": math.ceil(most / (batch * processes)),
        "parallel_weight": f"{min(1.0, max(0.1, math.sqrt(2 * paired / text))) if paired else 0:.2f}",
    }
    return {name: value for name, value in chosen.items() if getattr(args, name) in (None, -1)}


def _vocabulary(args: TrainingSettings, languages: int, large: bool) -> int:
    """An upper bound: a text with few words gets few tokens. Without ties, each token costs time in every step."""
    if args.ties_embeddings:
        return min(MOST_WORDS, WORDS * languages)
    return 32_000 if large else 12_000
