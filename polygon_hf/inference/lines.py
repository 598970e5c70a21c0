"""The way of a line through the model: fields and layout out, sentences translated, and all put together again."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from polygon_hf.documents.prose import Prose, has_letters
from polygon_hf.inference.fields import fields_in_order, find_fields
from polygon_hf.inference.layout import Layout, find_layout
from polygon_hf.inference.pieces import Piece
from polygon_hf.inference.segments import Segmenter, join, standard
from polygon_hf.inference.sentence_model import Sentence, SentenceModel, Translation
from polygon_hf.inference.split_words import mend_words
from polygon_hf.inference.terms import Term, Terms, put_terms, uses_terms
from polygon_hf.settings import SearchOptions

Best = list[Translation]


class Result(NamedTuple):
    best: Best
    untranslated: int  # sentences that came back as they were


class _Line(NamedTuple):
    layout: Layout
    prose: Prose | None
    terms: dict[str, Term]

    def terms_of(self, sentence: str) -> dict[str, Term]:
        return {mark: self.terms[mark] for mark in sentence if mark in self.terms} if self.terms else {}

    def write(self, translations: Sequence[str]) -> str:
        text = self.layout.fill(translations)
        return self.prose.render(fields_in_order(text, self.prose)) if self.prose else text


@dataclass
class LineTranslator:
    """Translates from `source`, which may be unknown, into each of `onward` in turn: any pivot, and the target."""

    segmenter: Segmenter
    model: SentenceModel
    source: str | None
    onward: list[str]
    n: int
    search: SearchOptions
    terms: Terms | None = None

    def __call__(self, texts: Sequence[str]) -> list[Result]:
        lines = [self._line(text) for text in texts]
        sentences = [sentence for line in lines for sentence in line.layout.sentences]
        terms = [line.terms_of(sentence) for line in lines for sentence in line.layout.sentences]
        found = iter(self._with_terms(sentences, terms) if any(terms) else self._along_route(sentences))
        results = []
        for line in lines:
            parts = [next(found) for _ in line.layout.sentences]
            same = sum(map(_came_back, line.layout.sentences, parts))
            results.append(Result(combine(parts, self.n, line.write), same))
        return results

    def _line(self, text: str) -> _Line:
        prose = find_fields(text)
        terms: dict[str, Term] = {}
        if prose:
            text = mend_words(prose.text, prose)
        if self.terms:
            prose = prose or Prose()
            text, terms = self.terms.mark(text, prose)
        layout = find_layout(text, self.source or "en", self.segmenter.words.is_opener)
        return _Line(layout, prose, terms)

    def _with_terms(self, sentences: list[str], terms: list[dict[str, Term]]) -> list[Best]:
        """A term that the model chooses by itself agrees with its neighbours, so terms are forced only in a retry."""
        free = [{mark: term for mark, term in own.items() if not term.is_left_alone} for own in terms]
        spelt = [{ord(mark): term.source for mark, term in own.items()} for own in free]
        found = self._along_route([sentence.translate(table) for sentence, table in zip(sentences, spelt, strict=True)])
        failed = []
        for number, (best, own) in enumerate(zip(found, free, strict=True)):
            found[number] = [option for option in best if uses_terms(option.text, list(own.values()))]
            if found[number][:1] != best[:1]:
                failed.append(number)
        for number, best in zip(failed, self._along_route([sentences[i] for i in failed]), strict=True):
            found[number] = best
        return [
            [Translation(put_terms(text, sentence, own), score) for text, score in best]
            for best, sentence, own in zip(found, sentences, terms, strict=True)
        ]

    def _along_route(self, sentences: list[str]) -> list[Best]:
        source, (*pivots, target) = self.source, self.onward
        for pivot in pivots:
            sentences = [best[0].text for best in self._sentences(sentences, source, pivot, 1)]
            source = pivot
        return self._sentences(sentences, source, target, self.n)

    def _sentences(self, sentences: list[str], source: str | None, target: str, n: int) -> list[Best]:
        split = self.segmenter.split(sentences, self.segmenter.takes_stand_ins(source, target))
        found = iter(self._pieces([piece for pieces in split for piece in pieces if piece.ids], source, target, n))
        return [
            combine([next(found) if piece.ids else [Translation(piece.source, 0.0)] for piece in pieces], n, join)
            for pieces in split
        ]

    def _pieces(self, pieces: list[Piece], source: str | None, target: str, n: int) -> list[Best]:
        if not pieces:
            return []
        found = self.model.translate([Sentence(p.hidden, p.ids) for p in pieces], source, target, n, self.search)
        drafts = [piece.draft(option.text) for piece, best in zip(pieces, found, strict=True) for option in best]
        pairs = [(draft.piece.hidden, draft.text) for draft in drafts if draft.needs_alignment]
        alignments = iter(self.model.align(pairs, target) if pairs else ())
        texts = (draft.finish(next(alignments) if draft.needs_alignment else None) for draft in drafts)
        return [[Translation(next(texts), option.score) for option in best] for best in found]


def _came_back(sentence: str, best: Best) -> bool:
    return best[0].text == standard(sentence) and has_letters(sentence)


def combine(parts: list[Best], n: int, glue: Callable[[Sequence[str]], str]) -> Best:
    """The n best ways to pick one translation of each part."""
    if len(parts) == 1:
        ranked = sorted(parts[0], key=lambda option: -option.score) if n > 1 else parts[0]
        return [Translation(glue([text]), score) for text, score in ranked]
    if n == 1 or not parts:
        mean = sum(part[0].score for part in parts) / max(len(parts), 1)
        return [Translation(glue([part[0].text for part in parts]), mean)]
    best: list[tuple[float, Any]] = [(0.0, None)]  # a total, and a linked list of picks
    for part in parts:
        longer = ((total + score, (text, picks)) for total, picks in best for text, score in part)
        best = heapq.nlargest(n, longer, key=lambda entry: entry[0])
    results = []
    for total, picks in best:
        texts = []
        while picks:
            text, picks = picks
            texts.append(text)
        results.append(Translation(glue(texts[::-1]), total / len(parts)))
    return results
