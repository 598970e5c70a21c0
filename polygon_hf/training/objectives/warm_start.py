"""Eq. 1 with the lexicon as the backward model: E[-log P(y | M(word by word(y)))]."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.text.noise import Noise
from polygon_hf.text.words import join_words
from polygon_hf.training.objectives.base import Block, Objective, Plan
from polygon_hf.training.sampler import Draw
from polygon_hf.training.variety import Inventor, RareWords, fragment, title_case

HEADLINES = 0.25  # sources in Title Case, for each fragment
FURTHEST_MOVE = 30  # words


class WarmStart(Objective):
    """The lexicon copies what it does not know and adds no word, so this is also where the model learns both."""

    name = "warm_start"
    label = "Warm-start loss"

    def __init__(self, options: ObjectiveOptions, word_by_word: WordByWord) -> None:
        super().__init__(options)
        self.word_by_word = word_by_word
        self.inventors = {code: Inventor(words.forms) for code, words in word_by_word.lexicon.words.items()}
        relatives = {code for code, _ in word_by_word.lexicon.respelling}
        self.rare = {code: RareWords(word_by_word.lexicon.words[code]) for code in relatives}

    def plan(self, block: Block) -> Plan:
        yield []
        random, headlines = block.random, HEADLINES * self.options.fragment_rate
        by_direction: dict[tuple[str, str], list[Draw]] = defaultdict(list)
        for draw in block.warm:
            by_direction[draw.language, draw.other].append(self._vary(draw, block))
        paths, examples = np.random.default_rng(random.getrandbits(64)), []
        for direction, draws in by_direction.items():
            sources = self.word_by_word.words([draw.text for draw in draws], *direction, paths)
            sources = [title_case(words) if random.random() < headlines else words for words in sources]
            noised = [join_words(self._noise(direction, block)(words, random)) for words in sources]
            examples += block.examples(noised, draws)
        return len(block.warm) / block.size, examples

    def _noise(self, direction: tuple[str, str], block: Block) -> Noise:
        """Noise teaches word order, but slows the learning of rare words. So it comes in as the text is repeated.

        Between languages of unlike order, a word's place in the source must tell the model little from the start.
        """
        delay = 0 if self.word_by_word.lexicon.attested.issuperset(direction) else self.options.noise_passes
        # The chance of noise is the square of the share of the delay that is over.
        noise = self.noise if block.random.random() ** 0.5 * delay <= block.passes else Noise()
        unlikeness = 1 - self.word_by_word.lexicon.order[direction]
        return replace(noise, shuffle=max(noise.shuffle, round(FURTHEST_MOVE * unlikeness**2)))

    def _vary(self, draw: Draw, block: Block) -> Draw:
        """Where the lexicon has fewer sentences than --warm_start says, as many as ever are fragments or get names."""
        text, direction, random = draw.text, (draw.language, draw.other), block.random
        kept = block.thinned.get(direction, 1)
        related = direction in self.word_by_word.lexicon.respelling
        if related:  # only there is the lexicon right about rare words, and able to respell new ones
            text = self.rare[draw.language].put_into(text, random)
        if kept * random.random() < self.options.fragment_rate:
            text = fragment(self.word_by_word.splitters[draw.language](text), random)
        if kept * random.random() < self.options.name_rate:  # spelt as the source's language would
            text = self.inventors[draw.other].put_into(text, random, names_only=related)
        return draw._replace(text=text)
