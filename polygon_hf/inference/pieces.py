"""A piece of a sentence as the model reads it, and the way back from what the model writes."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import groupby

import numpy as np
import regex

from polygon_hf.documents.prose import CLOSE, MARK, OPEN, bare
from polygon_hf.inference.enclosures import ENCLOSING, partners
from polygon_hf.inference.endings import with_ending
from polygon_hf.inference.literals import Literal, mend, restore
from polygon_hf.inference.marks import Mark, place_marks
from polygon_hf.inference.sentence_model import word_spans
from polygon_hf.text.words import has_content, normalise

_ENCLOSING = regex.compile(f"[{ENCLOSING}]")


@dataclass(slots=True)
class Piece:
    source: str
    hidden: str = ""  # what the model reads; empty if the source comes back as it is
    literals: list[Literal] = field(default_factory=list)
    marks: Sequence[Mark] = ()
    upper: bool = False
    one_word: bool = False
    ids: list[int] = field(default_factory=list)

    def draft(self, output: str) -> "Draft":
        """What the model wrote, with its slips mended."""
        if not output.isprintable():
            output = normalise(MARK.sub("", output))
        if not has_content(output):
            return Draft(Piece(self.source), self.source)
        if self.one_word:
            output = " ".join(next(repeats) for _, repeats in groupby(output.split(), str.lower))
        if " & " in self.hidden:
            output = regex.sub(" ?& ?", " & ", output)
        lost = self._enclosures(output)
        if lost:
            output = normalise(_ENCLOSING.sub(" ", output)).replace(" .", ".").replace(" ,", ",")
        source = bare(self.source).strip()
        if source[0].isupper() and self.hidden[0].islower():
            output = output[0].upper() + output[1:]
        return Draft(self, with_ending(mend(output, self.literals), source), lost)

    def _enclosures(self, output: str) -> Sequence[Mark]:
        """The source's brackets and quotation marks, if the model lost or added any."""
        ours = _ENCLOSING.findall(self.hidden)
        if not ours or len(ours) == len(_ENCLOSING.findall(output)):
            return ()
        starts = [start for start, _ in word_spans(self.hidden)]
        paired = {at: partner for at, partner in partners(self.hidden).items() if self.hidden[at] in ours}
        return [
            Mark(self.hidden[at], OPEN, bisect_left(starts, at + 1))
            if at < paired[at]
            else Mark(self.hidden[at], CLOSE, bisect_left(starts, at))
            for at in sorted(paired)
        ]


@dataclass(slots=True)
class Draft:
    piece: Piece
    text: str  # with placeholders, and without marks
    enclosures: Sequence[Mark] = ()  # to be put back

    @property
    def needs_alignment(self) -> bool:
        return bool(self.piece.marks or self.enclosures)

    def finish(self, alignment: np.ndarray | None = None) -> str:
        text = self.text
        if alignment is not None:
            words = word_spans(text)
            alignment[[text[start:end] == "," for start, end in words]] = 0  # no pair starts or ends with one
            placed = [place_marks(marks, alignment, words) for marks in (self.piece.marks, self.enclosures)]
            parts: list[str] = []
            done = 0
            for offset, mark in merge(*placed, key=lambda entry: entry[0]):
                parts += text[done:offset], mark
                done = offset
            text = "".join(parts) + text[done:]
        return restore(text.upper() if self.piece.upper else text, self.piece.literals)
