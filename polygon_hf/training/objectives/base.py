"""What an objective is: it names the translations that it needs and the rows that it scores."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polygon_hf.model.engine import Hypothesis
from polygon_hf.model.scoring import Row, Scores
from polygon_hf.model.search import Strategy
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.text.noise import Noise
from polygon_hf.text.splitting import WordSplitter
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import join_words, split_words
from polygon_hf.training.sampler import Draw, Sampler

GREEDY = Strategy()


class Request(NamedTuple):
    source: list[int]  # starts with the token of the language to translate into
    strategy: Strategy = GREEDY


class Example(NamedTuple):
    """Rows that are scored in the same step, and constants that their loss needs."""

    rows: Sequence[Row]
    constants: Sequence[float] = ()


@dataclass
class Block:
    """What objectives plan from. One block serves several steps."""

    size: int  # sentences
    progress: float
    random: Random
    sampler: Sampler
    codec: Codec
    max_length: int
    score: Callable[[Sequence[Row]], list[float]]  # log P(target | source), without dropout or gradient
    stretch: Mapping[int, float] = field(default_factory=dict)  # by language token: how long its sentences run
    splitters: Mapping[str, WordSplitter] = field(default_factory=dict)  # by language, if its words were learnt
    passes: float = 0.0  # over the text, by all ranks, with this block
    warm: list[Draw] = field(default_factory=list)  # to be back-translated by the lexicon
    online: list[Draw] = field(default_factory=list)  # and by the model. An objective may take some for itself.
    # By direction, where `warm` has fewer sentences than --warm_start says: the share that it has.
    thinned: Mapping[tuple[str, str], float] = field(default_factory=dict)
    teachers: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by weak direction: its route's language
    lenders: Mapping[tuple[str, str], str] = field(default_factory=dict)  # and the relative that lends it text

    def draw(self, share: float) -> list[Draw]:
        return self.sampler.draw(round(share * self.size), self.random)

    def take(self, pivots: Mapping[tuple[str, str], str], shares: Mapping[tuple[str, str], float]) -> list[Draw]:
        """Take each direction's share of the sentences to back-translate, each with its pivot as the third language."""
        taken = []
        for draws in (self.warm, self.online):
            left = []
            for draw in draws:
                direction = draw.language, draw.other
                if shares.get(direction) and self.random.random() < shares[direction]:
                    taken.append(draw._replace(third=pivots[direction]))
                else:
                    left.append(draw)
            draws[:] = left
        return taken

    def source(self, ids: list[int], target_language: str | None) -> list[int]:
        assert target_language
        return [self.codec.languages[target_language], *ids]

    def limit(self, source: list[int]) -> int:
        """Most tokens in a translation of `source`."""
        return min(self.max_length - 1, int(1.3 * self.stretch.get(source[0], 1) * len(source)) + 5)

    def encode(self, draws: Sequence[Draw]) -> list[tuple[Draw, list[int]]]:
        """The draws that are short enough, with their tokens."""
        encoded = zip(draws, self.codec.encode([draw.text for draw in draws]), strict=True)
        return [(draw, ids) for draw, ids in encoded if len(ids) < self.max_length]

    def examples(self, sources: Sequence[str], draws: Sequence[Draw]) -> list[Example]:
        """Learn to turn each source into its real sentence."""
        rows = zip(self.codec.encode(sources), self.codec.encode([draw.text for draw in draws]), draws, strict=True)
        return [
            Example([(self.source(source, draw.language), target)])
            for source, target, draw in rows
            if max(len(source), len(target)) < self.max_length
        ]

    def words(self, sentence: str, language: str) -> list[str]:
        return self.splitters.get(language, split_words)(sentence)

    def noised(self, sentences: Sequence[list[str]], noise: Noise) -> list[str]:
        return [join_words(noise(words, self.random)) for words in sentences]


# A plan yields requests and is sent their hypotheses. It returns its weight and its examples.
Plan = Generator[list[Request], list[list[Hypothesis]], tuple[float, list[Example]]]


class Objective(nn.Module):
    name: str  # of its loss in the logs
    label = ""  # and in the report

    def __init__(self, options: ObjectiveOptions) -> None:
        super().__init__()
        self.options = options
        self.noise = Noise(options.word_drop, options.word_blank, options.word_shuffle, options.word_swap)

    def labels(self) -> dict[str, str]:
        """The logged values that the progress bar and the report show, with their titles."""
        return {self.name: self.label or self.name}

    def plan(self, block: Block) -> Plan:
        raise NotImplementedError

    def cross_entropy(self, scores: Scores, rows: slice) -> Tensor:
        """[rows]: -log P(target | source), with label smoothing."""
        return -torch.lerp(scores.log_probs[rows], scores.uniform[rows], self.options.label_smoothing_factor)

    def loss(self, scores: Scores, rows: slice, constants: Tensor) -> dict[str, Tensor]:
        """The loss under this objective's name, and anything else to log. `constants` is [examples, constants]."""
        return {self.name: self.cross_entropy(scores, rows).sum() / scores.lengths[rows].sum()}
