"""Eq. 1 with the lexicon as the backward model: E[-log P(y | M(word by word(y)))]."""

from collections import defaultdict

import numpy as np

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.objectives.base import Block, Objective, Plan
from polygon_hf.training.sampler import Draw


class WarmStart(Objective):
    name = "warm_start"
    label = "Warm-start loss"

    def __init__(self, options: ObjectiveOptions, word_by_word: WordByWord) -> None:
        super().__init__(options)
        self.word_by_word = word_by_word

    def plan(self, block: Block) -> Plan:
        yield []
        by_language: dict[str, list[Draw]] = defaultdict(list)
        for draw in block.warm:
            by_language[draw.other].append(draw)
        random, examples = np.random.default_rng(block.random.getrandbits(64)), []
        for language, draws in by_language.items():
            words = self.word_by_word.words([d.text for d in draws], [d.language for d in draws], language, random)
            examples += block.examples(block.noised(words, self.noise), draws)
        return len(block.warm) / block.size, examples
