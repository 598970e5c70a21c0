"""E[-log P(y | x)] over the entries of word lists, alone and inside sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.bootstrap.word_lists import Entry
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.text.noise import replace_spans, replaceable_spans
from polygon_hf.text.words import PLACEHOLDERS
from polygon_hf.training.objectives.base import Block, Objective, Plan
from polygon_hf.training.sampler import Draw, tempered

SHARE = 0.03  # of a batch, and the weight of the loss
ALONE = 0.3  # of the entries that are drawn
SLOT = PLACEHOLDERS[0]  # the lexicon copies it


class Listed(Objective):
    """The text may lack a listed word. So it takes another's place in a sentence, which the lexicon translates."""

    name = "word_list"
    label = "Loss on the word list"

    def __init__(
        self, options: ObjectiveOptions, listed: Mapping[Pair, Sequence[Entry]], word_by_word: WordByWord | None
    ) -> None:
        super().__init__(options)
        self.word_by_word = word_by_word
        self.listed = word_by_word.lexicon.listed if word_by_word else listed

    def plan(self, block: Block) -> Plan:
        yield []
        random, sources, draws = block.random, [], []
        sizes = tempered([len(entries) for entries in self.listed.values()], self.options.language_temperature)
        directions = random.choices(list(self.listed), sizes, k=round(SHARE * block.size))
        for (source, target), count in Counter(directions).items():
            frames = translated = [SLOT] * count
            if self.word_by_word:
                text = block.sampler.texts[target].table
                sentences = text[[random.randrange(len(text)) for _ in range(count)]][target]
                frames = [_with_slot(sentence, random) for sentence in sentences]
                translated = self.word_by_word.translate(frames, target, source)
            entries = random.choices(self.listed[source, target], k=count)
            for (word, translation), source_frame, frame in zip(entries, translated, frames, strict=True):
                sources.append(source_frame.replace(SLOT, word))
                draws.append(Draw(frame.replace(SLOT, translation), target, source, None))
        return SHARE, block.examples(sources, draws)


def _with_slot(sentence: str, random: Random) -> str:
    """The first word is left, since its capital would be lost."""
    spans = [span for span in replaceable_spans(sentence) if span[0]]
    return replace_spans(sentence, {random.choice(spans): SLOT}) if spans and random.random() > ALONE else SLOT
