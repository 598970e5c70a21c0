"""Numbers, fields, names and unseen characters pass through the model as placeholders."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

import regex

from polygon_hf.documents.prose import UNSEEN, WORD, bare, characters
from polygon_hf.text.languages import UNSPACED
from polygon_hf.text.noise import Span
from polygon_hf.text.words import BLANK, PLACEHOLDERS

_PLACEHOLDER = regex.compile(f"[{PLACEHOLDERS}]")
_SPACED = regex.compile(rf"(?<=(.)) ([{PLACEHOLDERS}])")
_JOINT = regex.compile(rf":? |[^\w\s{UNSEEN}、，。]{{0,2}}")
_STRAY = regex.compile(rf" ?([{PLACEHOLDERS}{BLANK}])")
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}¿¡\"'’/-]")


class Literal(NamedTuple):
    text: str
    tight: bool  # no space stood before it
    place: float  # how far through the sentence it stood


class Literals:
    def __init__(self, alphabet: Iterable[str]) -> None:
        known = "".join(regex.escape(c) for c in sorted(set(alphabet) - {*PLACEHOLDERS, BLANK})) + UNSEEN
        unseen = rf"[[^{known} ]--[\p{{L}}\p{{P}}]]"
        word = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--[{UNSPACED}]]"
        one = (
            rf"(?:(?<!{word}){word}{{1,2}})?[{characters(WORD)}]+(?:{word}{{1,3}}(?!{word}))?"  # v%d, {n}th
            rf"|(?<!{word})(?:[$€£¥#@+]|(?<!\S)-)?{word}{{0,20}}\p{{N}}{word}*(?:[.,:/-]\p{{N}}{word}*)*%?"
            r"(?:\.(?= \p{L}))?"  # within a sentence, this is the dot of an ordinal
            rf"|(?<!{word}){word}{{0,40}}(?:(?=\p{{L}})[^{known}]{word}*)+"  # a word with an unseen letter
            rf"|{unseen}+|[^{known} ]"
        )
        self._suspect = regex.compile(rf"[^{known} ]|\p{{N}}")
        self._pattern = regex.compile(one, regex.V1)

    def hide(self, sentence: str, also: Sequence[Span] = ()) -> tuple[str, list[Literal]]:
        """The sentence with placeholders, and what they stand for. There may be more of these than placeholders."""
        found = self._pattern.finditer(sentence) if self._suspect.search(sentence) else ()
        spans = _merged([*also, *(match.span() for match in found)], sentence)
        if not spans:
            return sentence, []
        literals, hidden, done = [], "", 0
        for (start, end), mark in zip(spans, cycle(PLACEHOLDERS)):
            before, after = bare(sentence[max(start - 9, 0) : start])[-1:], bare(sentence[end : end + 9])[:1]
            literals.append(Literal(sentence[start:end], bool(before.strip()), start / len(sentence)))
            hidden += f"{sentence[done:start]} {mark}{' ' if after.isalnum() else ''}"
            done = end
        return " ".join((hidden + sentence[done:]).split()), literals


def _merged(spans: list[Span], sentence: str) -> list[Span]:
    """Spans that overlap, or have only a space or a sign between them, become one. It takes in brackets round it."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and (start <= merged[-1][1] or _JOINT.fullmatch(sentence, merged[-1][1], start)):
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return [(a - 1, b + 1) if sentence[a - 1 : a] + sentence[b : b + 1] == "()" else (a, b) for a, b in merged]


def mend(translation: str, literals: list[Literal]) -> str:
    """With each placeholder exactly once. One that the model lost goes about where it stood in the source."""
    waiting = dict(zip(PLACEHOLDERS, literals, strict=False))
    for mark, literal in waiting.items():
        if mark not in translation:
            body = translation.rstrip(".!?。 ")
            gaps = [0, *(gap.start() for gap in regex.finditer(" ", body)), len(body)]
            at = min(gaps, key=lambda gap: abs(gap - literal.place * len(body)))
            translation = f"{translation[:at]} {mark}{'' if at else ' '}{translation[at:]}"

    unused = set(waiting)

    def keep_first(match: regex.Match[str]) -> str:
        wanted = match[1] in unused
        unused.discard(match[1])
        return match[0] if wanted else ""

    def space(match: regex.Match[str]) -> str:
        previous, mark = match.groups()
        tight = (waiting[mark].tight and _OPENING.match(previous)) or regex.match(f"[{UNSPACED}]", previous)
        return mark if tight else match[0]

    translation = _STRAY.sub(keep_first, translation)
    return (_SPACED.sub(space, translation) if literals else translation).strip()


def restore(translation: str, literals: list[Literal]) -> str:
    """Put the literals in the places of their placeholders."""
    if not literals:
        return translation
    return _PLACEHOLDER.sub(lambda mark: literals[PLACEHOLDERS.index(mark[0])].text, translation)
