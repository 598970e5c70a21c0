"""The step from plain sentences to their translations. Layout, literals, marks and documents are all outside it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from polygon_hf.settings import SearchOptions
from polygon_hf.text.noise import Span
from polygon_hf.text.words import WORD


class Sentence(NamedTuple):
    text: str  # it may hold placeholders, which its translation should hold too
    ids: list[int]  # its tokens


class Translation(NamedTuple):
    text: str
    score: float  # log-probability per token, averaged over the line's sentences


class SentenceModel(Protocol):
    def translate(
        self, sentences: Sequence[Sentence], source: str | None, target: str, n: int, search: SearchOptions
    ) -> list[list[Translation]]:
        """From 1 to `n` translations of each sentence, best first."""

    def align(self, pairs: Sequence[tuple[str, str]], target: str) -> list[np.ndarray]:
        """For each (sentence, translation), [target words, source words] by `word_spans`. Rows sum to 1 at most."""

    def identify(self, sentence: Sentence) -> dict[str, float]:
        """The probability that it is in each of the languages."""


def word_spans(text: str) -> list[Span]:
    return [word.span() for word in WORD.finditer(text)]
