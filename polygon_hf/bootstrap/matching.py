"""Matches the families of words of two languages by self-learning.

Matching starts from strings that both languages share (punctuation is enough) and takes in rarer words at each stage.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.evidence import spelling
from polygon_hf.bootstrap.evidence.contexts import CONTEXTS, Contexts, likeness_of_order
from polygon_hf.bootstrap.vocabulary import Vocabulary

OPENING = (50,) * 4 + (100,) * 4 + (200,) * 4 + (400,) * 3  # words in play at each iteration
CLOSING = (400, 800, 800, 800, 1500, CONTEXTS)
ATTEMPTS = 5  # openings, each hiding other matches, of which the best goes on
HIDDEN = 0.3
SPELLING = 0.4
FREQUENCY = 0.02
SURE = 0.4  # a known pair above this is a seed
CLEARLY_ALIKE = 0.04  # and so are two words that are each other's best by a similarity above this


class Matches(NamedTuple):
    first: Tensor
    second: Tensor
    weights: Tensor


class Matching(NamedTuple):
    scores: Tensor  # [words, words]
    matches: Matches  # among the frequent words
    strength: float  # how alike those and their best partners are
    order: float  # from 0 to 1: how alike the two languages order their words


def csls(similarity: Tensor, neighbours: int = 10) -> Tensor:
    """Lower, in place, the similarities of words that are near to everything (Conneau et al. 2018)."""
    k = min(neighbours, *similarity.shape)
    rows = similarity.topk(k, 1).values.mean(1, keepdim=True)
    columns = torch.cat([part.T.contiguous().topk(k, 1).values.mean(1) for part in similarity.split(512, 1)])
    return similarity.sub_(rows / 2).sub_(columns / 2)


def mutual_best(scores: Tensor) -> tuple[Tensor, Tensor]:
    forward, backward = torch.from_numpy(scores.numpy().argmax(1)), scores.max(0).indices
    first = (backward[forward] == torch.arange(len(scores))).nonzero()[:, 0]
    return first, forward[first]


def isolate_boundary(scores: Tensor) -> Tensor:
    """Word 0, the sentence boundary, matches only itself."""
    scores[0], scores[:, 0] = -100, -100
    scores[0, 0] = 100
    return scores


class Matcher:
    """Scores every word of one language against every word of another."""

    def __init__(self, first: Vocabulary, second: Vocabulary, sides: tuple[Contexts, Contexts]) -> None:
        self.prior, self.sides, self.order = _prior(first, second), sides, 1.0
        shared = [(i, second.index[word]) for i, word in enumerate(first.words) if word in second.index]
        self.seeds = [
            (i, j) for i, j in shared if not i or abs(np.log(first.frequencies[i] / second.frequencies[j])) < 1
        ]

    def favour(self, evidence: sparse.csr_array, weight: float) -> None:
        """Add outside evidence, between 0 and 1, to the scores."""
        table = evidence.tocoo()
        self.prior[torch.tensor(table.row), torch.tensor(table.col)] += weight * torch.tensor(table.data).float()
        self.seeds += zip(table.row[table.data > SURE].tolist(), table.col[table.data > SURE].tolist(), strict=True)

    def add(self, similarities: Tensor) -> None:
        self.prior += similarities
        first, second = mutual_best(similarities[:CONTEXTS, :CONTEXTS])
        clear = (similarities[first, second] > CLEARLY_ALIKE) & (first > 0) & (second > 0)
        self.seeds += zip(first[clear].tolist(), second[clear].tolist(), strict=True)

    def scores(self, words: int, matches: Matches) -> Tensor:
        x, y = (side.describe(words, matches[i], matches.weights, self.order) for i, side in enumerate(self.sides))
        return csls((x @ y.T).float()).add_(self.prior[:words, :words])

    def _rematch(self, words: int, matches: Matches) -> Matches:
        scores = self.scores(words, matches)
        first, second = mutual_best(scores)
        found = scores[first, second]
        return Matches(first, second, (found / found.quantile(0.75).clamp(min=0.01)).clamp(0.1, 1).sqrt())

    def _strength(self, matches: Matches) -> float:
        x, y = (side.describe(OPENING[-1], matches[i], torch.ones(1)) for i, side in enumerate(self.sides))
        similarity = (x @ y.T).float()
        return float(similarity.amax(0).mean() + similarity.amax(1).mean()) / 2

    def match(self, seed: int) -> Matching:
        first, second = torch.tensor(sorted({pair for pair in self.seeds if max(pair) < CONTEXTS})).T
        generator, openings = torch.Generator().manual_seed(seed), []
        for attempt in range(ATTEMPTS):
            matches = Matches(first, second, torch.ones(len(first)))
            for words in OPENING:
                shown = torch.rand(len(matches.weights), generator=generator) >= (HIDDEN if attempt else 0)
                matches = self._rematch(words, matches._replace(weights=matches.weights * shown))
            openings.append(self._rematch(OPENING[-1], matches))
        matches = max(openings, key=self._strength)
        for words in CLOSING:
            matches = self._rematch(words, matches)
        self.order = likeness_of_order(self.sides, matches.first, matches.second)
        for words in CLOSING if self.order < 1 else ():
            matches = self._rematch(words, matches)
        scores = isolate_boundary(self.scores(max(self.prior.shape), matches))
        return Matching(scores, matches, self._strength(matches), self.order)


def _prior(first: Vocabulary, second: Vocabulary) -> Tensor:
    """A bonus for like spelling less a cost for unlike frequency. Both count most where contexts are few."""
    prior = spelling.likeness_of_all(spelling.romanise(first.words), spelling.romanise(second.words))
    roots = [torch.from_numpy(side.counts).float().sqrt() for side in (first, second)]
    logs = [torch.from_numpy(side.frequencies).log() for side in (first, second)]
    for rows, root, log in zip(prior.split(128), roots[0].split(128), logs[0].split(128), strict=True):
        count = root[:, None] * roots[1]
        rows.sub_(spelling.CHANCE).clamp_(min=0).mul_(SPELLING / (1 - spelling.CHANCE) * 100 / (100 + count))
        rows.sub_((log[:, None] - logs[1]).abs_() * FREQUENCY * (1 + 2 * count.rsqrt_()))
    return prior
