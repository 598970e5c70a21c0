"""Cuts text into pieces that the model can translate, and keeps what must come back unchanged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import regex

from polygon_hf.inference.known_words import KnownWords
from polygon_hf.inference.literals import Literal, Literals, restore
from polygon_hf.text.languages import UNSPACED
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import PLACEHOLDERS, has_content, normalise, split_sentences

_LETTER = regex.compile(r"\p{L}")
_INNER_STOP = regex.compile(r"[\p{Sentence_Terminal}…;].")
_CUTS = [regex.compile(cut) for cut in (r"[;:,] |[；：，、]", " ")]
_UNSPACED_END = regex.compile(rf"[{UNSPACED}。！？，、]$")
# Punctuation that a model has not seen, and what people type in its place.
_PLAIN = {"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"', "«": '"', "»": '"', "–": "-", "—": "-", "…": "..."}


@dataclass
class Piece:
    source: str
    hidden: str = ""  # what the model reads; empty if the source comes back as it is
    literals: list[Literal] = field(default_factory=list)
    upper: bool = False
    continues: bool = False  # the sentence goes on in the next piece
    ids: list[int] = field(default_factory=list)

    def finish(self, translation: str) -> str:
        if not has_content(translation):
            return self.source
        if self.continues and not self.source.endswith("."):
            translation = translation.removesuffix(".")
        if self.source[0].isupper() and self.hidden[0].islower():
            translation = translation[0].upper() + translation[1:]
        return restore(translation.upper() if self.upper else translation, self.literals)


class Segmenter:
    def __init__(self, codec: Codec, longest: int, copied: str | None = None) -> None:
        self.codec, self.longest, self.words = codec, longest, KnownWords(codec, copied)
        alphabet = {token for token in codec.vocab if len(token) == 1}
        self.literals = Literals(alphabet | {c.upper() for c in alphabet if len(c.upper()) == 1} | set(".,;:!?'\"()-"))
        self.plain = str.maketrans({mark: plain for mark, plain in _PLAIN.items() if mark not in alphabet})

    def split(self, lines: Sequence[str], language: str) -> list[list[Piece]]:
        """The pieces of each line."""
        result = [[self._piece(sentence) for sentence in self._sentences(line, language)] for line in lines]
        self._encode([piece for pieces in result for piece in pieces])
        return [[part for piece in pieces for part in self._fit(piece)] for pieces in result]

    def _sentences(self, line: str, language: str) -> list[str]:
        if not has_content(line):
            return [line]
        line = normalise(line)
        return (
            [sentence.strip() for sentence in split_sentences(line, language)] if _INNER_STOP.search(line) else [line]
        )

    def _piece(self, source: str, continues: bool = False) -> Piece:
        if not has_content(source):
            return Piece(source)
        hidden, literals = self.literals.hide(source)
        upper = hidden.isupper() and len(_LETTER.findall(hidden)) > 2
        if not upper and (unknown := self.words.unknown_spans(source)):
            hidden, literals = self.literals.hide(source, unknown)
        if not _LETTER.search(hidden):
            return Piece(source)
        return Piece(source, self.words.usual_case(hidden.translate(self.plain), upper), literals, upper, continues)

    def _encode(self, pieces: Sequence[Piece]) -> None:
        pieces = [piece for piece in pieces if piece.hidden]
        for piece, ids in zip(pieces, self.codec.encode([piece.hidden for piece in pieces]), strict=True):
            piece.ids = ids

    def _fit(self, piece: Piece) -> Iterator[Piece]:
        """Halve a piece, at a comma if one is near the middle, until it is short enough."""
        if len(piece.ids) <= self.longest and len(piece.literals) <= len(PLACEHOLDERS):
            yield piece
            return
        text, middle = piece.source, len(piece.source) // 2
        near, anywhere = (middle // 2, middle * 3 // 2), (1, len(text) - 1)
        options = (
            [m.end() for m in cut.finditer(text, *span)] for cut, span in zip(_CUTS, (near, anywhere), strict=True)
        )
        at = min(next(filter(None, options), [middle]), key=lambda place: abs(place - middle))
        halves = [self._piece(text[:at].strip(), True), self._piece(text[at:].strip(), piece.continues)]
        self._encode(halves)
        for half in halves:
            yield from self._fit(half)


def join(parts: Sequence[str]) -> str:
    return "".join(part if _UNSPACED_END.search(part) else part + " " for part in parts[:-1]) + parts[-1]
