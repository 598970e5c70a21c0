"""Cuts sentences into pieces that the model can translate, and takes out what it must not see."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import regex

from polygon_hf.documents.prose import UNSEEN_MARK, bare, has_letters, kind_of
from polygon_hf.inference.known_words import KnownWords
from polygon_hf.inference.literals import Literals
from polygon_hf.inference.marks import Mark
from polygon_hf.inference.pieces import Piece
from polygon_hf.inference.sentence_model import word_spans
from polygon_hf.inference.stand_ins import StandIns
from polygon_hf.text.languages import UNSPACED
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import PLACEHOLDERS, normalise

UNSPACED_END = regex.compile(rf"(?r)[{UNSPACED}。！？，、]$")
_LETTER = regex.compile(r"\p{L}")
_CUTS = [regex.compile(cut) for cut in (r"[;:,] |[；：，、]", " ")]
_DIRECTION = regex.compile(r"\p{Bidi_Control}")
_OTHER_FORM = regex.compile(r"[０-９Ａ-Ｚａ-ｚｦ-ﾟﬀ-ﬆ\ufb50-\ufdf9\ufe70-\ufefc]+")  # widths and ligatures
_ONE_WORD = regex.compile(rf"([[\p{{L}}\p{{M}}]--[{UNSPACED}]]+) ?[.!?:…]*", regex.V1)
# Punctuation that a model has not seen, and what people type in its place.
_PLAIN = {"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"', "«": '"', "»": '"', "–": "-", "—": "-", "…": "..."}
_PLAIN |= {wide: unicodedata.normalize("NFKC", wide) for wide in "！＂＇（），－．：；？"}


def standard(text: str) -> str:
    """As `normalise`, also without direction marks and with letters in their usual forms."""
    if not text.isascii():
        text = _OTHER_FORM.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), _DIRECTION.sub("", text))
    return normalise(text)


class Segmenter:
    def __init__(
        self, codec: Codec, longest: int, copied: str | None = None, relatives: Sequence[Sequence[str]] | None = None
    ) -> None:
        """`relatives` are the directions in which the model respells words. With None, no word gets a stand-in."""
        self.codec, self.longest, self.words = codec, longest, KnownWords(codec, copied)
        self.relatives, self.stand_ins = relatives, StandIns(codec)
        alphabet = {token for token in codec.vocab if len(token) == 1}
        capitals = {letter.upper() for letter in alphabet if len(letter.upper()) == 1}
        self.literals = Literals(alphabet | capitals | set(".,;:!?'\"()-") | set(_PLAIN))
        self.plain = str.maketrans({mark: plain for mark, plain in _PLAIN.items() if mark not in alphabet})

    def takes_stand_ins(self, source: str | None, target: str) -> bool:
        return self.relatives is not None and not any(b == target and source in (a, None) for a, b in self.relatives)

    def split(self, sentences: Sequence[str], stand_ins: bool = False) -> list[list[Piece]]:
        """The pieces of each sentence. With `stand_ins`, known words take the place of unknown ones like them."""
        pieces = [self._piece(standard(sentence), stand_ins) for sentence in sentences]
        self._encode(pieces)
        return [list(self._fit(piece, stand_ins)) for piece in pieces]

    def _piece(self, source: str, stand_ins: bool) -> Piece:
        hidden, literals = self.literals.hide(source)
        upper = hidden.isupper() and len(_LETTER.findall(hidden)) > 2
        unknown = [] if upper else self.words.unknown_spans(source)
        if stand_ins:
            unknown = [(start, end) for start, end in unknown if not self.stand_ins.is_noun(source[start:end])]
        if unknown:
            hidden, literals = self.literals.hide(source, unknown)
        if not has_letters(hidden):
            return Piece(source)
        if stand_ins:
            hidden = self.stand_ins.put_into(hidden)
        hidden, marks = _without_marks(hidden.translate(self.plain))
        hidden = self.words.usual_case(hidden, upper)
        # With a capital or a full stop, a model takes one word for a sentence, and completes it.
        if one_word := _ONE_WORD.fullmatch(hidden):
            hidden = one_word[1].lower() if self.words.is_opener(one_word[1]) else one_word[1]
        return Piece(source, hidden, literals, marks, upper, bool(one_word))

    def _encode(self, pieces: Sequence[Piece]) -> None:
        pieces = [piece for piece in pieces if piece.hidden]
        for piece, ids in zip(pieces, self.codec.encode([piece.hidden for piece in pieces]), strict=True):
            piece.ids = ids

    def _fit(self, piece: Piece, stand_ins: bool) -> Iterator[Piece]:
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
        halves = [self._piece(half.strip(), stand_ins) for half in (text[:at], text[at:])]
        self._encode(halves)
        for half in halves:
            yield from self._fit(half, stand_ins)


def _without_marks(text: str) -> tuple[str, Sequence[Mark]]:
    found = list(UNSEEN_MARK.finditer(text))
    if not found:
        return text, ()
    plain = bare(text)
    starts = [start for start, _ in word_spans(plain)]
    marks = [Mark(mark[0], kind_of(mark[0]), bisect_left(starts, mark.start() - i)) for i, mark in enumerate(found)]
    return " ".join(plain.split()), marks


def join(parts: Sequence[str]) -> str:
    return "".join(part if UNSPACED_END.search(part) else part + " " for part in parts[:-1]) + parts[-1]
