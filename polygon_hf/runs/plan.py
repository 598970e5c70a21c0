"""Chooses the settings that were left open, to suit the text, the device and the time."""

import math
from functools import cached_property
from typing import Any, NamedTuple

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.runs.speed import SMALLEST, Shape, sentence_length, sentences_a_minute
from polygon_hf.training.recipe import TrainingSettings
from polygon_hf.training.schedules import Schedule


class Size(NamedTuple):
    shape: Shape
    draws: int  # sentences that it must get to train on, to be worth choosing
    text: int  # and that the text must have


# Within minutes, steps pay more than size does. Only the first two sizes have been tried on real text.
SIZES = [
    Size(SMALLEST, 0, 0),
    Size(Shape(192, 2, 2, 512), 300_000, 10_000),
    Size(Shape(256, 3, 3, 1024), 1_500_000, 20_000),
    Size(Shape(384, 4, 3, 1536), 5_000_000, 200_000),
    Size(Shape(512, 6, 6, 2048), 20_000_000, 2_000_000),
]
WORDS = 32_000  # tokens for each language. More cover rarer words, and make translation slower.
MOST_WORDS = 128_000
TRILINGUAL_COST = 1.8  # in time, over a whole run, of a form that adds rows of its own
PARALLEL_COST = 0.6  # of a parallel sentence, against one that is back-translated
DEFAULT_EPOCHS, MAX_EPOCHS = 10, 60
DEFAULT_SENTENCES = {"cpu": 1_000_000, "gpu": 50_000_000}  # most that a run with no limit trains on
ADVISED_PASSES = 4  # in each direction. Scores rise slowly after that.


class Forecast(NamedTuple):
    passes: float  # over all of the text
    advised_minutes: float  # of training, for this text and machine


class _Budget:
    """How many sentences a run gets to train on."""

    def __init__(self, args: TrainingSettings, materials: Materials) -> None:
        self.args, self.materials = args, materials
        self.text, self.partners = sum(map(len, materials.texts.values())), len(materials.languages) - 1
        self.device = "cpu" if args.device.type == "cpu" else "gpu"
        self.batch = args.per_device_train_batch_size or (64 if self.device == "cpu" else 256)
        self.per_step = self.batch * args.world_size * args.gradient_accumulation_steps
        paired = sum(map(len, materials.parallel))
        self.parallel_weight = min(1.0, max(0.1, math.sqrt(2 * paired / self.text))) if paired else 0.0
        self.most = min(max(DEFAULT_EPOCHS * self.text, 50_000), DEFAULT_SENTENCES[self.device])
        if args.max_steps > 0:
            self.most = args.max_steps * self.per_step
        elif args.num_train_epochs:
            self.most = math.ceil(args.num_train_epochs * self.text)
        elif args.max_minutes:
            self.most = max(self.most, MAX_EPOCHS * self.text)

    @cached_property
    def length(self) -> int:
        return sentence_length(self.materials)

    def speed(self, shape: Shape) -> float:
        """Sentences a minute, of all processes."""
        args = self.args
        own = sentences_a_minute(shape, self.batch, self.length, args.device, args.dtype)
        adds_rows = self.partners > 1 and args.trilingual_form != "routed" and Schedule(args.trilingual_weight)
        cost = (TRILINGUAL_COST if adds_rows else 1) + PARALLEL_COST * self.parallel_weight
        return own * args.world_size / cost

    def draws(self, shape: Shape) -> float:
        """Only a time limit makes this depend on the machine."""
        minutes = self.args.max_minutes
        return min(self.most, minutes * self.speed(shape)) if minutes else self.most

    def shape(self) -> Shape:
        """The largest that gets enough sentences. What the user gave stays."""
        given = {name: value for name in Shape._fields if (value := getattr(self.args, name))}
        chosen = SIZES[0].shape._replace(**given)
        for size in SIZES[1:]:
            larger = size.shape._replace(**given)
            if size.text > self.text or any(self.draws(shape) < size.draws for shape in (chosen, larger)):
                break
            chosen = larger
        return chosen


def forecast(args: TrainingSettings, materials: Materials, minutes: float) -> Forecast:
    """What so many minutes of training, after the preparation, give with the settings of `args`."""
    budget = _Budget(args, materials)
    speed = budget.speed(budget.shape())
    passes = min(minutes * speed, budget.most) / budget.text
    return Forecast(passes, ADVISED_PASSES * budget.partners * budget.text / speed)


def choose(args: TrainingSettings, materials: Materials) -> dict[str, Any]:
    """A value for each open setting."""
    budget = _Budget(args, materials)
    shape = budget.shape()
    epochs = budget.draws(shape) / budget.text / budget.partners  # passes in each direction
    rate = (3e-3 if args.muon else 2e-3) / (3 if args.init_from else 1)  # a trained model forgets at the full rate
    large = budget.device == "gpu" and budget.text >= 1_000_000
    chosen = {
        **shape._asdict(),
        "vocab_size": _vocabulary(args, len(materials.languages), large),
        "dropout": 0.0 if epochs < 6 else 0.1 if epochs < 40 else 0.2,
        "learning_rate": round(rate * min(1, 192 / shape.d_model) ** 0.75, 5),
        "per_device_train_batch_size": budget.batch,
        "max_steps": math.ceil(budget.most / budget.per_step),
        "parallel_weight": f"{budget.parallel_weight:.2f}",
    }
    return {name: value for name, value in chosen.items() if getattr(args, name) in (None, -1)}


def _vocabulary(args: TrainingSettings, languages: int, large: bool) -> int:
    """An upper bound: a text with few words gets few tokens. Without ties, each token costs time in every step."""
    if args.ties_embeddings:
        return min(MOST_WORDS, WORDS * languages)
    return 32_000 if large else 12_000
