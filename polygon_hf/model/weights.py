"""Stock Marian weights, arranged for speed: fused projections in the working precision."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polygon_hf.errors import PolygonError

Layer = Callable[[Tensor], Tensor]
NEVER = -1e4  # an output bias that rules a token out, and is finite in fp16


class Shortlist(NamedTuple):
    """The only tokens that a step reads or scores, in rising order and ending with <pad>."""

    tokens: Tensor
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


def linear(weight: Tensor, bias: Tensor, relu: bool = False) -> Layer:
    """x -> x W' + b. For CPU inference the weight is laid out once, as oneDNN wants it."""
    if not torch.is_grad_enabled() and weight.is_cpu and _onednn_supports(weight.dtype):
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 256)
        multiply, activation = torch.ops.mkldnn._linear_pointwise.default, "relu" if relu else "none"
        bias = bias.detach()

        def apply(x: Tensor) -> Tensor:
            return multiply(x, packed, bias, activation, [], "")

        # oneDNN sums one long row in another order than several, which would make results depend on the batch.
        return apply if weight.shape[1] <= 768 else lambda x: apply(x) if len(x) > 1 else apply(x.repeat(2, 1))[:1]
    if weight.is_cpu:  # F.linear would first broadcast the bias, slowly
        return lambda x: (x @ weight.T).add_(bias).relu_() if relu else (x @ weight.T).add_(bias)
    if relu:
        return lambda x: F.linear(x, weight, bias).relu_()
    return lambda x: F.linear(x, weight, bias)


def _onednn_supports(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


@cache
def sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    """Marian's position table: sines in the first half, cosines in the second."""
    angles = torch.arange(length).double()[:, None] / 10000 ** (torch.arange(0, width, 2).double() / width)
    return torch.cat([angles.sin(), angles.cos()], 1).float().to(device)


class Weights:
    """A view of a Marian state dict. Gradients flow back to it unless they are switched off."""

    def __init__(
        self,
        state: Mapping[str, Tensor],
        config: Mapping[str, Any],
        dtype: torch.dtype,
        shortlist: Shortlist | None = None,
    ) -> None:
        if config["activation_function"] != "relu":
            raise PolygonError(f"Only relu models are supported, and this one uses {config['activation_function']}.")
        self._state, self.dtype, self._shortlist = state, dtype, shortlist
        self.width: int = config["d_model"]
        self.heads: int = config["decoder_attention_heads"]
        self.eos: int = config["eos_token_id"]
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
        self.output = self.target.to(dtype)
        self.output_bias = (shortlist.bias if shortlist else state["final_logits_bias"][0]).to(dtype)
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

    def _fused(self, names: tuple[str, ...], kind: str) -> Tensor:
        parts = [self._state[f"{name}.{kind}"].to(self.dtype) for name in names]
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def _linear(self, *names: str, relu: bool = False) -> Layer:
        return linear(self._fused(names, "weight"), self._fused(names, "bias"), relu)

    def _norm(self, name: str) -> Layer:
        # CPU kernels take float32 gains with any input, and then sum their gradients in float32.
        dtype = torch.float32 if self.device.type == "cpu" else self.dtype
        weight, bias = (self._state[f"{name}.{kind}"].to(dtype) for kind in ("weight", "bias"))
        shape = (self.width,)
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
