"""Translations for a word that the lexicon has no row for."""

import numpy as np

from polygon_hf.bootstrap.evidence.spelling import Respeller
from polygon_hf.bootstrap.lexicon import Words
from polygon_hf.text.kin import LONGEST, Kin, is_name

PART_COUNT = 5  # a rarer word is too likely to stand inside another by chance


class UnknownWords:
    """For one direction. `translated` [forms] says which words of the source language have a row."""

    def __init__(self, words: Words, translated: np.ndarray, respeller: Respeller | None) -> None:
        self.words, self.respeller = words, respeller
        self.index = {words.forms[i].lower(): i for i in translated.nonzero()[0].tolist()}
        self.kin = Kin(self.index, (word for word, number in self.index.items() if words.families[number] >= 0))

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
        numbers = [self.index[known] for known in self.kin.of(lower)]
        if len(numbers) > 1 and self.words.counts[numbers].min() < PART_COUNT:
            return [(-1, word)]
        if not numbers or is_name(word, self.words.forms[numbers[-1]], first):
            return [(-1, word)]
        return [(number, word) for number in numbers]
