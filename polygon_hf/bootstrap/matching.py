"""Matches the words of two languages by self-learning over counts of their contexts.

Two words are alike if they stand near words that are already matched. Matching starts from strings that
both languages share (punctuation is enough) and takes in rarer words at each stage.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.vocabulary import CONTEXTS, Vocabulary
from polygon_hf.model.device import resolve_precision

OPENING = (50,) * 4 + (100,) * 4 + (200,) * 4 + (400,) * 3  # words in play at each iteration
CLOSING = (400, 800, 800, 800, 1500, CONTEXTS)
ATTEMPTS = 5  # openings, each hiding other matches, of which the best goes on
HIDDEN = 0.3
VIEWS = (1.0, 1.0, 1.7)  # weights of left neighbours, right neighbours and the window
KINSHIP = 0.2  # weight of resembling the same words, which holds whatever the word order
SPELLING = 0.4
FREQUENCY = 0.03


class Matches(NamedTuple):
    first: Tensor
    second: Tensor
    weights: Tensor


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


def _centred(rows: Tensor) -> Tensor:
    return F.normalize(rows.sub_(rows.mean(0)), out=rows).to(resolve_precision("auto", rows.device))


class _Side:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.views = [torch.from_numpy(view.toarray()) for view in vocabulary.profiles]
        own = _centred(torch.cat([F.normalize(view[:, : CONTEXTS // 2]) for view in self.views], 1))
        self.kin = (own @ own[:CONTEXTS].T).float().fill_diagonal_(0).clamp_(min=0).square_()

    def describe(self, words: int, columns: Tensor, weights: Tensor) -> Tensor:
        """[words, features], such that a product of two is the weighted sum of the two cosines."""

        def pick(table: Tensor) -> Tensor:
            return table[:words].gather(1, columns.expand(min(words, len(table)), -1))

        views = [F.normalize(pick(view).mul_(weights)).mul_(w) for view, w in zip(self.views, VIEWS, strict=True)]
        return torch.cat([_centred(torch.cat(views, 1)), _centred(F.normalize(pick(self.kin))) * KINSHIP**0.5], 1)


class Matcher:
    """Scores every word of one language against every word of another."""

    def __init__(self, first: Vocabulary, second: Vocabulary) -> None:
        self.prior = _prior(first, second)
        self.sides = _Side(first), _Side(second)
        shared = [(i, second.index[word]) for i, word in enumerate(first.words) if word in second.index]
        self.seeds = [
            (i, j) for i, j in shared if not i or abs(np.log(first.frequencies[i] / second.frequencies[j])) < 1
        ]

    def favour(self, evidence: sparse.csr_array, weight: float) -> None:
        """Add outside evidence, between 0 and 1, to the scores. The pairs that it is sure of become seeds."""
        table = evidence.tocoo()
        self.prior[torch.tensor(table.row), torch.tensor(table.col)] += weight * torch.tensor(table.data).float()
        self.seeds += zip(table.row[table.data > 0.4].tolist(), table.col[table.data > 0.4].tolist(), strict=True)

    def scores(self, words: int, matches: Matches) -> Tensor:
        x, y = (side.describe(words, matches[i], matches.weights) for i, side in enumerate(self.sides))
        return csls((x @ y.T).float()).add_(self.prior[:words, :words])

    def _rematch(self, words: int, matches: Matches) -> Matches:
        scores = self.scores(words, matches)
        first, second = mutual_best(scores)
        found = scores[first, second]
        return Matches(first, second, (found / found.quantile(0.75).clamp(min=0.01)).clamp(0.1, 1).sqrt())

    def _strength(self, matches: Matches) -> float:
        """How alike the frequent words and their best partners are."""
        x, y = (side.describe(OPENING[-1], matches[i], torch.ones(1)) for i, side in enumerate(self.sides))
        similarity = (x @ y.T).float()
        return float(similarity.amax(0).mean() + similarity.amax(1).mean()) / 2

    def match(self, seed: int) -> tuple[Tensor, float]:
        """The scores of all pairs, and the strength of the match."""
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
        return self.scores(max(self.prior.shape), matches), self._strength(matches)


def _prior(first: Vocabulary, second: Vocabulary) -> Tensor:
    """A bonus for like spelling less a cost for unlike frequency. Both count most where contexts are few."""
    spellings = [[anyascii(word).lower() or word for word in side.words] for side in (first, second)]
    prior = torch.from_numpy(process.cdist(*spellings, scorer=Levenshtein.normalized_similarity, dtype=np.float32))
    roots = [torch.from_numpy(side.counts).float().sqrt() for side in (first, second)]
    logs = [torch.from_numpy(side.frequencies).log() for side in (first, second)]
    for rows, root, log in zip(prior.split(128), roots[0].split(128), logs[0].split(128), strict=True):
        count = root[:, None] * roots[1]
        rows.sub_(0.3).clamp_(min=0).mul_(SPELLING / 0.7 * 100 / (100 + count))
        rows.sub_((log[:, None] - logs[1]).abs_() * FREQUENCY * (1 + 2 * count.rsqrt_()))
    return prior
