"""What counts as a character, a word and a sentence."""

import unicodedata
from collections.abc import Sequence

import regex
import sentencex

from polygon_hf.text.languages import UNSPACED, base_code

# Private-use characters that stand for text to be copied through the model unchanged.
PLACEHOLDERS = "\ue000\ue001\ue002\ue003"
# Replaces a word that the noise model hides.
BLANK = "\ue00f"

_LETTERS = rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]+"
WORD = regex.compile(
    r"\p{L}{1,2}['’](?=\p{L}{2})"  # l'eau
    rf"|{_LETTERS}(?:-{_LETTERS})*"
    r"|(?<=\p{L})['’]\p{L}\b"  # dog's
    r"|\p{N}+"
    r"|\S\p{M}*",
    regex.V1,
)
_TIGHT = regex.compile(
    rf" (?=[.,;:!?%…\p{{Pe}}。、，！？]|['’]\p{{L}})|(?<=[¿¡\p{{Ps}}]|\p{{L}}['’]) "
    rf"|(?<=[{UNSPACED}ー。、，]\p{{M}}*) (?=[{UNSPACED}ー])"
)
_QUOTED = regex.compile(r'(["„“”]) ([^"„“”]+) (["„“”])')
_INVISIBLE = regex.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\p{Cs}]")
_CONTENT = regex.compile(r"[\p{L}\p{N}]")


def normalise(line: str) -> str:
    """Composed characters, single spaces and no invisible controls."""
    if not line.isprintable():
        line = _INVISIBLE.sub("", line)
    return unicodedata.normalize("NFC", " ".join(line.split()))


def has_content(line: str) -> bool:
    return _CONTENT.search(line) is not None


def split_words(sentence: str) -> list[str]:
    """Words and punctuation. In scripts without spaces each character is a word."""
    return WORD.findall(sentence)


def join_words(words: Sequence[str]) -> str:
    return _TIGHT.sub("", _QUOTED.sub(r"\1\2\3", " ".join(words)))


def split_sentences(text: str, language: str) -> list[str]:
    """Sentences, each with the space that follows it."""
    return [part for part in sentencex.segment(base_code(language), text) if part.strip()]
