"""Greedy search, sampling and beam search. No step reads a value back from the device."""

from dataclasses import dataclass

import torch
from torch import Tensor

from polygon_hf.model.decoder import Decoder
from polygon_hf.model.output import Output
from polygon_hf.text.tokenizer import EOS_ID

NONE = -torch.inf  # the score of a hypothesis that does not exist
FREE_LENGTH = 0.1  # far ahead is out of reach of a beam that grew by this share at no cost


@dataclass(frozen=True)
class Strategy:
    beams: int = 1  # hypotheses for each sentence: the beam's width, or independent samples
    temperature: float = 0.0  # 0 searches; above 0 samples
    length_penalty: float = 1.0
    best_only: bool = False  # end once the best hypothesis is far ahead. The others may then be missing.


class Search:
    """State of a batch. `tokens` [sentences, beams, steps] and `scores` [sentences, beams] hold the result.

    A hypothesis ends with </s>, which is forced, at no cost, as token number `limits`.
    """

    per_sentence: tuple[str, ...] = ("limits", "bias", "last", "tokens", "scores", "done")

    def __init__(self, decoder: Decoder, output: Output, strategy: Strategy, limits: Tensor, bias: Tensor | None):
        self.decoder, self.output, self.strategy = decoder, output, strategy
        self.limits, self.bias = limits[:, None], bias
        shape = (len(limits), strategy.beams)
        self.last = limits.new_full(shape, decoder.weights.pad)
        self.tokens = limits.new_full((*shape, decoder.ancestry.shape[2] // strategy.beams), EOS_ID)
        self.scores = torch.zeros(shape, device=limits.device)
        self.done = torch.zeros(shape, dtype=torch.bool, device=limits.device)

    def state(self) -> list[Tensor]:
        """All that a step reads or writes, but for the weights."""
        own = (getattr(self, name) for name in self.per_sentence)
        return [*self.decoder.state(), *(tensor for tensor in own if tensor is not None)]

    def logits(self) -> Tensor:
        """[sentences * beams, columns]"""
        logits = self.output.logits(self.decoder.step(self.last))
        if self.bias is not None:
            logits.view(len(self.bias), self.strategy.beams, -1).add_(self.bias[:, None])
        return logits

    def step(self, first: bool) -> None:
        raise NotImplementedError

    def keep(self, sentences: Tensor) -> None:
        self.decoder.keep(sentences)
        for name in self.per_sentence:
            if (value := getattr(self, name)) is not None:
                setattr(self, name, value.index_select(0, sentences))


class TokenByToken(Search):
    """Greedy search and sampling. The score is the log-probability under the distribution that was used."""

    def step(self, first: bool) -> None:
        position = self.decoder.position.clone()
        logits = self.logits()
        column, log_prob = self._sample(logits) if self.strategy.temperature else self._best(logits, first)
        ended = self.done | (self.decoder.position >= self.limits)
        self.last.copy_(self.output.tokens[column].view_as(ended).masked_fill_(ended, EOS_ID))
        self.scores += log_prob.view_as(ended).masked_fill(ended, 0)
        self.tokens.index_copy_(2, position, self.last[:, :, None])
        torch.eq(self.last, EOS_ID, out=self.done)

    def _best(self, logits: Tensor, first: bool) -> tuple[Tensor, Tensor]:
        log_prob, _, column, ending = self.output.best(logits, torch.zeros_like(self.scores), 1)
        if first:
            return column, log_prob
        return column.masked_fill_(ending >= log_prob, EOS_ID), torch.maximum(log_prob, ending)

    def _sample(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """bfloat16 will do for a search, but not for the proposal of Eq. 7."""
        probabilities = logits.float().div_(self.strategy.temperature).softmax(1)
        cumulative = probabilities.cumsum(1)
        # The first column that reaches a point in (0, total] has a probability above zero.
        column = torch.searchsorted(cumulative, (1 - torch.rand_like(cumulative[:, :1])) * cumulative[:, -1:])
        return column, probabilities.gather(1, column).log()


class Beam(Search):
    """Beam search as stock `generate` does it. The score is log-probability / length ** length_penalty."""

    per_sentence = (*Search.per_sentence, "running", "running_scores")

    def __init__(self, decoder: Decoder, output: Output, strategy: Strategy, limits: Tensor, bias: Tensor | None):
        super().__init__(decoder, output, strategy, limits, bias)
        self.scores.fill_(NONE)
        self.running, self.running_scores = self.tokens.clone(), self.scores.clone()
        self.running_scores[:, 0] = 0
        self.done = self.done[:, :1].clone()

    def step(self, first: bool) -> None:
        beams, position = self.strategy.beams, self.decoder.position.clone()
        best, parents, columns, ending = self.output.best(self.logits(), self.running_scores, beams)
        if first:
            ending.fill_(NONE)

        # A hypothesis may end if its </s> is among the sentence's best `beams` candidates.
        at_limit = self.decoder.position >= self.limits
        threshold = torch.cat([best, ending], 1).topk(beams).values[:, -1:]
        ending = torch.where(at_limit, self.running_scores, ending.masked_fill_(ending < threshold, NONE))
        divisor = self.decoder.position**self.strategy.length_penalty
        ended = torch.cat([self.scores, ending.div_(divisor).masked_fill_(self.done, NONE)], 1)
        # Stable, or equal scores would change places while a finished sentence waits for its batch.
        scores, order = (ranked[:, :beams] for ranked in ended.sort(dim=1, descending=True, stable=True))
        self.scores.copy_(scores)
        torch.gather(torch.cat([self.tokens, self.running], 1), 1, self._rows(order), out=self.tokens)

        torch.take(self.output.tokens, columns, out=self.last)
        self.running.copy_(self.running.gather(1, self._rows(parents))).index_copy_(2, position, self.last[:, :, None])
        self.running_scores.copy_(best)
        self.decoder.follow(parents)
        self.done |= at_limit | (best[:, :1] / divisor <= scores[:, -1:])
        if self.strategy.best_only:
            longer = (self.decoder.position * (1 + FREE_LENGTH)) ** self.strategy.length_penalty
            self.done |= best[:, :1] / longer <= scores[:, :1]

    def _rows(self, index: Tensor) -> Tensor:
        return index[:, :, None].expand_as(self.tokens)
