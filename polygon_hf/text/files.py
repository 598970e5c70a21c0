"""The texts of one file, through the reader of its format."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from polygon_hf.documents import (
    MAX_RECORD,
    cues,
    formats,
    json_lines,
    leipzig,
    moses,
    parquet,
    subrip,
    tmx,
    vtt,
    wikiextractor,
)
from polygon_hf.documents.delimited import Table
from polygon_hf.text import languages, tables
from polygon_hf.text.columns import Record, Selection
from polygon_hf.text.reading import OpenFile

WITH_COLUMNS = ("jsonl", "parquet", "csv", "tsv")


def read_texts(path: Path, encoding: str, kind: str | None, wanted: Selection, aligned: bool) -> Iterator[str]:
    """`kind` is one of formats.NAMES, or None to recognise it. If `aligned`, no two rows are ever joined."""
    file = OpenFile(path, encoding)
    kind = kind or formats.recognise(path, file.head)
    if kind == "wikiextractor" and file.head.lstrip().startswith("{"):
        kind = "jsonl"
    if kind in WITH_COLUMNS:
        return wanted.texts(parquet.read(path) if kind == "parquet" else _records(file, kind, wanted))
    if wanted.split:
        raise wanted.no_splits()
    match kind:
        case "tmx":
            return wanted.segments(tmx.read(file.chunks, file.name))
        case "srt":
            return _spoken(subrip.read(file.lines(), file.name), wanted.language, aligned)
        case "vtt":
            return _spoken(vtt.read(file.lines(), file.name), wanted.language, aligned)
        case "wikiextractor":
            return wikiextractor.read(file.lines())
        case "leipzig":
            return leipzig.read(file.lines())
        case "moses":
            return moses.read(file.lines())
    return file.lines()


def _records(file: OpenFile, kind: str, wanted: Selection) -> Iterable[Record]:
    lines = file.lines(MAX_RECORD)
    if kind == "jsonl":
        return wikiextractor.clean_articles(json_lines.read(lines, file.name))
    return tables.records(Table(lines, file.name), "\t" if kind == "tsv" else ",", wanted)


def _spoken(found: Iterable[list[str]], language: str, aligned: bool) -> Iterator[str]:
    space = "" if languages.is_unspaced(language) else " "
    if aligned:
        return ("\n".join(cues.turns(lines, space)) for lines in found)
    return cues.sentences(found, space)
