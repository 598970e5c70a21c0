"""Numbers, addresses, markup and unseen characters pass through the model as placeholders."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

import regex

from polygon_hf.text.languages import UNSPACED
from polygon_hf.text.noise import Span
from polygon_hf.text.words import BLANK, PLACEHOLDERS

_MARK = regex.compile(rf"( ?)([{PLACEHOLDERS}])( ?)")
_STRAY = regex.compile(rf" ?([{PLACEHOLDERS}{BLANK}])")
_OPENING = regex.compile(r"[\p{Ps}\p{Pi}¿¡\"'’]")


class Literal(NamedTuple):
    text: str
    before: str  # the source's character on each side, if any
    after: str
    place: float  # how far through the sentence it stood


class Literals:
    def __init__(self, alphabet: Iterable[str]) -> None:
        known = "".join(regex.escape(c) for c in sorted(set(alphabet) - {*PLACEHOLDERS, BLANK}))
        unseen = rf"[[^{known} ]--[\p{{L}}\p{{P}}]]"
        word = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--[{UNSPACED}]]"
        one = (
            r"(?:(?:\b[a-z]{2,10}://|\bwww\.)\S*[^\s.,;:!?)\]\"'»”]"
            r"|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
            r"|</?[A-Za-z][^<>]{0,200}>|>>[\w-]{1,20}<<|\{\{?\w{0,40}\}\}?"
            rf"|(?<!{word})(?:[$€£¥#@+]|(?<!\S)-)?{word}{{0,20}}\p{{N}}{word}*(?:[.,:/-]\p{{N}}{word}*)*%?"
            rf"|(?<!{word}){word}{{0,40}}(?:(?=\p{{L}})[^{known}]{word}*)+"  # a word with an unseen letter
            rf"|{unseen}+|(?![‘’“”„«»–—…])[^{known} ])"
        )
        self._suspect = regex.compile(rf"[^{known} ]|[\p{{N}}<@{{]|://|www\.")
        self._pattern = regex.compile(one, regex.V1)

    def hide(self, sentence: str, also: Sequence[Span] = ()) -> tuple[str, list[Literal]]:
        """The sentence with placeholders, and what they stand for. There may be more of these than placeholders."""
        found = self._pattern.finditer(sentence) if self._suspect.search(sentence) else ()
        spans = _merged([*also, *(match.span() for match in found)], sentence)
        if not spans:
            return sentence, []
        literals, hidden, done = [], "", 0
        for (start, end), mark in zip(spans, cycle(PLACEHOLDERS)):
            before, after = sentence[max(start - 1, 0) : start], sentence[end : end + 1]
            literals.append(Literal(sentence[start:end], before, after, start / len(sentence)))
            hidden += f"{sentence[done:start]} {mark}{' ' if after.isalnum() else ''}"
            done = end
        return " ".join((hidden + sentence[done:]).split()), literals


def _merged(spans: list[Span], sentence: str) -> list[Span]:
    """Spans that overlap, or have only a space or a hyphen between them, become one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and sentence[merged[-1][1] : start] in ("", " ", "-"):
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def restore(translation: str, literals: list[Literal]) -> str:
    """Put each literal back exactly once. One that the model lost goes about where it stood in the source."""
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

    translation = _STRAY.sub(keep_first, translation)

    def replace(match: regex.Match[str]) -> str:
        literal = waiting[match[2]]
        previous = translation[max(match.start() - 1, 0) : match.start()]
        markup = literal.text[0] == "<" or literal.text[-1] == ">"
        opened = literal.before.strip() and _OPENING.match(previous)
        tight_before = opened or (markup and literal.before.strip()) or regex.match(f"[{UNSPACED}]", previous)
        return (
            ("" if tight_before else match[1]) + literal.text + ("" if markup and literal.after.isalnum() else match[3])
        )

    return _MARK.sub(replace, translation).strip()
