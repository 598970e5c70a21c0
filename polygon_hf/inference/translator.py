"""Translation of text as people have it: the one implementation behind the command, Python and the pipeline."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import torch

from polygon_hf.errors import PolygonError
from polygon_hf.inference.segments import Piece, Segmenter, join
from polygon_hf.model.device import resolve_device
from polygon_hf.model.engine import Engine, Hypothesis
from polygon_hf.model.loading import StoredModel, load_model
from polygon_hf.model.search import Strategy
from polygon_hf.settings import SearchOptions
from polygon_hf.text.reading import MAX_LINE

CHUNK = 10_000  # lines in memory at a time

Generate = Callable[[Sequence[list[int]], Sequence[int], Strategy], list[list[Hypothesis]]]


class Translation(NamedTuple):
    text: str
    score: float  # log-probability per token, averaged over the line's sentences


class Translator:
    """Translates with a model folder or a model id on the Hub.

    Keyword options of each method are the fields of `SearchOptions`.
    """

    def __init__(
        self,
        model: str | Path | StoredModel,
        device: str | torch.device | None = None,
        precision: str = "auto",
        batch_size: int | None = None,
    ) -> None:
        stored = model if isinstance(model, StoredModel) else load_model(model)
        if batch_size is not None and batch_size < 1:
            raise PolygonError("batch_size must be 1 or more.")
        weights = stored.weights(resolve_device(device), precision)
        self.codec, self.engine = stored.codec, Engine(weights, batch_size=batch_size)
        self.segmenter = Segmenter(self.codec, stored.config["longest_sentence"], stored.config.get("copied"))

    @classmethod
    def from_pretrained(cls, model: str | Path, **options: Any) -> Self:
        return cls(model, **options)

    @property
    def languages(self) -> list[str]:
        return list(self.codec.languages)

    def check(self, *route: str | None) -> None:
        """Refuse unknown languages, and a language that is translated into itself."""
        named = [code for code in route if code is not None]
        if len(set(map(self.codec.tag, named))) < len(named):
            raise PolygonError(f"The languages must differ: got {' and '.join(named)}.")

    @overload
    def translate(self, text: str, src_lang: str | None, tgt_lang: str, **options: Any) -> str: ...
    @overload
    def translate(self, text: list[str], src_lang: str | None, tgt_lang: str, **options: Any) -> list[str]: ...
    def translate(self, text: str | list[str], src_lang: str | None, tgt_lang: str, **options: Any) -> str | list[str]:
        """A string for a string, and a list for a list. Line breaks are kept."""
        results = list(self.stream([text] if isinstance(text, str) else text, src_lang, tgt_lang, **options))
        return results[0] if isinstance(text, str) else results

    __call__ = translate

    def stream(self, texts: Iterable[str], src_lang: str | None, tgt_lang: str, **options: Any) -> Iterator[str]:
        """One translation for each text, in order, in bounded memory."""
        texts = iter(texts)
        while chunk := list(islice(texts, CHUNK)):
            yield from (best[0].text for best in self.n_best(chunk, src_lang, tgt_lang, 1, **options))

    def n_best(
        self,
        texts: Sequence[str],
        src_lang: str | None,
        tgt_lang: str,
        n: int,
        generate: Generate | None = None,
        **options: Any,
    ) -> list[list[Translation]]:
        """Up to `n` translations of each text, best first. `generate` stands in for the engine."""
        search = SearchOptions(**options)
        search.check(n)
        self.check(src_lang, search.via, tgt_lang)
        texts = [texts] if isinstance(texts, str) else texts
        if search.via:
            options["via"] = None
            middle = self.n_best(texts, src_lang, search.via, 1, generate, **options)
            return self.n_best([best[0].text for best in middle], search.via, tgt_lang, n, generate, **options)
        if any(not isinstance(text, str) for text in texts):
            raise PolygonError("Only strings can be translated.")
        documents = [text.replace("\r\n", "\n").split("\n") for text in texts]
        lines = [line for document in documents for line in document]
        if any(len(line) > MAX_LINE for line in lines):
            raise PolygonError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
        pieces = self.segmenter.split(lines, src_lang or "en")
        found = iter(self._search([p for line in pieces for p in line if p.ids], tgt_lang, n, search, generate))
        translated = iter(
            [
                _combine([next(found) if p.ids else [Translation(p.source, 0.0)] for p in line], n, join)
                for line in pieces
            ]
        )
        return [_combine([next(translated) for _ in document], n, "\n".join) for document in documents]

    def _search(
        self, pieces: list[Piece], target: str, n: int, search: SearchOptions, generate: Generate | None
    ) -> list[list[Translation]]:
        beams = n if search.temperature else max(n, search.num_beams)
        tag, room = self.codec.tag(target), self.engine.weights.max_length - 1
        limits = [min(room, search.max_new_tokens or 3 * len(piece.ids) + 10) for piece in pieces]
        strategy = Strategy(beams, search.temperature, search.length_penalty)
        found = (generate or self.engine.generate)([[tag, *piece.ids] for piece in pieces], limits, strategy)
        texts = iter(self.codec.decode([h.tokens for hypotheses in found for h in hypotheses[:n]]))
        normalised = beams > 1 and not search.temperature
        return [
            [
                Translation(piece.finish(next(texts)), h.score / (1 if normalised else len(h.tokens)))
                for h in hypotheses[:n]
            ]
            for piece, hypotheses in zip(pieces, found, strict=True)
        ]


def _combine(parts: list[list[Translation]], n: int, glue: Callable[[Sequence[str]], str]) -> list[Translation]:
    """The n best ways to pick one translation of each part."""
    if len(parts) == 1:
        return sorted(parts[0], key=lambda translation: -translation.score)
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
