"""Makes training sentences more like what people ask to have translated: fragments, headlines and rare words."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from polygon_hf.bootstrap.lexicon import Words
from polygon_hf.text.noise import replace_spans, replaceable_spans
from polygon_hf.text.splitting import UNSPACED_RUN
from polygon_hf.text.words import join_words

SINGLE_WORD = 0.5  # of the fragments. The others have up to LONGEST_FRAGMENT words.
LONGEST_FRAGMENT = 5
CAPITALISED = 0.75  # of the invented words, which then look like names
RARE_WORDS = 5000  # of each language, to invent words from
RARE_COUNT = 8  # a word seen so often at most is swapped in for others
SWAPPED = 0.25  # of a sentence's longer words
SPLICED = 0.3  # of the words swapped in
ENDING = 2  # letters that a word shares with the one in its place, so that the grammar mostly holds


def fragment(words: list[str], random: Random) -> str:
    """A few neighbouring words, with no punctuation round them. Longer words are likelier to stand alone."""
    start = random.choices(range(len(words)), [len(word) * word[0].isalpha() + 0.01 for word in words])[0]
    part = words[start : start + (1 if random.random() < SINGLE_WORD else random.randint(2, LONGEST_FRAGMENT))]
    while len(part) > 1 and not part[-1][-1].isalnum():
        part.pop()
    text = join_words(part)
    return text[0].upper() + text[1:] if random.random() < 0.5 else text


def title_case(words: list[str]) -> list[str]:
    return [word[0].upper() + word[1:] for word in words]


class Inventor:
    """Makes words that no text has, from halves of a language's rare words."""

    def __init__(self, words: Sequence[str]) -> None:
        """`words` has the commonest first."""
        self.rare = [word for word in words[-RARE_WORDS:] if word.isalpha() and not UNSPACED_RUN.match(word)]

    def put_into(self, sentence: str, random: Random, names_only: bool = False) -> str:
        """`sentence` with an invented word, or a name of two, in the place of one of its longer words."""
        spans = replaceable_spans(sentence)
        if not spans or not self.rare:
            return sentence
        if names_only or random.random() < CAPITALISED:
            invented = " ".join(self._word(random).capitalize() for _ in range(random.choice((1, 1, 2))))
        else:
            invented = self._word(random)
        return replace_spans(sentence, {random.choice(spans): invented})

    def _word(self, random: Random) -> str:
        first, second = random.choices(self.rare, k=2)
        start = random.randrange(len(second))
        return (first[: random.randint(2, 4)] + second[start:][: random.randint(2, 6)]).lower()


class RareWords:
    """Swaps words for rare ones with the same ending, so that a sentence teaches more of the lexicon.

    Some are spliced from two, which gives a word that is spelt like the language's own but that no text has.
    """

    def __init__(self, words: Words) -> None:
        self.by_ending: dict[str, list[str]] = defaultdict(list)
        for word, count in zip(words.forms, words.counts.tolist(), strict=True):
            if count <= RARE_COUNT and word.isalpha() and word.islower():
                self.by_ending[word[-ENDING:]].append(word)

    def put_into(self, sentence: str, random: Random) -> str:
        swaps = {}
        for start, end in replaceable_spans(sentence):
            fellows = self.by_ending.get(sentence[end - ENDING : end])
            if fellows and sentence[start:end].islower() and random.random() < SWAPPED:
                first, second = random.choices(fellows, k=2)
                spliced = first[: len(first) // 2] + second[len(second) // 2 :]
                swaps[start, end] = spliced if random.random() < SPLICED else first
        return replace_spans(sentence, swaps)
