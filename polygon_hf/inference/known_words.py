"""What a model's tokens show of the words that it knows, and of how they are usually written."""

import re
from functools import lru_cache

import regex

from polygon_hf.text.languages import UNSPACED
from polygon_hf.text.tokenizer import Codec

SPACED_WORD = regex.compile(rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)
# The same for text in Latin letters, and quicker.
_LATIN, _LATIN_WORD = re.compile("[ -~À-ɏ]*"), re.compile("[A-Za-zÀ-ÖØ-öø-ɏ]+")
_SHOUTED = regex.compile(r"\p{Lu}{3}")
MINOR = 3  # letters of a word that Title Case may leave in lower case
STEM, ENDING = 6, 2  # a capitalised word is a known one if one token has so many of its letters, and others few
PART = 5  # or if two tokens have so many each, as in a compound
LOWER_STEM = 4  # a word in lower case is no name, so a first token of so many letters is reason to try
REMEMBERED = 1 << 16
LONGEST = 100  # letters of a word that are looked at, and so remembered


def _words(sentence: str) -> list[str]:
    return (_LATIN_WORD if _LATIN.fullmatch(sentence) else SPACED_WORD).findall(sentence)


class KnownWords:
    """`copied` is "words" if unknown words are copied, "names" if only capitalised ones are, and else None."""

    def __init__(self, codec: Codec, copied: str | None) -> None:
        self.copied = copied
        tokens = lru_cache(REMEMBERED)(lambda word: codec.backend.model.tokenize(" " + word))
        self._tokens = lambda word: tokens(word[:LONGEST])
        self._is_unknown = lru_cache(REMEMBERED)(self._judge)

    def usual_case(self, sentence: str, shouting: bool) -> str:
        """CAPITALS and Title Case as a plain sentence has them. Names and acronyms stay."""
        words = _words(sentence)
        titled = len(words) > 1 and not any(word[0].islower() and len(word) > MINOR for word in words)
        titled = titled and 2 * sum(word[0].isupper() for word in words[1:]) >= len(words)
        if not (titled or shouting or _SHOUTED.search(sentence)):
            return self._first_word(sentence, words)
        plain = SPACED_WORD.sub(lambda word: self._usual(word[0], shouting, titled), sentence)
        plain = plain[0].upper() + plain[1:] if sentence[0].isupper() else plain
        return self._first_word(plain, SPACED_WORD.findall(plain))

    def _usual(self, word: str, shouting: bool, titled: bool) -> str:
        shouted = word.isupper() and (len(word) > 2 or shouting)
        if not (shouted or (titled and word.istitle())):
            return word
        forms = dict.fromkeys([word.lower(), word.capitalize(), word])
        best = min(forms, key=self._rarity)
        return best if shouting or len(self._tokens(best)) == 1 else word

    def _rarity(self, word: str) -> tuple[int, int]:
        """A later token is a rarer one. Capitals count against a word, since any word has one at a sentence's start."""
        tokens = self._tokens(word)
        return len(tokens), tokens[0].id * (1 if word.islower() else 2)

    def _first_word(self, sentence: str, words: list[str]) -> str:
        """A word that the text never had at the start of a sentence is better known in lower case."""
        if not (self.copied and words and words[0].istitle() and sentence.startswith(words[0])):
            return sentence
        lower = words[0].lower()
        return (
            lower + sentence[len(words[0]) :]
            if len(self._tokens(lower)) == 1 < len(self._tokens(words[0]))
            else sentence
        )

    def is_opener(self, word: str) -> bool:
        """Whether only the start of a sentence would give this word its capital."""
        return (
            word.istitle() and self._rarity(word.lower()) < self._rarity(word) and len(self._tokens(word.lower())) == 1
        )

    def unknown_spans(self, sentence: str) -> list[tuple[int, int]]:
        """Where the words stand that must come out as they went in."""
        if not self.copied or not any(self._is_unknown(word[:LONGEST]) for word in _words(sentence)):
            return []
        return [word.span() for word in SPACED_WORD.finditer(sentence) if self._is_unknown(word[0][:LONGEST])]

    def _judge(self, word: str) -> bool:
        lengths = [len(token.value.strip()) for token in self._tokens(word)]
        if len(lengths) == 1 or len(word) < 3:
            return False
        if not word.islower() and len(self._tokens(word.lower())) == 1 and len(word) > MINOR:
            return False
        if word.islower():
            return self.copied == "words" and lengths[0] < LOWER_STEM and max(lengths) < PART
        inflected = lengths[0] >= STEM and sum(lengths[1:]) <= ENDING
        return not inflected and sum(length >= PART for length in lengths) < 2
