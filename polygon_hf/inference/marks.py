"""Puts a sentence's marks round the words of its translation, by an alignment of the two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polygon_hf.documents.prose import CLOSE, OPEN
from polygon_hf.text.noise import Span

# A pair takes in a word that has more than this share of its alignment inside. Lower also takes articles.
SHARE = 0.5


class Mark(NamedTuple):
    text: str
    kind: int
    place: int  # how many of the source's words come before it


@dataclass
class _Pair:
    """Source words from `start` to `end`. A side is None if its mark is in another sentence. An anchor holds none."""

    opening: str | None
    closing: str | None
    start: int
    end: int
    inner: list["_Pair"] = field(default_factory=list)

    @property
    def runs_over(self) -> bool:
        return self.opening is None or self.closing is None


def place_marks(marks: Sequence[Mark], alignment: np.ndarray, words: Sequence[Span]) -> list[tuple[int, str]]:
    """Each mark with its offset in the translation, in order.

    `words` are the translation's, and `alignment` [target words, source words] has rows that sum to 1.
    """
    placed, last = [], 0
    for offset, text in _within(_tree(marks, alignment.shape[1]), (0, len(words)), alignment, words):
        last = max(last, offset)
        placed.append((last, text))
    return placed


def _tree(marks: Sequence[Mark], length: int) -> _Pair:
    root = _Pair("", "", 0, length)
    unclosed = [root]
    for text, kind, place in marks:
        if kind == OPEN:
            unclosed[-1].inner.append(_Pair(text, None, place, length))
            unclosed.append(unclosed[-1].inner[-1])
        elif kind != CLOSE:
            unclosed[-1].inner.append(_Pair(text, "", place, place))
        elif len(unclosed) > 1:
            pair = unclosed.pop()
            pair.closing, pair.end = text, place
        else:
            root.inner = [_Pair(None, text, 0, place, root.inner)]
    return root


def _within(pair: _Pair, span: Span, alignment: np.ndarray, words: Sequence[Span]) -> Iterator[tuple[int, str]]:
    """The marks of a pair that holds the target words of `span`, and of all the pairs inside it."""
    start, end = span
    closes_at = words[end - 1][1] if end else 0
    if pair.opening:
        yield words[start][0] if start < end else closes_at, pair.opening
    spans = _share_out(pair, span, alignment) if pair.inner else {}
    for number in sorted(spans, key=lambda number: (spans[number], number)):
        yield from _within(pair.inner[number], spans[number], alignment, words)
    if pair.closing:
        yield closes_at, pair.closing


def _share_out(outer: _Pair, span: Span, alignment: np.ndarray) -> dict[int, Span]:
    """Target words for each pair directly inside `outer`. Short pairs choose first, since they are the surest."""
    (start, end), pairs = span, outer.inner
    taken = np.ones(len(alignment), bool)
    taken[start:end] = False
    spans = {}
    for number in sorted(range(len(pairs)), key=lambda i: (not pairs[i].runs_over, pairs[i].end - pairs[i].start)):
        pair = pairs[number]
        if pair.start < pair.end and not taken.all():
            gains = np.where(taken, -np.inf, alignment[:, pair.start : pair.end].sum(1) - SHARE)
            spans[number] = first, last = _best_run(pair, gains, span)
            taken[first:last] = True
    place = start
    for number, pair in enumerate(pairs):  # those that hold no word keep their order
        if number not in spans:
            place = max(place, _place_of_empty(pair, outer, span, alignment))
            for holder, (first, last) in spans.items() if start < place and taken[place - 1] else ():
                if first < place <= last and first < last:
                    place = first if pairs[holder].closing is None else last
            spans[number] = place, place
    return spans


def _best_run(pair: _Pair, gains: np.ndarray, span: Span) -> Span:
    """The words in a row with the highest sum of gains: at least one, and from the edge if the pair runs over it."""
    start, end = span
    if pair.opening is None:
        return start, start + 1 + int(gains[start:end].cumsum().argmax())
    if pair.closing is None:
        return end - 1 - int(gains[start:end][::-1].cumsum().argmax()), end
    best, total, first = (-np.inf, start, start), 0.0, start
    for last, gain in enumerate(gains[start:end].tolist(), start):
        if total <= 0:
            total, first = 0.0, last
        total += gain
        best = max(best, (total, first, last + 1))
    return best[1:]


def _place_of_empty(pair: _Pair, outer: _Pair, span: Span, alignment: np.ndarray) -> int:
    """After the translation of the word that it followed."""
    start, end = span
    if pair.opening is None or start == end or pair.end <= outer.start:
        return start
    if pair.closing is None or pair.start >= outer.end:
        return end
    return start + 1 + int(alignment[start:end, pair.end - 1].argmax())
