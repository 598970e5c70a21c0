"""Groups the forms of a word, by the changes of ending that the text itself shows to be regular."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.tables import membership
from polygon_hf.bootstrap.vocabulary import Vocabulary

ALONE = 150  # the commonest words have contexts enough, and look like forms of each other by chance
STUDIED = 20_000  # words whose endings are compared
STEM, ENDING = 4, 4  # fewest letters of a stem, and most of an ending
ENDINGS_OF_A_STEM = 30
REGULAR = 0.001  # a change is regular if so many stems show it, as a share of the words studied
SHORT_STEM_EVIDENCE = 8  # a stem one letter shorter needs a change that is so many times as common
LETTER_WORTH = 3.0  # one more shared letter outweighs a change that is so many times as common


@dataclass
class Families:
    forms: Vocabulary  # every word of the text
    heads: Vocabulary  # the commonest families, each named by its commonest form
    of_form: np.ndarray  # [forms]: a number in `heads`, or -1

    @classmethod
    def build(cls, forms: Vocabulary, size: int, join: bool = True) -> Self:
        """Without `join`, each word is a family of its own."""
        return cls(forms, *forms.merged(find_heads(forms.words) if join else np.arange(len(forms)), size))

    @cached_property
    def members(self) -> sparse.csr_array:
        """[forms, families]"""
        return membership(self.of_form, len(self.heads))


def regular_changes(words: list[str]) -> dict[str, dict[str, float]]:
    """For each ending, those that take its place, and how often: 1 is just regular."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for word in filter(str.isalpha, words):
        for cut in range(max(STEM, len(word) - ENDING), len(word) + 1):
            by_stem[word[:cut]].append(word[cut:])
    counts = Counter(
        (one, other)
        for endings in by_stem.values()
        for one, other in combinations(sorted(endings[:ENDINGS_OF_A_STEM]), 2)
        if one[:1] != other[:1]
    )
    fewest, changes = max(4, REGULAR * len(words)), defaultdict[str, dict[str, float]](dict)
    for (one, other), count in counts.items():
        if count >= fewest:
            changes[one][other] = changes[other][one] = count / fewest
    return dict(changes)


def find_heads(words: list[str]) -> np.ndarray:
    """For each word, the number of its family's commonest form. `words` has the commonest first."""
    changes, heads = regular_changes(words[:STUDIED]), list(range(len(words)))
    earlier: dict[str, dict[str, int]] = defaultdict(dict)  # by stem and ending
    for number, word in enumerate(words):
        best = 0.0
        for cut in range(max(STEM - 1, len(word) - ENDING), len(word) + 1) if word.isalpha() else ():
            if not (regular := changes.get(word[cut:])):
                continue
            relatives = earlier[word[:cut]]
            for ending in sorted(relatives.keys() & regular.keys()) if number >= ALONE else ():
                head = heads[relatives[ending]]
                evidence = regular[ending] * LETTER_WORTH**cut / (1 if head == relatives[ending] else 2)
                enough = cut >= STEM or regular[ending] >= SHORT_STEM_EVIDENCE
                if enough and evidence > best and _differ_in_ending(word, words[head]):  # so that chains do not drift
                    best, heads[number] = evidence, head
            relatives[word[cut:]] = number
    return np.array(heads)


def _differ_in_ending(one: str, other: str) -> bool:
    shared = max(STEM - 1, len(one) - ENDING, len(other) - ENDING)
    return one[:shared] == other[:shared]
