"""The output layer while decoding, and a quick way to find its largest values."""

import torch
import torch.nn.functional as F
from torch import Tensor

from polygon_hf.model.packing import round_up
from polygon_hf.model.weights import NEVER, Weights, linear

BLOCK = 32


class Output:
    """Logits of the tokens in `columns`, padded with impossible ones to whole blocks. </s> is token 0."""

    def __init__(self, weights: Weights, columns: Tensor | None = None) -> None:
        weight, bias = weights.output, weights.output_bias
        if columns is None:
            columns = torch.arange(len(weight), device=weights.device)
        extra = round_up(len(columns), 2 * BLOCK) - len(columns)
        self.tokens = F.pad(columns, (0, extra), value=weights.pad)
        self.logits = linear(weight[self.tokens], F.pad(bias[columns], (0, extra), value=NEVER))


def top(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k)` for [rows, whole blocks]. Block maxima vectorise, and the top k lie in the top k blocks."""
    if not values.is_cpu or values.shape[1] <= k * BLOCK:
        return values.topk(k)
    rows, count = len(values), values.shape[1] // BLOCK
    best = values.view(rows, count, BLOCK).amax(2).topk(k).indices
    first = torch.arange(0, rows * count, count)[:, None]
    found, place = values.view(-1, BLOCK).index_select(0, (best + first).view(-1)).view(rows, -1).topk(k)
    return found, best.gather(1, place // BLOCK) * BLOCK + place % BLOCK
