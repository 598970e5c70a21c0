"""Draws sentences and their triplets of languages (Algorithm 1, line 3)."""

from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from polygon_hf.text.corpus import Corpus
from polygon_hf.text.noise import add_placeholders


class Draw(NamedTuple):
    text: str
    language: str
    other: str
    third: str | None  # None with two languages

    @property
    def pivot(self) -> str:
        """The third language, which a route to the other goes through."""
        assert self.third
        return self.third

    @property
    def first_leg(self) -> tuple[str, str]:
        return self.language, self.pivot

    @property
    def second_leg(self) -> tuple[str, str]:
        return self.pivot, self.other


def tempered(sizes: list[int], temperature: float) -> list[float]:
    """In proportion to size ** (1 / temperature), and at most 1, so that a low temperature cannot overflow."""
    return [(size / max(sizes)) ** (1 / temperature) for size in sizes]


class Sampler:
    """Holds no position: a draw depends on its random generator alone, which makes resuming exact."""

    def __init__(self, texts: Mapping[str, Corpus], temperature: float, placeholder_rate: float) -> None:
        self.texts, self.languages, self.placeholder_rate = texts, list(texts), placeholder_rate
        self.weights = tempered([len(text) for text in texts.values()], temperature)

    def held_out(self) -> dict[str, list[str]]:
        return {code: text.held_out[code] for code, text in self.texts.items()}

    def sentences(self, language: str, count: int, random: Random) -> list[str]:
        text = self.texts[language]
        return text.table[[random.randrange(len(text)) for _ in range(count)]][language] if count else []

    def draw(self, count: int, random: Random, needs: Mapping[tuple[str, str], float] | None = None) -> list[Draw]:
        """Each sentence comes with two more languages, so every language takes every role of every triplet.

        With `needs`, a weight for each direction, a sentence's language and the first of the two are drawn by that.
        """
        weights = self.weights
        if needs:
            totals = [sum(need for (a, _), need in needs.items() if a == code) for code in self.languages]
            weights = [weight * total for weight, total in zip(weights, totals, strict=True)]
        chosen, draws = random.choices(self.languages, weights, k=count), []
        for code in self.languages:
            others = [other for other in self.languages if other != code]
            for sentence in self.sentences(code, chosen.count(code), random):
                if needs:
                    (other,) = random.choices(others, [needs[code, other] for other in others])
                    third = random.sample([language for language in others if language != other], 1)
                else:
                    other, *third = random.sample(others, min(2, len(others)))
                sentence = add_placeholders(sentence, self.placeholder_rate, random)
                draws.append(Draw(sentence, code, other, third[0] if third else None))
        return draws
