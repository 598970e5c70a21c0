"""A vector for each token from the company that it keeps, in one space for all languages."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.evidence.contexts import positive_pmi
from polygon_hf.model.marian import mix_rows

PROJECTED = 256  # width of the random vector that stands for a neighbour
WIDTH = 150
WINDOW = 5
WINDOW_WEIGHT = 1.6  # against each of the two direct neighbours. It tells the subject, and they the grammar.
WHITENING = 0.5  # 1 would make every direction count alike


def company_vectors(streams: Sequence[np.ndarray], features: sparse.csr_array, seed: int) -> np.ndarray:
    """[tokens, WIDTH], from each language's text as token ids.

    A neighbour counts by its `features` [tokens, features], which it shares with its translations.
    """
    size, generator = features.shape[0], torch.Generator().manual_seed(seed)
    codes = mix_rows(features, torch.randn(features.shape[1], PROJECTED, generator=generator))
    rows = torch.zeros(size, 3 * PROJECTED)
    uses = np.stack([np.bincount(stream, minlength=size) for stream in streams])
    for stream, used in zip(streams, uses, strict=True):
        (tokens,) = used.nonzero()
        share = torch.from_numpy(used[tokens] / uses.sum(0)[tokens]).float()[:, None]
        rows[tokens] += share * _describe(stream, tokens, codes)
    return _main_directions(rows, torch.from_numpy(np.log1p(uses.sum(0))).float()).numpy()


def _describe(stream: np.ndarray, tokens: np.ndarray, codes: Tensor) -> Tensor:
    """[tokens, 3 * PROJECTED]: what stands left of each, right of it, and near it."""

    def following(distance: int) -> sparse.csr_array:
        ones = np.ones(len(stream) - distance, np.float32)
        return sparse.csr_array((ones, (stream[:-distance], stream[distance:])), shape=(len(codes),) * 2)

    right = following(1)
    window = sum(map(following, range(2, WINDOW + 1)), right)
    views = []
    for counts, weight in ((right.T.tocsr(), 1.0), (right, 1.0), (window + window.T, WINDOW_WEIGHT)):
        view = F.normalize(mix_rows(positive_pmi(counts)[tokens], codes))
        views.append(weight * F.normalize(view - view.mean(0)))
    return torch.cat(views, 1)


def _main_directions(rows: Tensor, weights: Tensor) -> Tensor:
    weighted = rows * weights[:, None]
    variances, directions = torch.linalg.eigh(weighted.T @ weighted)
    return rows @ (directions[:, -WIDTH:] * variances[-WIDTH:].clamp(min=1e-6) ** (-WHITENING / 2))
