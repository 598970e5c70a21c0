"""The noise model M of Eq. 2, and placeholders that teach a model to copy."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

import regex

from polygon_hf.text.languages import UNSPACED
from polygon_hf.text.words import BLANK, PLACEHOLDERS

Span = tuple[int, int]
_LONGER_WORD = regex.compile(
    rf"(?<!\S)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{5,}}(?=[.,]?(?!\S))|\p{{Han}}{{2,4}}|\p{{Katakana}}[\p{{Katakana}}ー]+",
    regex.V1,
)
_NUMBER = regex.compile(rf"(?<![^\s{UNSPACED}])\d+(?![^\s{UNSPACED}])")


@dataclass(frozen=True)
class Noise:
    drop: float = 0.0  # chance that a word is dropped
    blank: float = 0.0  # chance that a word is hidden
    shuffle: int = 0  # furthest that a word moves
    swap: float = 0.0  # swaps of neighbours, per word

    def __call__(self, words: list[str], random: Random) -> list[str]:
        """At least one word is left, and no placeholder is lost."""
        kept = []
        for word in words:
            draw = 1.0 if word[0] in PLACEHOLDERS else random.random()
            if draw >= self.drop:
                kept.append(BLANK if draw < self.drop + self.blank else word)
        kept = kept or words[:1]
        if self.shuffle:
            keys = [i + random.random() * (self.shuffle + 1) for i in range(len(kept))]
            kept = [word for _, word in sorted(zip(keys, kept, strict=True))]
        for _ in range(int(self.swap * len(kept)) if len(kept) > 1 else 0):
            i = random.randrange(len(kept) - 1)
            kept[i], kept[i + 1] = kept[i + 1], kept[i]
        return kept


def replaceable_spans(sentence: str) -> list[Span]:
    """Where the longer words stand, in whose place a name could be."""
    return [word.span() for word in _LONGER_WORD.finditer(sentence)]


def replace_spans(sentence: str, replacements: Mapping[Span, str]) -> str:
    """Spaces part each replacement from any letter beside it."""
    for (start, end), text in sorted(replacements.items(), reverse=True):
        before, after = sentence[:start], sentence[end:]
        sentence = before + " " * before[-1:].isalnum() + text + " " * after[:1].isalnum() + after
    return sentence


def add_placeholders(sentence: str, rate: float, random: Random) -> str:
    """Stand placeholders in for half of the numbers and, in `rate` of sentences, for a longer word or two."""
    spans = [number.span() for number in _NUMBER.finditer(sentence) if random.random() < 0.5] if rate else []
    if random.random() < rate:
        longer = replaceable_spans(sentence)
        spans += random.sample(longer, min(len(longer), random.choice((1, 1, 2))))
    if not spans:
        return sentence
    return replace_spans(sentence, dict(zip(spans, random.sample(PLACEHOLDERS, len(PLACEHOLDERS)), strict=False)))
