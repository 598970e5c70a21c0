"""polygon translate"""

import gc
import json
import logging
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polygon_hf.cli.parsing import Parser, build
from polygon_hf.errors import PolygonError
from polygon_hf.settings import EngineOptions, FileOptions, SearchOptions

if TYPE_CHECKING:
    from polygon_hf.documents.document import Document
    from polygon_hf.inference.translator import Translator

logger = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    parser = Parser("translate")
    add_model_options(parser)
    parser.add_argument("--src_lang", "--src-lang", required=True, metavar="X")
    parser.add_argument("--tgt_lang", "--tgt-lang", required=True, metavar="X")
    parser.add_argument("--input", default="-", metavar="FILE", help="Default: standard input.")
    parser.add_argument("--output", default="-", metavar="FILE", help="Default: standard output.")
    parser.add_argument(
        "--format",
        metavar="NAME",
        help="text, wrapped, html, markdown, srt, vtt, po, xliff, docx, csv or tsv. Default: by the input's extension.",
    )
    parser.add_argument("--column", metavar="NAME", help="The column of a CSV or TSV file, by its name or number.")
    parser.add_argument("--n_best", type=int, metavar="N", help="Write each line as JSON: N translations with scores.")
    parser.add_options(SearchOptions)
    args = parser.parse(arguments)
    search = build(SearchOptions, args)
    search.check(1 if args.n_best is None else args.n_best)

    from polygon_hf.inference.documents import check_paths, writer

    check_paths(args.input, args.output)
    document = _document(args)
    translator = load_translator(args)
    translator.check(args.src_lang, search.via, args.tgt_lang)
    with writer(args.output) as file:
        for data in _written(document, translator, args) if document else _lines(translator, args):
            file.write(data)
            file.flush()
    if count := translator.untranslated:
        told = "1 sentence came back as it was" if count == 1 else f"{count:,} sentences came back as they were"
        logger.warning("%s: the model could not translate %s.", told, "it" if count == 1 else "them")


def add_model_options(parser: Parser) -> None:
    parser.add_argument("model", help="A run's folder, or a model id on the Hub.")
    parser.add_argument(
        "--glossary",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="Terms and the translations that they must get, as FILE or en-fr=FILE, in the forms of --word_list.",
    )
    parser.add_options(EngineOptions)
    parser.add_options(FileOptions)


def load_translator(args: Namespace) -> "Translator":
    from polygon_hf.inference.glossary import Glossary
    from polygon_hf.inference.translator import Translator
    from polygon_hf.model.device import tune_process

    tune_process()
    translator = Translator(args.model, **asdict(build(EngineOptions, args)))
    if args.glossary:
        translator.glossary = Glossary(args.glossary, translator.languages, args.encoding)
    gc.freeze()  # or the collector would walk all of torch again and again
    return translator


def _document(args: Namespace) -> "Document | None":
    """None for plain text, which is streamed."""
    from polygon_hf.documents.document import choose_format
    from polygon_hf.inference.documents import check_column, read_document

    format = choose_format(args.input, args.format, args.src_lang)
    check_column(format, args.column)
    if format == "text":
        return None
    if args.n_best:
        raise PolygonError(f"--n_best is for plain text, and this is {format}. For its lines, add --format text.")
    if format == "docx" and args.output == "-" and sys.stdout.isatty():
        raise PolygonError("A DOCX file cannot be shown here. Name one with --output.")
    return read_document(args.input, args.src_lang, args.tgt_lang, format, args.column, args.encoding)


def _written(document: "Document", translator: "Translator", args: Namespace) -> Iterator[bytes]:
    options = asdict(build(SearchOptions, args))
    with _bar(len(document.texts), "paragraphs", args) as bar:
        translations = []
        for translation in translator.stream(document.texts, args.src_lang, args.tgt_lang, **options):
            translations.append(translation)
            bar.update()
    yield document.write(translations)


def _lines(translator: "Translator", args: Namespace) -> Iterator[bytes]:
    from polygon_hf.inference.translator import CHUNK
    from polygon_hf.text.reading import read_blocks

    options = asdict(build(SearchOptions, args))
    # A file is read through once, so that a bad line is found before the long work.
    is_file = args.input != "-" and Path(args.input).is_file()
    with _bar(sum(map(len, read_blocks(args.input, args.encoding))) if is_file else None, "lines", args) as bar:
        for block in read_blocks(args.input, args.encoding):
            for start in range(0, len(block), CHUNK):
                lines = block[start : start + CHUNK]
                found = translator.n_best(lines, args.src_lang, args.tgt_lang, args.n_best or 1, **options)
                if args.n_best:
                    lines = [json.dumps([option._asdict() for option in best], ensure_ascii=False) for best in found]
                else:
                    lines = [best[0].text for best in found]
                yield "".join(line + "\n" for line in lines).encode()
                bar.update(len(lines))


def _bar(total: int | None, unit: str, args: Namespace) -> Any:
    from tqdm import tqdm

    quiet = not sys.stderr.isatty() or (args.output == "-" and sys.stdout.isatty())
    return tqdm(total=total, unit=f" {unit}", delay=2, disable=quiet)
