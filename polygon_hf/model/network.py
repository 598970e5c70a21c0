"""Marian's forward pass over packed tokens, shared by training and decoding."""

from collections.abc import Callable
from functools import cache, partial
from random import Random
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from polygon_hf.model.linear import Layer
from polygon_hf.model.packing import MASKED, Packed
from polygon_hf.model.weights import DecoderBlock, EncoderBlock, Weights

Residual = Callable[[Tensor, Tensor], Tensor]
_POOL = 1 << 22
_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]  # not cuDNN's, which plans anew for each shape


@cache
def _mask_pool(rate: float, dtype: torch.dtype, size: int) -> Tensor:
    return ((torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate) / (1 - rate)).to(dtype)


class Dropout(NamedTuple):
    rate: float
    random: Random

    def __call__(self, x: Tensor) -> Tensor:
        return x * self._mask(x) if self.rate else x

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        """x + dropout(y)"""
        return torch.addcmul(x, y, self._mask(y)) if self.rate else x + y

    def _mask(self, like: Tensor) -> Tensor:
        """Drawing a mask on a CPU costs more than the layer it covers, so cut one at random from a pool."""
        if not like.is_cpu:
            return F.dropout(torch.ones_like(like), self.rate)
        pool = _mask_pool(self.rate, like.dtype, _POOL * (2 + like.numel() // _POOL))
        start = self.random.randrange(_POOL)
        return pool[start : start + like.numel()].view_as(like)


NO_DROPOUT = Dropout(0.0, Random(0))


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """[batch, queries, d], [batch, keys, d] twice and an additive mask give [batch, queries, d]."""
    if not query.is_cpu:
        mask = mask.clamp(min=torch.finfo(query.dtype).min).to(query.dtype)
        with sdpa_kernel(_KERNELS):
            return F.scaled_dot_product_attention(query[:, None], key[:, None], value[:, None], mask[:, None])[:, 0]
    scores = torch.add(mask, torch.bmm(query, key.mT), alpha=query.shape[2] ** -0.5)  # float32
    return torch.bmm(scores.softmax(2).to(value.dtype), value)


def run_block(
    block: EncoderBlock, x: Tensor, own: Layer, cross: Layer | None = None, add: Residual = torch.add
) -> Tensor:
    """One post-norm layer. `own` attends given fused queries, keys and values; `cross` given queries."""
    x = block.norm(add(x, block.out(own(block.qkv(x)))))
    if cross and isinstance(block, DecoderBlock):
        x = block.cross_norm(add(x, block.cross_out(cross(block.cross_query(x)))))
    return block.final_norm(add(x, block.contract(block.expand(x))))


def _self_attention(text: Packed, mask: Tensor, qkv: Tensor) -> Tensor:
    query, key, value = text.spread(qkv, 3)
    return text.gather(attend(query, key, value, mask))


def _cross_attention(text: Packed, memory: tuple[Tensor, ...], mask: Tensor, query: Tensor) -> Tensor:
    return text.gather(attend(text.spread(query, 1)[0], memory[0], memory[1], mask))


def encode(weights: Weights, source: Packed, dropout: Dropout = NO_DROPOUT) -> Tensor:
    """The encoder's states, [source tokens, width]."""
    x = dropout(weights.embed(weights.source, source.tokens, source.positions))
    own = partial(_self_attention, source, source.key_mask())
    for block in weights.encoder:
        x = run_block(block, x, own, add=dropout.add)
    return x


def decode(weights: Weights, states: Tensor, source: Packed, target: Packed, dropout: Dropout = NO_DROPOUT) -> Tensor:
    """The teacher-forced states that predict each target token, [target tokens, width]."""
    previous = target.tokens.roll(1).masked_fill_(target.positions == 0, weights.pad)
    x = dropout(weights.embed(weights.target, previous, target.positions))
    causal = torch.full((1, target.width, target.width), MASKED, device=x.device).triu_(1)
    own, mask = partial(_self_attention, target, causal), source.key_mask()
    for block in weights.decoder:
        cross = partial(_cross_attention, target, source.spread(block.cross_kv(states), 2), mask)
        x = run_block(block, x, own, cross, dropout.add)
    return x
