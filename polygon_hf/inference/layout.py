"""Parts a line into sentences and the layout round them, which the model never sees."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex

from polygon_hf.documents.prose import BREAK, CLOSE, OPEN, UNSEEN, UNSEEN_MARK, WORD, characters, has_letters, kind_of
from polygon_hf.inference import boundaries
from polygon_hf.inference.enclosures import ENCLOSING, ENCLOSURE, SINGLE, partners
from polygon_hf.inference.segments import UNSPACED_END

_SEPARATOR = regex.compile(
    rf"([\t{characters(BREAK)}]| {{3,}}|(?<!\S)\|(?!\S)"
    rf"|(?<=\p{{Ll}}[{characters(CLOSE)}])(?=[{UNSEEN}]{{0,9}}\p{{Lu}}))"  # <b>Name</b>Value, which a style parts
)
_SYMBOLS = r"[\p{So}\p{Sk}\ufe0f\u200d]"
_LEADING = regex.compile(
    r"[\s\ufeff]+|[•·▪◦‣]|>+|[-–—](?=\p{Lu})"
    rf"|(?:[-–—*+=#/,;:.…]++|{_SYMBOLS}++|\[[ xX]\]|\(?(?:\d{{1,3}}|[a-z]|[ivx]{{2,4}})\)|(?:\d{{1,3}}\.)++)(?=\s)"
)
_TRAILING = regex.compile(rf"(?r)\s+|(?<=\s)(?:[#=*]+|{_SYMBOLS}+)")
_WORDS = regex.compile(rf"[\p{{L}}{characters(WORD)}]")
_ONLY_A_GAP = regex.compile(rf"[ {ENCLOSING}{SINGLE}{UNSEEN}]+")
_ONE_SENTENCE = re.compile(r"[^\W\d_][\w,'-]*+(?: [\w,'-]++)*+[.?!]")  # with no layout, as most lines are


class Layout(NamedTuple):
    sentences: Sequence[str]
    kept: Sequence[str]  # before, between and after them

    def fill(self, translations: Sequence[str]) -> str:
        parts = [self.kept[0]]
        for number, (translation, kept) in enumerate(zip(translations, self.kept[1:], strict=True), 1):
            needless_space = number < len(translations) and UNSPACED_END.search(translation)
            parts += translation, kept.replace(" ", "") if needless_space and _ONLY_A_GAP.fullmatch(kept) else kept
        return "".join(parts)


def find_layout(line: str, language: str, is_opener: Callable[[str], bool]) -> Layout:
    if _ONE_SENTENCE.fullmatch(line):
        return Layout((line,), ("", ""))
    sentences: list[str] = []
    kept: list[list[str]] = [[]]
    for cell in _SEPARATOR.split(line):
        for part in boundaries.sentences(cell, language, is_opener) if has_letters(cell) else [cell]:
            start, end = _core(part)
            if _WORDS.search(part, start, end):
                kept[-1].append(part[:start])
                sentences.append(part[start:end])
                kept.append([part[end:]])
            else:
                kept[-1].append(part)
    return Layout(sentences, ["".join(parts) for parts in kept])


def _core(text: str) -> tuple[int, int]:
    """Where the sentence is, without list marks and spaces, and without what holds all of it or more."""
    start, end = 0, len(text)
    paired = partners(text) | _paired_marks(text)

    def is_loose(at: int) -> bool:
        encloses = ENCLOSURE.match(text, at) or UNSEEN_MARK.match(text, at)
        return bool(encloses) and not start <= paired.get(at, -1) < end

    while start < end:
        if leading := _LEADING.match(text, start, end):
            start = leading.end()
        elif trailing := _TRAILING.match(text, start, end):
            end = trailing.start()
        elif is_loose(start) or paired.get(start) in (end - 1, start + 1):
            start += 1
        elif is_loose(end - 1) or paired.get(end - 1) == end - 2:
            end -= 1
        else:
            break
    return start, end


def _paired_marks(text: str) -> dict[int, int]:
    unclosed, found = [], {}
    for mark in UNSEEN_MARK.finditer(text):
        if kind_of(mark[0]) == OPEN:
            unclosed.append(mark.start())
        elif kind_of(mark[0]) == CLOSE and unclosed:
            found[mark.start()] = unclosed.pop()
    return found | {start: end for end, start in found.items()}
