"""The noise model M of Eq. 2, and placeholders that teach a model to copy."""

from dataclasses import dataclass
from random import Random

from polygon_hf.text.words import BLANK, PLACEHOLDERS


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


def add_placeholders(sentence: str, rate: float, random: Random) -> str:
    """Stand placeholders in for half of the numbers and, in `rate` of sentences, for a longer word or two."""
    words = sentence.split(" ")
    places = [i for i, word in enumerate(words) if word.isdigit() and random.random() < 0.5] if rate else []
    if random.random() < rate:
        longer = [i for i, word in enumerate(words) if len(word) > 4 and word.rstrip(".,").isalpha()]
        places += random.sample(longer, min(len(longer), random.choice((1, 1, 2))))
    if not places:
        return sentence
    for place, mark in zip(places, random.sample(PLACEHOLDERS, len(PLACEHOLDERS)), strict=False):
        words[place] = mark + words[place][len(words[place].rstrip(".,")) :]
    return " ".join(words)
