"""Stock Marian weights, arranged for speed: fused projections in the working precision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polygon_hf.errors import PolygonError
from polygon_hf.model import linear
from polygon_hf.model.linear import Layer

# Weights of a layer, by the precision that it would otherwise have. With fewer, rounding takes longer than int8 saves.
FEWEST_FOR_INT8 = {torch.float32: 1 << 15, torch.bfloat16: 1 << 17}
NEVER = -1e4  # an output bias that rules a token out, and is finite in fp16


class Shortlist(NamedTuple):
    """The only tokens that a step reads or scores, in rising order and ending with <pad>."""

    numbers: np.ndarray  # on the host
    tokens: Tensor  # the same, on the device
    table: Tensor  # [tokens, width]
    bias: Tensor  # [tokens]


@dataclass
class EncoderBlock:
    qkv: Layer
    out: Layer
    norm: Layer
    expand: Layer  # with its activation
    contract: Layer
    final_norm: Layer


@dataclass
class DecoderBlock(EncoderBlock):
    cross_query: Layer
    cross_kv: Layer
    cross_out: Layer
    cross_norm: Layer


@cache
def sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    """Marian's position table: sines in the first half, cosines in the second."""
    angles = torch.arange(length).double()[:, None] / 10000 ** (torch.arange(0, width, 2).double() / width)
    return torch.cat([angles.sin(), angles.cos()], 1).float().to(device)


class Weights:
    """A view of a Marian state dict. Gradients flow back to it unless they are switched off.

    `int8` rounds the larger layers. `approximate`, which it implies, lets a search estimate the softmax.
    """

    def __init__(
        self,
        state: Mapping[str, Tensor],
        config: Mapping[str, Any],
        dtype: torch.dtype,
        shortlist: Shortlist | None = None,
        *,
        int8: bool = False,
        approximate: bool = False,
    ) -> None:
        if config["activation_function"] != "relu":
            raise PolygonError(f"Only relu models are supported, and this one uses {config['activation_function']}.")
        self._state, self.dtype, self._shortlist = state, dtype, shortlist
        self.int8, self.approximate = int8, int8 or approximate
        self.width: int = config["d_model"]
        self.heads: int = config["decoder_attention_heads"]
        self.pad: int = config["pad_token_id"]
        self.max_length: int = config["max_position_embeddings"]
        self.scale = math.sqrt(self.width) if config["scale_embedding"] else 1.0
        if shortlist:
            self.source = self.target = shortlist.table
        elif config["share_encoder_decoder_embeddings"]:
            self.source = self.target = state["model.shared.weight"]
        else:
            self.source = state["model.encoder.embed_tokens.weight"]
            self.target = state["model.decoder.embed_tokens.weight"]
        self.device = self.target.device
        self.tensors = [self.source, self.target]  # with all else that decoding reads, in a fixed order
        self._packs = not torch.is_grad_enabled() and linear.can_pack(self.device, dtype)
        self._last_norm = f"model.decoder.layers.{config['decoder_layers'] - 1}.final_layer_norm"
        self.output_bias = shortlist.bias if shortlist else state["final_logits_bias"][0]
        self.positions = sinusoids(self.max_length, self.width, self.device)
        self.encoder = [
            EncoderBlock(*self._block(f"model.encoder.layers.{i}")) for i in range(config["encoder_layers"])
        ]
        self.decoder = [self._decoder_block(f"model.decoder.layers.{i}") for i in range(config["decoder_layers"])]

    def rows(self, tokens: Tensor) -> Tensor:
        """Where the tables hold these tokens."""
        return torch.searchsorted(self._shortlist.tokens, tokens) if self._shortlist else tokens

    def embed(self, table: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
        """<pad> starts the decoder. Its row gets no gradient and stays zero, as CTranslate2 assumes."""
        vectors = F.embedding(self.rows(tokens), table, padding_idx=len(table) - 1)
        return torch.add(self.positions.index_select(0, positions), vectors, alpha=self.scale).to(self.dtype)

    def output_layer(self, weight: Tensor, bias: Tensor) -> Layer:
        """For the decoder's states, with some or all rows of the target's table."""
        if not self._rounds(weight):
            return self._layer(weight, bias)
        gain, shift = (self._state[f"{self._last_norm}.{kind}"].float().abs() for kind in ("weight", "bias"))
        return linear.bounded_int8(weight, bias, gain * math.sqrt(self.width) + shift, self.dtype)

    def _rounds(self, weight: Tensor) -> bool:
        return self.int8 and weight.numel() >= FEWEST_FOR_INT8[self.dtype]

    def _layer(self, weight: Tensor, bias: Tensor, relu: bool = False) -> Layer:
        if self._rounds(weight):
            return linear.int8(weight, bias, relu)
        weight, bias = weight.to(self.dtype), bias.to(self.dtype)
        if self._packs:
            return linear.packed(weight, bias, relu)
        self.tensors += [weight, bias]
        return linear.plain(weight, bias, relu)

    def _fused(self, names: tuple[str, ...], kind: str) -> Tensor:
        parts = [self._state[f"{name}.{kind}"].to(self.dtype) for name in names]
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def _linear(self, *names: str, relu: bool = False) -> Layer:
        return self._layer(self._fused(names, "weight"), self._fused(names, "bias"), relu)

    def _norm(self, name: str) -> Layer:
        # CPU kernels take float32 gains with any input, and then sum their gradients in float32.
        dtype = torch.float32 if self.device.type == "cpu" else self.dtype
        weight, bias = (self._state[f"{name}.{kind}"].to(dtype) for kind in ("weight", "bias"))
        shape = (self.width,)
        self.tensors += [weight, bias]
        return lambda x: torch.layer_norm(x, shape, weight, bias)

    def _block(self, name: str) -> tuple[Layer, Layer, Layer, Layer, Layer, Layer]:
        return (
            self._linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv")),
            self._linear(f"{name}.self_attn.out_proj"),
            self._norm(f"{name}.self_attn_layer_norm"),
            self._linear(f"{name}.fc1", relu=True),
            self._linear(f"{name}.fc2"),
            self._norm(f"{name}.final_layer_norm"),
        )

    def _decoder_block(self, name: str) -> DecoderBlock:
        return DecoderBlock(
            *self._block(name),
            self._linear(f"{name}.encoder_attn.q_proj"),
            self._linear(f"{name}.encoder_attn.k_proj", f"{name}.encoder_attn.v_proj"),
            self._linear(f"{name}.encoder_attn.out_proj"),
            self._norm(f"{name}.encoder_attn_layer_norm"),
        )
