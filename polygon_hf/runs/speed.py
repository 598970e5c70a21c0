"""Measures how fast this machine, as busy as it is now, trains a model of some shape."""

import time
from functools import cache
from statistics import fmean
from typing import NamedTuple

import torch

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.model.marian import build_model, view_weights
from polygon_hf.model.scoring import score
from polygon_hf.model.threads import side_by_side
from polygon_hf.settings import ModelOptions
from polygon_hf.text.splitting import UNSPACED_RUN
from polygon_hf.text.words import split_words

SECONDS = 0.4  # of timed steps
SCORED_TOKENS = 3300  # a usual shortlist
# A whole run, in forward and backward passes: of its own model for generating, updating and checking too, and of
# the smallest for the work that no shape changes, such as the lexicon's and the embeddings'.
OWN_PASSES, SMALLEST_PASSES = 2.0, 1.4
TOKENS_PER_CHARACTER = 0.6  # of a script without spaces
SAMPLE = 300  # sentences of each language


class Shape(NamedTuple):
    d_model: int
    encoder_layers: int
    decoder_layers: int
    ffn_dim: int


SMALLEST = Shape(192, 1, 2, 256)


def sentence_length(materials: Materials) -> int:
    """About the mean, in tokens, before there is a tokenizer."""

    def tokens(sentence: str) -> float:
        unspaced = sum(map(len, UNSPACED_RUN.findall(sentence)))
        return len(split_words(sentence)) - (1 - TOKENS_PER_CHARACTER) * unspaced + 3

    return round(fmean(tokens(s) for code in materials.languages for s in materials.sample(code, SAMPLE)))


def sentences_a_minute(shape: Shape, batch: int, length: int, device: torch.device, dtype: torch.dtype) -> float:
    """For one process."""
    own, smallest = (_seconds_a_sentence(one, batch, length, device, dtype) for one in (shape, SMALLEST))
    return 60 / (OWN_PASSES * own + SMALLEST_PASSES * smallest)


@cache
def _seconds_a_sentence(shape: Shape, batch: int, length: int, device: torch.device, dtype: torch.dtype) -> float:
    """Of a forward and backward pass of a random model. On a CPU a batch is scored in halves, as in training."""
    options = ModelOptions(**shape._asdict(), dropout=0.0, max_length=length)
    model, parts = build_model(options, SCORED_TOKENS, []).to(device), 2 if device.type == "cpu" else 1
    rows = [([1] * length, [1] * length)] * -(-batch // parts)

    def pass_over(_: int) -> float:
        with torch.enable_grad():
            loss = score(view_weights(model, dtype), rows).log_probs.sum()
        gradients = torch.autograd.grad(loss, [p for p in model.parameters() if p.requires_grad])
        return float(gradients[0][0, 0])  # waits for a GPU

    side_by_side(pass_over, range(parts))  # makes the kernels
    began, steps = time.perf_counter(), 0
    while (seconds := time.perf_counter() - began) < SECONDS:
        side_by_side(pass_over, range(parts))
        steps += 1
    return seconds / (max(steps, 1) * parts * len(rows))
