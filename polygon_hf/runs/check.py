"""Says whether a run's text can work and how long to train on it, and leaves its preparation in the cache."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.bootstrap.products import Products
from polygon_hf.runs import plan
from polygon_hf.runs.findings import Finding, explain
from polygon_hf.runs.inputs import count_too_long, read_inputs
from polygon_hf.runs.opening import device_name
from polygon_hf.runs.preparation import prepare
from polygon_hf.runs.recipe import with_inherited
from polygon_hf.training.ranks import use_threads
from polygon_hf.training.recipe import Recipe, TrainingSettings

SHOWN = 3  # sentences of each language


@dataclass
class Text:
    sentences: int
    dropped: dict[str, int]  # by reason
    too_long: int  # of the sentences, about so many are over --max_length
    samples: list[str]


@dataclass
class Time:
    device: str
    max_minutes: float | None
    preparation_minutes: float  # that `train` still needs, now that the cache is filled
    passes: float | None  # in --max_minutes
    advised_minutes: int

    def __str__(self) -> str:
        advice = f"Aim for --max_minutes {self.advised_minutes} or more on this machine ({self.device})."
        if self.passes is None:
            return advice
        return f"{self.max_minutes:g} minutes allow about {self.passes:.2f} passes over the text.\n{advice}"


@dataclass
class Check:
    languages: dict[str, Text]
    pairs: dict[str, Finding]
    time: Time | None  # None if no model is to be trained

    def __str__(self) -> str:
        texts = []
        for code, text in self.languages.items():
            dropped = ", ".join(f"{count:,} {reason}" for reason, count in text.dropped.items())
            too_long = f"; about {text.too_long:,} are over --max_length" if text.too_long else ""
            heading = f"{code}: {text.sentences:,} sentences{too_long}; dropped: {dropped or 'none'}"
            texts.append("\n  ".join([heading, *text.samples]))
        return "\n\n".join(map(str, [*texts, *self.pairs.values(), *filter(None, [self.time])]))


def check(args: TrainingSettings, started: float) -> Check:
    """`started` is the time.time() at which the command began."""
    use_threads(args.threads)
    start_up = time.time() - started
    inputs = read_inputs(args)
    materials, products = inputs.materials, Products(inputs.materials)
    findings = [explain(verdict, products.lexicon, materials) for verdict in products.verdicts]
    pairs = {"-".join(finding.languages): finding for finding in findings}
    if args.word_by_word_only:
        return Check(_texts(materials, {}), pairs, None)
    asked = with_inherited(args, inputs.base)
    recipe = Recipe(asked, plan.choose(asked, materials))
    too_long = count_too_long(materials, prepare(recipe, products, inputs.base).codec, recipe.max_length)
    preparation = (start_up + _seconds_from_the_cache(recipe)) / 60
    passes, advised = plan.forecast(asked, materials, max(0.0, (args.max_minutes or 0) - preparation))
    shown = round(passes, 2) if args.max_minutes else None
    timing = Time(device_name(recipe), args.max_minutes, round(preparation, 2), shown, math.ceil(advised + preparation))
    return Check(_texts(materials, too_long), pairs, timing)


def _texts(materials: Materials, too_long: dict[str, int]) -> dict[str, Text]:
    return {
        code: Text(len(text) + len(text.held_out[code]), text.dropped, too_long.get(code, 0), text.sample(code, SHOWN))
        for code, text in materials.texts.items()
    }


def _seconds_from_the_cache(recipe: Recipe) -> float:
    """Read and prepare once more, as `train` will."""
    began = time.time()
    with _quietly():
        inputs = read_inputs(recipe)
        prepare(recipe, Products(inputs.materials), inputs.base)
    return time.time() - began


@contextmanager
def _quietly() -> Iterator[None]:
    logger = logging.getLogger("polygon_hf")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
