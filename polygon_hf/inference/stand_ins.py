"""Known words that a model reads in place of one that it would only get in pieces."""

from functools import cached_property, lru_cache

from polygon_hf.inference.known_words import REMEMBERED, SPACED_WORD
from polygon_hf.text.kin import LONGEST, Kin, is_name
from polygon_hf.text.tokenizer import Codec

LONGER_THAN_NAMES = 11  # letters. A shorter capitalised compound is too likely to be a name.


class StandIns:
    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self._remembered = lru_cache(REMEMBERED)(self._look_up)

    @cached_property
    def _kin(self) -> Kin:
        """A word's rank is its earliest token, which has its usual letter case."""
        latest_first = reversed(list(enumerate(self.codec.tokens)))
        ranks = {token[1:].lower(): number for number, token in latest_first if token[0] == " "}
        return Kin(ranks, ranks)

    def put_into(self, sentence: str) -> str:
        return SPACED_WORD.sub(lambda word: self._written(word[0], first=word.start() == 0), sentence)

    def is_noun(self, word: str) -> bool:
        """Whether a word that looks like a name is a compound, in a language whose nouns have capitals."""
        found = self._find(word) if len(word) >= LONGER_THAN_NAMES else []
        return len(found) > 1 and found[-1][0].isupper()

    def _written(self, word: str, first: bool) -> str:
        found = self._find(word)
        if not found or is_name(word, found[-1], first):
            return word
        text = " ".join(found)
        return text[0].upper() + text[1:] if first and word.istitle() else text

    def _find(self, word: str) -> list[str]:
        return self._remembered(word) if len(word) <= LONGEST else []

    def _look_up(self, word: str) -> list[str]:
        lower = word.lower()
        is_whole = any(" " + form in self.codec.vocab for form in (word, lower, word.capitalize()))
        if is_whole or not (word == lower or word.istitle()):
            return []
        return [self.codec.tokens[self._kin.ranks[known]][1:] for known in self._kin.of(lower)]
