"""The output layer while decoding, and a quick way to find its largest values."""

import torch
import torch.nn.functional as F
from torch import Tensor

from polygon_hf.model.packing import round_up
from polygon_hf.model.weights import NEVER, Weights, linear

BLOCK = 64


class Output:
    """Logits of the tokens in `columns`, padded with impossible ones to whole blocks. </s> is token 0."""

    def __init__(self, weights: Weights, columns: Tensor | None = None) -> None:
        weight, bias = weights.output, weights.output_bias
        if columns is None:
            columns = torch.arange(len(weight), device=weights.device)
        extra = round_up(len(columns), BLOCK) - len(columns)
        self.tokens = F.pad(columns, (0, extra), value=weights.pad)
        self.logits = linear(weight[self.tokens], F.pad(bias[columns], (0, extra), value=NEVER))


def top(probabilities: Tensor, totals: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The best k of totals + log(probabilities) for each sentence: values, beams and columns, each [sentences, k].

    `probabilities` is [sentences * beams, whole blocks] and `totals` [sentences, beams]. The top k values lie in
    the k blocks with the highest maxima, and maxima are far quicker to find than a top-k.
    """
    (sentences, beams), count = totals.shape, probabilities.shape[1] // BLOCK
    blocks = probabilities.view(sentences, beams * count, BLOCK)
    # Positive floats have the order of their bits, and integer maxima vectorise better.
    bits = blocks.view(torch.int16 if blocks.element_size() == 2 else torch.int32)
    peaks = bits.amax(2).view(blocks.dtype).float()
    if beams > 1:
        peaks = peaks.log_().view(sentences, beams, count).add_(totals[:, :, None]).view(sentences, -1)
    best = peaks.topk(k).indices
    beam = best // count
    values = blocks.gather(1, best[:, :, None].expand(-1, -1, BLOCK)).float().log_()
    found, place = values.add_(totals.gather(1, beam)[:, :, None]).view(sentences, -1).topk(k)
    chosen = best.gather(1, place // BLOCK)
    return found, chosen // count, (chosen % count).mul_(BLOCK).add_(place % BLOCK)
