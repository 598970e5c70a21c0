"""How strong each edge of the polygon is, judged without references, and which route should teach it."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.bootstrap.verdict import Verdict
from polygon_hf.record import edge_key
from polygon_hf.training.legs import Legs

SENTENCES = 48  # of each language, held out, that measure its edges
BLOCKS_PER_EDGE = 4  # between two measurements, which then take about 2% of the time
HALF_TRUSTED = 5000  # so many parallel sentences halve an edge's loss
BEST_FIT = 0.9  # a lexicon is never taken to be better than this
LENDERS_DOUBT = 0.8  # of a language's own edge, at most, for a relative's edge to count as the stronger
RELATIVES_NEED = 0.4  # close relatives mostly respell, which takes few steps to learn


class Edges:
    """`losses[a, b]` is -log P(sentence of a | its translation into b), for each token, times the edge's doubt.

    A round trip alone misleads: a translation that copies, or errs alike both ways, is easier to undo than a true one.
    So doubt falls with the fit of the edge's lexicon, and with its parallel text.

    `lenders[b, a]` is a close relative of b whose edge with a is clearly the stronger. Two `inherited` languages,
    which the model knows already, have none.
    """

    def __init__(
        self, languages: Sequence[str], legs: Legs, verdicts: Sequence[Verdict] = (), inherited: Collection[str] = ()
    ) -> None:
        self.bridges, self.relatives = legs.bridges, set(legs.relatives)
        self.languages, self.directions = list(languages), list(permutations(languages, 2))
        fits = {frozenset((v.first, v.second)): min(v.fit + v.copying, BEST_FIT) for v in verdicts}
        self._doubt = {
            pair: (1 - fits.get(frozenset(pair), 0)) * HALF_TRUSTED / (HALF_TRUSTED + legs.size(*pair))
            for pair in self.directions
        }
        new = [(b, a) for b, a in self.directions if a not in inherited or b not in inherited]
        self.lenders = {pair: lender for pair in new if (lender := self._lender(*pair))}
        self.losses: dict[Pair, float] = {}
        self.teachers: dict[Pair, str] = {}  # by direction: the language that its route goes through
        self._next_block = 0

    def _lender(self, b: str, a: str) -> str | None:
        if (a, b) in self.relatives:
            return None
        relatives = [c for c in self.languages if (c, b) in self.relatives]
        stronger = [c for c in relatives if self._doubt[a, c] < LENDERS_DOUBT * self._doubt[a, b]]
        return min(stronger, key=lambda c: self._doubt[a, c], default=None)

    def due(self, block: int) -> bool:
        return block >= self._next_block

    def update(self, losses: Mapping[Pair, float], block: int) -> None:
        self._adopt({pair: loss * self._doubt[pair] for pair, loss in losses.items()})
        self._next_block = block + BLOCKS_PER_EDGE * len(self.directions) // 2

    def _adopt(self, losses: dict[Pair, float]) -> None:
        self.losses = losses
        self.teachers = {pair: pivot for pair in losses if (pivot := self._best_route(*pair))}

    def _loss(self, a: str, b: str) -> float:
        return (self.losses[a, b] + self.losses[b, a]) / 2

    def _best_route(self, a: str, b: str) -> str | None:
        """The errors of two legs add up, so their losses together must be below the edge's."""
        routes = {c: self._loss(a, c) + self._loss(c, b) for c in self.languages if c not in (a, b)}
        return min((c for c in routes if routes[c] < self._loss(a, b)), key=routes.__getitem__, default=None)

    def strength(self, a: str, b: str) -> float:
        """From 0 to 1."""
        return math.exp(-self._loss(a, b))

    def needs(self) -> dict[Pair, float]:
        """By direction: how much it can still gain. Until that is measured, it is guessed from the doubt."""
        left = {pair: 1 - self.strength(*pair) + 1e-3 for pair in self.losses} or self._doubt
        return {pair: need * (RELATIVES_NEED if pair in self.relatives else 1) for pair, need in left.items()}

    def logs(self, teaching: bool) -> dict[str, float]:
        pairs = list(combinations(self.languages, 2))
        routes = [*self.bridges.items(), *self.lenders.items(), *self.teachers.items()] if teaching else []
        taught = {edge_key(*sorted(pair, key=self.languages.index), pivot): 1.0 for pair, pivot in routes}
        return {edge_key(*pair): self.strength(*pair) for pair in pairs if self.losses} | taught

    def state(self) -> dict[str, Any]:
        return {"losses": [[*pair, loss] for pair, loss in self.losses.items()], "next_block": self._next_block}

    def restore(self, state: dict[str, Any]) -> None:
        self._adopt({(a, b): loss for a, b, loss in state["losses"]})
        self._next_block = state["next_block"]
