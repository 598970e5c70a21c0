"""The output layer while decoding, and quick ways to find its best tokens."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polygon_hf.model.packing import FINE, bucket, round_up
from polygon_hf.model.weights import NEVER, Weights
from polygon_hf.text.tokenizer import EOS_ID

BLOCK = 64
CLASSES = 128
FEWEST_TO_SCREEN = 16 * CLASSES  # tokens. With fewer, the exact search is as quick.


class Best(NamedTuple):
    """The k best ways for each sentence to go on, each [sentences, k], and the way to end."""

    scores: Tensor
    beams: Tensor
    columns: Tensor
    ending: Tensor  # [sentences, beams]: the score with </s>, which is none of the k


class Output:
    """Logits of the tokens in `columns`, padded with impossible ones to whole blocks. </s> is column 0."""

    def __init__(self, weights: Weights, columns: Tensor | None = None) -> None:
        weight, bias = weights.target, weights.output_bias.float()
        size = len(weight) if columns is None else bucket(len(columns), FINE)  # so that matrix kernels are reused
        if columns is None:
            columns = torch.arange(size, device=weights.device)
        extra = round_up(size, CLASSES) - len(columns)
        self.tokens = F.pad(columns, (0, extra), value=weights.pad)
        weight, bias = weight.index_select(0, self.tokens), F.pad(bias[columns], (0, extra), value=NEVER)
        self.screens = weights.approximate and len(columns) >= FEWEST_TO_SCREEN
        if self.screens:  # logits round 0, so that all that matter are positive
            weight -= weight.mean(0)
            bias -= bias.median()
        self.logits = weights.output_layer(weight, bias)

    def best(self, logits: Tensor, totals: Tensor, k: int) -> Best:
        """`logits` is [sentences * beams, columns], and `totals` [sentences, beams] has the scores so far."""
        if self.screens:
            return screened_top(logits, totals, k)
        probabilities = softmax(logits)
        ending = probabilities[:, EOS_ID].float().log().view_as(totals) + totals
        probabilities[:, EOS_ID] = 0
        return Best(*top(probabilities, totals, k), ending)


def softmax(logits: Tensor) -> Tensor:
    """bfloat16 has the range for small probabilities, and float16 has not."""
    return logits.softmax(1, torch.float32 if logits.dtype == torch.float16 else None)


def _positive_maxima(values: Tensor, dimension: int) -> Tensor:
    """Positive floats have the order of their bits, and integer maxima vectorise better."""
    bits = values.view(torch.int16 if values.element_size() == 2 else torch.int32)
    return bits.amax(dimension).view(values.dtype).float()


def top(probabilities: Tensor, totals: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The best k of totals + log(probabilities) for each sentence: values, beams and columns, each [sentences, k].

    The top k values lie in the k blocks with the highest maxima, and maxima are far quicker to find than a top-k.
    """
    (sentences, beams), count = totals.shape, probabilities.shape[1] // BLOCK
    blocks = probabilities.view(sentences, beams * count, BLOCK)
    peaks = _positive_maxima(blocks, 2)
    if beams > 1:
        peaks = peaks.log_().view(sentences, beams, count).add_(totals[:, :, None]).view(sentences, -1)
    best = peaks.topk(k).indices
    beam = best // count
    values = blocks.gather(1, best[:, :, None].expand(-1, -1, BLOCK)).float().log_()
    found, place = values.add_(totals.gather(1, beam)[:, :, None]).view(sentences, -1).topk(k)
    chosen = best.gather(1, place // BLOCK)
    return found, chosen // count, (chosen % count).mul_(BLOCK).add_(place % BLOCK)


def screened_top(logits: Tensor, totals: Tensor, k: int) -> Best:
    """As `top`, with no softmax: its denominator counts only </s> and the best token of each class.

    A token's class is its column modulo CLASSES, so the few likely tokens of a step seldom share one.
    """
    sentences, beams = totals.shape
    end = logits[:, EOS_ID].to(torch.float32, copy=True).view_as(totals)
    logits[:, EOS_ID] = NEVER
    by_class = logits.view(sentences, beams, -1, CLASSES)
    peaks, members = _positive_maxima(by_class, 2), by_class.shape[2]
    offsets = totals - torch.logaddexp(peaks.logsumexp(2), end)
    best = peaks.add_(offsets[:, :, None]).view(sentences, -1).topk(k).indices
    beam, sentence = best // CLASSES, torch.arange(sentences, device=logits.device)[:, None]
    values = by_class[sentence, beam, :, best % CLASSES] + offsets.gather(1, beam)[:, :, None]
    found, place = values.view(sentences, -1).topk(k)
    chosen = best.gather(1, place // members)
    return Best(found, chosen // CLASSES, place % members * CLASSES + chosen % CLASSES, end + offsets)
