"""Splits sentences into words, also in scripts without spaces, whose words are learnt from the text."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

import regex
from tokenizers.models import Unigram

from polygon_hf.text.languages import UNSPACED
from polygon_hf.text.pieces import Pieces, learn_pieces
from polygon_hf.text.words import split_words

# Letters only: by Script_Extensions the kana's length mark is in, and so would be the full stop.
UNSPACED_RUN = regex.compile(rf"([[{UNSPACED}\p{{scx=Katakana}}]&&[\p{{L}}\p{{M}}]]+)", regex.V1)
# Where Unicode's script changes, so does the word.
_ONE_SCRIPT = regex.compile(r"\p{Han}+|\p{Hiragana}[\p{Hiragana}ー]*|[^\p{Han}\p{Hiragana}]+")
FEWEST_LETTERS = 2000  # with less text in such a script, each character stays a word
LETTERS_A_WORD = 80  # one word is learnt for so many letters of text. Fewer would make words of phrases.
MOST_WORDS = 16_000
MOST_RUNS = 100_000
LONGEST = 4  # letters of a word where each is a syllable or a sign
LONGEST_ALPHABETIC = 12
_SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


class WordSplitter:
    def __init__(self, pieces: Pieces | None = None) -> None:
        self.pieces = pieces or {}
        self._model = Unigram([("<unk>", 0.0), *self.pieces.items()], 0) if pieces else None

    @classmethod
    def learn(cls, sentences: Iterable[str]) -> Self:
        unspaced = (run for sentence in sentences if not sentence.isascii() for run in UNSPACED_RUN.findall(sentence))
        found = Counter(part for run in unspaced for part in _ONE_SCRIPT.findall(run))
        runs = dict(found.most_common(MOST_RUNS))
        letters = sum(len(run) * count for run, count in runs.items())
        if letters < FEWEST_LETTERS:
            return cls()
        syllabic = 2 * sum(bool(_SYLLABIC.match(run)) for run in runs) > len(runs)
        size = min(MOST_WORDS, len(set("".join(runs))) + letters // LETTERS_A_WORD)
        return cls(learn_pieces(runs, size, LONGEST if syllabic else LONGEST_ALPHABETIC))

    def mark(self, sentence: str) -> str:
        """With a tab between the words of a script without spaces. No token is learnt across one."""
        return UNSPACED_RUN.sub(lambda run: "\t".join(self(run[0])), sentence) if self._model else sentence

    def __call__(self, sentence: str) -> list[str]:
        if self._model is None:
            return split_words(sentence)
        words: list[str] = []
        for place, part in enumerate(UNSPACED_RUN.split(sentence)):
            words += [token.value for token in self._model.tokenize(part)] if place % 2 else split_words(part)
        return words
