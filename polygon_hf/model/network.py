"""Marian's forward pass over packed tokens, shared by training and decoding."""

from collections.abc import Callable
from functools import cache, partial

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


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """Drawing a mask on a CPU costs more than the layer it covers, so cut one at random from a pool."""
    if not like.is_cpu:
        return F.dropout(torch.ones_like(like), rate)
    pool = _mask_pool(rate, like.dtype, _POOL * (2 + like.numel() // _POOL))
    start = int(torch.randint(_POOL, ()))
    return pool[start : start + like.numel()].view_as(like)


def residual(rate: float) -> Residual:
    """(x, y) -> x + dropout(y)."""
    return (lambda x, y: torch.addcmul(x, y, dropout_mask(y, rate))) if rate else torch.add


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


def _embed(weights: Weights, table: Tensor, tokens: Tensor, positions: Tensor, dropout: float) -> Tensor:
    x = weights.embed(table, tokens, positions)
    return x * dropout_mask(x, dropout) if dropout else x


def encode(weights: Weights, source: Packed, dropout: float = 0.0) -> Tensor:
    """The encoder's states, [source tokens, width]."""
    x = _embed(weights, weights.source, source.tokens, source.positions, dropout)
    own = partial(_self_attention, source, source.key_mask())
    for block in weights.encoder:
        x = run_block(block, x, own, add=residual(dropout))
    return x


def decode(weights: Weights, states: Tensor, source: Packed, target: Packed, dropout: float = 0.0) -> Tensor:
    """The teacher-forced states that predict each target token, [target tokens, width]."""
    previous = target.tokens.roll(1).masked_fill_(target.positions == 0, weights.pad)
    x = _embed(weights, weights.target, previous, target.positions, dropout)
    causal = torch.full((1, target.width, target.width), MASKED, device=x.device).triu_(1)
    own, mask = partial(_self_attention, target, causal), source.key_mask()
    for block in weights.decoder:
        cross = partial(_cross_attention, target, source.spread(block.cross_kv(states), 2), mask)
        x = run_block(block, x, own, cross, residual(dropout))
    return x
