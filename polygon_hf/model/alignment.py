"""Which source token each token of a translation stands for, from one teacher-forced pass."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polygon_hf.model.network import decode, encode
from polygon_hf.model.packing import Packed, round_up
from polygon_hf.model.scoring import Row
from polygon_hf.model.weights import Layer, Weights

BATCH = 128  # rows
WIDTH_MULTIPLE = 8
# Attention also rests on the words that a form agrees with. The likeness of two embeddings singles out the word
# itself, and attention then chooses among its repeats. Higher trusts the embeddings more.
LIKENESS = 8.0
FLOOR = 0.01  # added to attention, so that it cannot rule a token out


@torch.inference_mode()
def align(weights: Weights, rows: Sequence[Row]) -> list[np.ndarray]:
    """For each (source, target), [target tokens, source tokens] with rows that sum to 1.

    A row's own lengths fix its padding, so that its result does not depend on its neighbours.
    """
    groups: dict[tuple[int, ...], list[int]] = {}
    for number, row in enumerate(rows):
        groups.setdefault(tuple(round_up(len(side), WIDTH_MULTIPLE) for side in row), []).append(number)
    results = {}
    for group in groups.values():
        for start in range(0, len(group), BATCH):
            batch = group[start : start + BATCH]
            for number, matrix in zip(batch, _padded(weights, [rows[i] for i in batch]), strict=True):
                results[number] = matrix[: len(rows[number][1]), : len(rows[number][0])]
    return [results[number] for number in range(len(rows))]


def _padded(weights: Weights, rows: Sequence[Row]) -> np.ndarray:
    """[rows, target width, source width]"""
    source, target = (
        Packed([row[side] for row in rows], weights.heads, weights.device, WIDTH_MULTIPLE) for side in (0, 1)
    )
    likeness = _embeddings(weights, target) @ _embeddings(weights, source).mT
    padding = source.key_mask()[:: weights.heads]
    scores = (_attention(weights, source, target) + FLOOR).log() + LIKENESS * likeness + padding
    return scores.softmax(2).cpu().numpy()


def _embeddings(weights: Weights, text: Packed) -> Tensor:
    """[rows, width, model width], of length 1."""
    vectors = F.normalize(weights.target[text.tokens[: text.count]].float())
    padded = vectors.new_zeros(text.rows, text.width, weights.width)
    padded[text.row[: text.count], text.positions[: text.count]] = vectors
    return padded


def _attention(weights: Weights, source: Packed, target: Packed) -> Tensor:
    """[rows, target width, source width]: cross-attention as each target token is predicted, over layers and heads."""
    queries: list[Tensor] = []
    memories: list[Tensor] = []
    watched = copy(weights)
    watched.decoder = [
        replace(block, cross_query=_noting(block.cross_query, queries), cross_kv=_noting(block.cross_kv, memories))
        for block in weights.decoder
    ]
    decode(watched, encode(weights, source), source, target)
    mask, layers = source.key_mask(), []
    for projected, memory in zip(queries, memories, strict=True):
        query, key = target.spread(projected, 1)[0].float(), source.spread(memory, 2)[0].float()
        layers.append((query @ key.mT * query.shape[2] ** -0.5 + mask).softmax(2))
    return torch.stack(layers).unflatten(1, (-1, weights.heads)).mean((0, 2))


def _noting(layer: Layer, outputs: list[Tensor]) -> Layer:
    def apply(x: Tensor) -> Tensor:
        outputs.append(layer(x))
        return outputs[-1]

    return apply
