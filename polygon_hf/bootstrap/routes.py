"""Which pairs of languages to match, and what the routes through other languages say of a pair (Eq. 4 for words)."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from itertools import combinations

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.bootstrap.evidence.spelling import romanise
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.forms import as_spoken
from polygon_hf.bootstrap.lexicon import CANDIDATES, Match
from polygon_hf.bootstrap.tables import conditional, scale_rows, strongest

ALL_PAIRS_UP_TO = 5  # languages. With more, the number of matched pairs grows only as theirs does.
COMPARED = 2000  # the commonest words show which languages are spelt alike
ROUTES = 3
MOST_TRUST = 2.0
SHARPNESS = 4  # a route that is a little weaker than the direct match counts for much less
NEGLIGIBLE = 0.01  # against a word's best translation


def pairs_to_match(families: Mapping[str, Families], linked: Collection[Pair]) -> list[Pair]:
    """Each language with the one that has most text, with its closest relative, and as the user has `linked` it."""
    pairs = list(combinations(families, 2))
    if len(families) <= ALL_PAIRS_UP_TO:
        return pairs
    hub = max(families, key=lambda code: families[code].forms.counts[0])  # word 0 counts the sentences
    relatives = closest_relatives({code: side.forms.words for code, side in families.items()}, families)
    return [(a, b) for a, b in pairs if hub in (a, b) or relatives[a] == b or relatives[b] == a or (a, b) in linked]


def closest_relatives(words: Mapping[str, list[str]], among: Collection[str]) -> dict[str, str]:
    """For each language, the other one `among` these whose common words share most runs of four letters with it."""
    runs = {code: _runs(romanise(own[:COMPARED])) for code, own in words.items()}
    return {a: max((b for b in among if b != a), key=lambda b: (runs[a] & runs[b]).total()) for a in runs}


def _runs(words: list[str]) -> Counter[str]:
    return Counter(f" {word} "[start : start + 4] for word in words for start in range(len(word) - 1))


class Routes:
    def __init__(self, families: Mapping[str, Families], matches: Mapping[Pair, Match]) -> None:
        self.families = families
        self.matches = dict(matches) | {(b, a): match.turned() for (a, b), match in matches.items()}
        self._table = cache(lambda a, b: strongest(conditional(self.matches[a, b].joint), CANDIDATES, NEGLIGIBLE))

    def pivots(self, a: str, b: str) -> dict[str, float]:
        """The best languages to go through, each with the strength of its weaker leg."""
        between = (c for c in self.families if (a, c) in self.matches and (c, b) in self.matches)
        strength = {c: min(self.matches[a, c].strength, self.matches[c, b].strength) for c in between}
        return {c: max(strength[c], 1e-6) for c in sorted(strength, key=strength.__getitem__, reverse=True)[:ROUTES]}

    def trust(self, a: str, b: str) -> float:
        """How far the best route outweighs the pair's own match: 1 if they are equally strong."""
        best = max(self.pivots(a, b).values(), default=0.0)
        return min(MOST_TRUST, (best / max(self.matches[a, b].strength, 1e-6)) ** SHARPNESS)

    def translations(self, a: str, b: str) -> sparse.csr_array:
        """[forms, forms]: P(word of b | word of a), summed over the words between. Stronger routes count more."""
        weights = {c: strength**SHARPNESS for c, strength in self.pivots(a, b).items()}
        total = sum(self._table(a, c) @ self._table(c, b) * weight for c, weight in weights.items())
        return sparse.csr_array(total / sum(weights.values()))

    def joint(self, a: str, b: str) -> sparse.csr_array:
        """[forms, forms]: as that of a match, with both languages' shares added."""
        there, back = (
            scale_rows(strongest(self.translations(x, y), CANDIDATES, NEGLIGIBLE), self.families[x].forms.frequencies)
            for x, y in ((a, b), (b, a))
        )
        return sparse.csr_array(there + back.T)

    def in_place_of_a_match(self, a: str, b: str) -> Match:
        c, strength = next(iter(self.pivots(a, b).items()))
        order = min(self.matches[a, c].order, self.matches[c, b].order)
        unspoken = self._unspoken(a, c, b), self._unspoken(b, c, a)
        return Match(as_spoken(self.joint(a, b), unspoken), unspoken, None, order, strength)

    def _unspoken(self, a: str, c: str, b: str) -> np.ndarray:
        """A word of `a` is lost on the first leg, or else its translation may be on the second."""
        first, second = self.matches[a, c].unspoken[0], self.matches[c, b].unspoken[0]
        return first + (1 - first) * (self._table(a, c)[: len(first), : len(second)] @ second)
