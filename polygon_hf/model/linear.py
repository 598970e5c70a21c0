"""The back ends of a linear layer, x -> x W' + b. Each takes the weight and the bias, and gives the layer."""

import platform
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Layer = Callable[[Tensor], Tensor]
USUAL_ROWS = 256  # oneDNN lays a weight out for about so many
LARGEST_INPUT = 127
LARGEST_WEIGHT = 63  # a processor without VNNI adds two products in 16 bits, which 127 could overflow
INPUT_ZERO = 128  # inputs are unsigned


def product(rows: Tensor, columns: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ columns.T + bias, with no gradient. For float32, torch would use MKL, which is slow on AMD processors."""
    if rows.dtype == torch.float32 and can_pack(rows.device, rows.dtype):
        return torch.ops.mkldnn._linear_pointwise.default(rows, columns, bias, "none", [], "")
    result = rows @ columns.T  # on a CPU, F.linear would first broadcast the bias, slowly
    return result if bias is None else result.add_(bias)


def weight_gradient(d_output: Tensor, x: Tensor) -> Tensor:
    """d_output.T @ x. oneDNN wants a copy of its first factor, so that is the narrower one."""
    if x.dtype == torch.float32 and x.shape[1] < d_output.shape[1]:
        return product(x.T, d_output.T).T
    return product(d_output.T, x.T)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return product(d_output, weight.T), weight_gradient(d_output, x).contiguous(), d_output.sum(0)


def plain(weight: Tensor, bias: Tensor, relu: bool = False) -> Layer:
    """For any device, and the only one with gradients."""
    multiply = _Linear.apply if weight.is_cpu else F.linear
    return lambda x: multiply(x, weight, bias).relu_() if relu else multiply(x, weight, bias)


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def packed(weight: Tensor, bias: Tensor, relu: bool = False) -> Layer:
    """For a CPU: the weight is laid out once, as oneDNN wants it."""
    laid_out = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), USUAL_ROWS)
    multiply, activation = torch.ops.mkldnn._linear_pointwise.default, "relu" if relu else "none"
    bias = bias.detach()

    def apply(x: Tensor) -> Tensor:
        return multiply(x, laid_out, bias, activation, [], "")

    # oneDNN sums one long row in another order than several, which would make results depend on the batch.
    return apply if weight.shape[1] <= 768 else lambda x: apply(x) if len(x) > 1 else apply(x.repeat(2, 1))[:1]


def has_int8(device: torch.device) -> bool:
    return can_pack(device, torch.float32) and platform.machine() in ("x86_64", "AMD64")


def int8(weight: Tensor, bias: Tensor, relu: bool = False) -> Layer:
    """For an x86 CPU. Each row of the weight and of the input has a scale, so no sentence affects another."""
    multiply, bias = _integer_product(weight, None, torch.float32), bias.float()

    def apply(x: Tensor) -> Tensor:
        exact = x.float()
        scales = exact.abs().amax(1, keepdim=True).div_(LARGEST_INPUT).clamp_(min=1e-12)
        y = multiply(exact / scales)
        torch.addcmul(bias, y, scales, out=y)
        return (y.relu_() if relu else y).to(x.dtype)

    return apply


def bounded_int8(weight: Tensor, bias: Tensor, bounds: Tensor, dtype: torch.dtype) -> Layer:
    """For inputs that lie within `bounds` [width], as a norm's do. It spares a pass over a wide output."""
    scales = bounds.clamp(min=1e-12) / (LARGEST_INPUT - 1)  # with room for the rounding of bfloat16
    multiply = _integer_product(weight * scales, bias.float(), dtype)
    return lambda x: multiply(x / scales)


def _integer_product(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Layer:
    """The layer rounds its input, which must be float32 within LARGEST_INPUT, and overwrites it."""
    weight = weight.detach().float()
    scales = weight.abs().amax(1).div_(LARGEST_WEIGHT).clamp_(min=1e-12)
    integers = (weight / scales[:, None]).round_().to(torch.int8)
    laid_out = torch.ops.onednn.qlinear_prepack(integers, [USUAL_ROWS, weight.shape[1]])
    multiply, zeros = torch.ops.onednn.qlinear_pointwise.default, torch.zeros(len(weight), dtype=torch.long)

    def apply(x: Tensor) -> Tensor:
        unsigned = x.add_(INPUT_ZERO + 0.5).to(torch.uint8)
        return multiply(unsigned, 1.0, INPUT_ZERO, laid_out, scales, zeros, bias, 1.0, 0, dtype, "none", [], "")

    return apply
