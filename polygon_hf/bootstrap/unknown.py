"""Translations for a word that the lexicon has no row for."""

import numpy as np

from polygon_hf.bootstrap.evidence.spelling import Respeller
from polygon_hf.bootstrap.lexicon import Words

STEM, ENDING = 5, 2  # an unseen form has so many letters of a known word, and at most so many others
PART, LINK = 4, 2  # fewest letters of a part of a compound, and most between two parts
PART_COUNT = 5  # a rarer word is too likely to stand inside another by chance
SHORTEST_COMPOUND = 9
LONGEST = 60


class UnknownWords:
    """For one direction. `translated` [forms] says which words of the source language have a row."""

    def __init__(self, words: Words, translated: np.ndarray, respeller: Respeller | None) -> None:
        self.words, self.respeller = words, respeller
        self.index = {words.forms[i].lower(): i for i in translated.nonzero()[0].tolist()}
        self.by_stem: dict[str, int] = {}
        for word, number in self.index.items():
            if words.families[number] >= 0:
                for cut in range(max(STEM, len(word) - ENDING), len(word) + 1):
                    self.by_stem.setdefault(word[:cut], number)

    def resolve(self, word: str, first: bool) -> list[tuple[int, str]]:
        """Numbers of the known words that stand for `word`, or -1, each with what to write if it is -1.

        `first` is whether the word starts its sentence, where a capital is no sign of a name.
        """
        lower = word.lower()
        if lower in self.index:
            return [(self.index[lower], word)]
        if not lower.replace("-", "").isalpha() or len(lower) > LONGEST:
            return [(-1, word)]
        if self.respeller:
            return [(-1, self.respeller(word) if word == lower else word)]
        if "-" in word:
            return [found for part in word.split("-") for found in self.resolve(part, False)]
        form = self._other_form(lower)
        numbers = [form] if form is not None else self._parts(lower)
        # A capital where the known word has none marks a name.
        if not numbers or (word != lower and not first and self.words.forms[numbers[-1]].islower()):
            return [(-1, word)]
        return [(number, word) for number in numbers]

    def _other_form(self, word: str) -> int | None:
        stems = (word[:cut] for cut in range(len(word), max(STEM, len(word) - ENDING) - 1, -1))
        return next((self.by_stem[stem] for stem in stems if stem in self.by_stem), None)

    def _parts(self, word: str) -> list[int]:
        """The two known words that make up a compound. Of several ways, that whose rarer part is commonest."""
        if len(word) < SHORTEST_COMPOUND:
            return []
        ways = [
            [self.index[word[:end]], self.index[word[cut:]]]
            for cut in range(PART, len(word) - PART + 1)
            if word[cut:] in self.index
            for end in range(max(PART, cut - LINK), cut + 1)
            if word[:end] in self.index
        ]
        best = min(ways, key=max, default=[])  # a word's number is its rank
        return best if best and self.words.counts[max(best)] >= PART_COUNT else []
