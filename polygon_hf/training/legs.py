"""Legs of a route that need no model: the user's parallel text, and the lexicon between close relatives."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, permutations
from random import Random

import numpy as np
from datasets import Dataset

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.text.words import join_words


def _places(directions: Sequence[Pair]) -> dict[Pair, list[int]]:
    places = defaultdict(list)
    for place, direction in enumerate(directions):
        places[direction].append(place)
    return places


class Legs:
    """`bridges[a, b]` is a language that has parallel text with a, and is a close relative of b."""

    def __init__(self, parallel: Sequence[Dataset] = (), word_by_word: WordByWord | None = None) -> None:
        self.tables, self.word_by_word = parallel, word_by_word
        self.sizes: Counter[frozenset[str]] = Counter()  # parallel sentences of two languages
        for table in parallel:
            self.sizes.update(dict.fromkeys(map(frozenset, combinations(table.column_names, 2)), len(table)))
        self.relatives = list(word_by_word.lexicon.respelling if word_by_word else ())
        languages = word_by_word.lexicon.words if word_by_word else ()
        self.bridges = {pair: pivot for pair in permutations(languages, 2) if (pivot := self._bridge(*pair))}

    def size(self, a: str, b: str) -> int:
        return self.sizes[frozenset((a, b))]

    def _bridge(self, a: str, b: str) -> str | None:
        """An edge between relatives needs none, and nor does one with as much parallel text of its own."""
        if (a, b) in self.relatives:
            return None
        pivots = [c for c, relative in self.relatives if relative == b and self.size(a, c) > self.size(a, b)]
        return max(pivots, key=lambda c: self.size(a, c), default=None)

    def real(self, directions: Sequence[Pair], random: Random) -> list[tuple[str, str]]:
        """For each direction, a random sentence and its true translation."""
        found: dict[int, tuple[str, str]] = {}
        for (a, b), places in _places(directions).items():
            tables = [table for table in self.tables if {a, b} <= set(table.column_names)]
            chosen = random.choices(range(len(tables)), [len(table) for table in tables], k=len(places))
            pairs: list[tuple[str, str]] = []
            for number, table in enumerate(tables):
                columns = table[[random.randrange(len(table)) for _ in range(chosen.count(number))]]
                pairs += zip(columns[a], columns[b], strict=True)
            found.update(zip(places, pairs, strict=True))
        return [found[place] for place in range(len(directions))]

    def by_lexicon(self, sentences: Sequence[str], directions: Sequence[Pair], random: Random | None) -> list[str]:
        """Each sentence word by word in its own direction: the best translation, or with `random` a sampled one."""
        found: dict[int, str] = {}
        for direction, places in _places(directions).items():
            assert self.word_by_word
            paths = np.random.default_rng(random.getrandbits(64)) if random else None
            translations = self.word_by_word.words([sentences[place] for place in places], *direction, paths)
            found.update(zip(places, map(join_words, translations), strict=True))
        return [found[place] for place in range(len(directions))]
