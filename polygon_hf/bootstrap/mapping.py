"""Rotates one language's vectors onto another's by self-learning (Artetxe et al. 2017 and 2018)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from polygon_hf.bootstrap.matching import csls, mutual_best

# The most frequent words take part. Narrow vectors come from little text, and there the rarer ones are noise.
FEWEST_WORDS, WORDS_PER_DIMENSION = 1200, 10
KEEP = (0.1,) * 8 + (0.2,) * 6 + (0.4,) * 4 + (0.8,) * 2 + (1.0,) * 5  # share of scores seen at each iteration


def standardise(vectors: Tensor) -> Tensor:
    vectors = F.normalize(vectors)
    return F.normalize(vectors - vectors.mean(0))


def procrustes(x: Tensor, y: Tensor) -> Tensor:
    """The orthogonal W that minimises |x W - y|."""
    u, _, vh = torch.linalg.svd(x.T @ y, full_matrices=False)
    return u @ vh


def _unseeded(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """A rotation keeps each word's sorted similarities to its own language, so match by those."""
    size = min(len(x), len(y))
    x, y = (standardise((v[:size] @ v[:size].T).sort(1).values) for v in (x, y))
    return mutual_best(csls(x @ y.T))


def learn_rotation(x: Tensor, y: Tensor, seeds: Sequence[tuple[int, int]], seed: int = 0) -> Tensor:
    """W such that the rows of x W lie near their translations in y. Rows are unit vectors, frequent words first."""
    words = max(FEWEST_WORDS, WORDS_PER_DIMENSION * x.shape[1])
    frequent = [v[v.any(1)][:words] for v in (x, y)]  # a zero row is a word that has no vector
    if not seeds:
        x, y = frequent
    first, second = torch.tensor(seeds).T if seeds else _unseeded(x, y)
    start, generator = procrustes(x[first], y[second]), torch.Generator().manual_seed(seed)
    x, y = frequent

    def refine(shares: Sequence[float]) -> Tensor:
        rotation = start
        for keep in shares:
            scores = csls(x @ rotation @ y.T)
            scores.masked_fill_(torch.rand(scores.shape, generator=generator) >= keep, -10)
            forward, backward = scores.max(1).indices, scores.max(0).indices
            rotation = procrustes(torch.cat([x, x[backward]]), torch.cat([y[forward], y]))
        return rotation

    # Hiding scores can escape a poor start, and can lose a good one, so both ways are tried.
    return max(refine(KEEP), refine(KEEP[-5:]), key=lambda rotation: float((x @ rotation @ y.T).amax(1).mean()))
