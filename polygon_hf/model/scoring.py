"""Teacher-forced log-probabilities of (source, target) rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from polygon_hf.model.linear import product, weight_gradient
from polygon_hf.model.network import NO_DROPOUT, Dropout, decode, encode
from polygon_hf.model.output import softmax
from polygon_hf.model.packing import Packed
from polygon_hf.model.weights import NEVER, Weights

Row = tuple[list[int], list[int]]
CHUNK = {"cpu": 1 << 22, "other": 1 << 26}  # logits computed at a time
KEPT_CHUNKS = 4  # held for the backward pass; the others are computed again


class SourceTokens(NamedTuple):
    """Each is [source tokens]."""

    row: Tensor
    positions: Tensor
    real: Tensor  # the others only fill the tensor up


@dataclass
class Scores:
    log_probs: Tensor  # [rows]: log P(target | source)
    uniform: Tensor  # [rows]: the mean log-probability over the vocabulary, summed over tokens, for label smoothing
    lengths: Tensor  # [rows]: target tokens
    states: Tensor  # [source tokens, width]: the encoder's output
    source: SourceTokens


def _distribution(hidden: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Logits and probabilities."""
    logits = product(hidden, weight, bias)
    return logits, softmax(logits)


class _OutputLayer(torch.autograd.Function):
    """log softmax(h W' + b)[target] and the log-normaliser, with a bounded number of logits in memory."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        ctx.size = max(32, CHUNK["cpu" if hidden.is_cpu else "other"] // len(weight) // 32 * 32)
        ctx.kept, picked, normalisers = [], [], []
        for part, target in zip(hidden.split(ctx.size), targets[:, None].split(ctx.size), strict=True):
            logits, probabilities = _distribution(part, weight, bias)
            picked.append(probabilities.gather(1, target).float().clamp_(min=1e-37).log_())
            normalisers.append(logits.gather(1, target) - picked[-1])
            ctx.kept.append(probabilities if len(ctx.kept) < KEPT_CHUNKS else None)
        ctx.save_for_backward(hidden, weight, bias, targets)
        return torch.cat(picked)[:, 0], torch.cat(normalisers)[:, 0]

    @staticmethod
    def backward(ctx: Any, d_picked: Tensor, d_normaliser: Tensor) -> tuple[Tensor, Tensor, None, None]:
        hidden, weight, bias, targets = ctx.saved_tensors
        d_hidden, d_weight = [], torch.zeros_like(weight)
        on_all, on_target = (d_normaliser - d_picked).to(hidden.dtype), d_picked.to(hidden.dtype)
        for start in range(0, len(hidden), ctx.size):
            part, probabilities = slice(start, start + ctx.size), ctx.kept.pop(0)
            if probabilities is None:
                _, probabilities = _distribution(hidden[part], weight, bias)
            d_logits = probabilities.mul_(on_all[part, None]).to(hidden.dtype)
            d_logits[torch.arange(len(d_logits), device=hidden.device), targets[part]] += on_target[part]
            d_hidden.append(product(d_logits, weight.T))
            d_weight += weight_gradient(d_logits, hidden[part])
        return torch.cat(d_hidden), d_weight, None, None


def score(weights: Weights, rows: Sequence[Row], dropout: Dropout = NO_DROPOUT) -> Scores:
    """Score all rows in one forward pass."""
    source, target = (Packed([row[side] for row in rows], weights.heads, weights.device, 4, 8) for side in (0, 1))
    states = encode(weights, source, dropout)
    hidden = decode(weights, states, source, target, dropout)
    # <pad> is the last row. Its bias keeps its probability at zero, and so its gradient.
    weight, bias = weights.target.to(weights.dtype), weights.output_bias.to(weights.dtype)
    picked, normaliser = _OutputLayer.apply(hidden, weight, bias, weights.rows(target.tokens))
    mean_logit = _mean_logit(weights, hidden)
    per_token = torch.stack([picked, mean_logit - normaliser], 1) * target.real[:, None]
    log_probs, uniform = per_token.new_zeros(len(rows), 2).index_add(0, target.row, per_token).unbind(1)
    return Scores(log_probs, uniform, target.lengths, states, SourceTokens(source.row, source.positions, source.real))


def _mean_logit(weights: Weights, hidden: Tensor) -> Tensor:
    """[tokens]: the mean logit of every token but <pad>, without the logits."""
    possible = (weights.output_bias > NEVER / 2).float()
    share = possible / possible.sum()
    return hidden.float() @ (share @ weights.target) + share @ weights.output_bias.float()
