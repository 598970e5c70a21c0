"""Translation of text as people have it: the one implementation behind the command, Python and the pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, overload

import torch

from polygon_hf.documents.document import Document
from polygon_hf.errors import PolygonError
from polygon_hf.inference.documents import check_paths, open_document, read_document, writer
from polygon_hf.inference.glossary import Glossary, Lists
from polygon_hf.inference.lines import LineTranslator, Result, combine
from polygon_hf.inference.neural import Generate, NeuralModel
from polygon_hf.inference.segments import Segmenter
from polygon_hf.inference.sentence_model import Sentence, SentenceModel, Translation
from polygon_hf.model.device import resolve_device
from polygon_hf.model.engine import Engine
from polygon_hf.model.loading import StoredModel, load_model
from polygon_hf.record import is_word_by_word
from polygon_hf.settings import SearchOptions
from polygon_hf.text.languages import closest
from polygon_hf.text.reading import MAX_LINE

CHUNK = 10_000  # lines in memory at a time
SAMPLE = 300  # characters that a text's language is told from
LONGEST_FOR_A_LEXICON = 1000  # tokens of a sentence


class Translator:
    """Translates with a model folder, a model id on the Hub, or a word-by-word run.

    Keyword options of each method are `glossary` and the fields of `SearchOptions`. `untranslated` counts the sentences
    that have come back as they were.
    """

    def __init__(
        self,
        model: str | Path | StoredModel,
        device: str | torch.device | None = None,
        precision: str = "auto",
        batch_size: int | None = None,
        glossary: Glossary | Lists | None = None,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise PolygonError("batch_size must be 1 or more.")
        self.model: SentenceModel
        if not isinstance(model, StoredModel) and is_word_by_word(model):
            self._open_lexicon(model)
        else:
            stored = model if isinstance(model, StoredModel) else load_model(model)
            weights = stored.weights(resolve_device(device), precision)
            self.codec, self.engine = stored.codec, Engine(weights, batch_size=batch_size)
            self.model = NeuralModel(self.codec, weights, self.engine.generate)
            config = stored.config
            self.segmenter = Segmenter(
                self.codec, config["longest_sentence"], config.get("copied"), config.get("relatives")
            )
        self.glossary = self._glossary(glossary)
        self.untranslated = 0

    def _open_lexicon(self, run: str | Path) -> None:
        from polygon_hf.bootstrap.stored import open_word_by_word  # a model needs none of this, and starts sooner
        from polygon_hf.inference.lexical import LexicalModel

        self.model = LexicalModel(open_word_by_word(run))
        self.codec = self.model.codec()
        self.segmenter = Segmenter(self.codec, LONGEST_FOR_A_LEXICON)

    @classmethod
    def from_pretrained(cls, model: str | Path, **options: Any) -> Self:
        return cls(model, **options)

    @property
    def languages(self) -> list[str]:
        return list(self.codec.languages)

    def language(self, code: str) -> str:
        """The model's own code for a language: `de` for `deu` or `de-AT`."""
        found = code if code in self.codec.languages else closest(code, self.languages)
        if found is None:
            raise PolygonError(f"Unknown language code {code}. This model has {', '.join(self.languages)}.")
        return found

    def check(self, *route: str | None) -> None:
        """Refuse unknown languages, and a language that is translated into itself."""
        named = [code for code in route if code is not None]
        if len(set(map(self.language, named))) < len(named):
            raise PolygonError(f"The languages must differ: got {' and '.join(named)}.")

    def detect(self, text: str) -> dict[str, float]:
        """How likely the text is to be in each of the model's languages, the likeliest first."""
        pieces = [piece for piece in self.segmenter.split([text[:SAMPLE]])[0] if piece.ids]
        found = [self.model.identify(Sentence(piece.hidden, piece.ids)) for piece in pieces]
        means = {code: sum(piece[code] for piece in found) / max(len(found), 1) for code in self.languages}
        return dict(sorted(means.items(), key=lambda entry: -entry[1]))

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
        texts, options["glossary"] = iter(texts), self._glossary(options.get("glossary"))
        while chunk := list(islice(texts, CHUNK)):
            yield from (best[0].text for best in self.n_best(chunk, src_lang, tgt_lang, 1, **options))

    def translate_document(
        self, content: str, src_lang: str, tgt_lang: str, format: str, column: str | None = None, **options: Any
    ) -> str:
        """The text of a document, such as a page of HTML, with its prose translated."""
        document = open_document(content.encode(), "the document", src_lang, tgt_lang, format, column)
        return self._written(document, src_lang, tgt_lang, options).decode()

    def translate_file(
        self,
        source: str | Path,
        target: str | Path,
        src_lang: str,
        tgt_lang: str,
        format: str | None = None,
        column: str | None = None,
        encoding: str = "utf-8",
        **options: Any,
    ) -> None:
        """Translate a document into the file `target`. Without `format`, the source's extension chooses."""
        check_paths(str(source), str(target))
        document = read_document(str(source), src_lang, tgt_lang, format, column, encoding)
        with writer(str(target)) as file:
            file.write(self._written(document, src_lang, tgt_lang, options))

    def _written(self, document: Document, src_lang: str, tgt_lang: str, options: dict[str, Any]) -> bytes:
        self.check(src_lang, tgt_lang)
        return document.write(self.translate(document.texts, src_lang, tgt_lang, **options))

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
        return [result.best for result in self.results(texts, src_lang, tgt_lang, n, generate, **options)]

    def results(
        self,
        texts: Sequence[str],
        src_lang: str | None,
        tgt_lang: str,
        n: int = 1,
        generate: Generate | None = None,
        glossary: Glossary | Lists | None = None,
        **options: Any,
    ) -> list[Result]:
        """As `n_best`, and for each text how many of its sentences came back as they were."""
        search = SearchOptions(**options)
        search.check(n)
        self.check(src_lang, search.via, tgt_lang)
        texts = [texts] if isinstance(texts, str) else texts
        if any(not isinstance(text, str) for text in texts):
            raise PolygonError("Only strings can be translated.")
        split = [text.replace("\r\n", "\n").split("\n") for text in texts]
        if any(len(line) > MAX_LINE for lines in split for line in lines):
            raise PolygonError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
        source, target = src_lang and self.language(src_lang), self.language(tgt_lang)
        onward = [self.language(search.via), target] if search.via else [target]
        glossary = self._glossary(glossary) or self.glossary
        model = NeuralModel(self.codec, self.engine.weights, generate) if generate else self.model
        translate = LineTranslator(
            self.segmenter, model, source, onward, n, search, glossary.terms(source, target) if glossary else None
        )
        found = iter(translate([line for lines in split for line in lines]))
        results = [_joined(list(islice(found, len(lines))), n) for lines in split]
        self.untranslated += sum(result.untranslated for result in results)
        return results

    def _glossary(self, given: Glossary | Lists | None) -> Glossary | None:
        return given if given is None or isinstance(given, Glossary) else Glossary(given, self.languages)


def _joined(lines: list[Result], n: int) -> Result:
    if len(lines) == 1:
        return lines[0]
    return Result(combine([line.best for line in lines], n, "\n".join), sum(line.untranslated for line in lines))
