"""Opens a document for translation, and the file that the translation goes to. Nothing here needs a model."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from xopen import xopen

from polygon_hf.documents import MAX_DOCUMENT
from polygon_hf.documents.document import Document, choose_format
from polygon_hf.documents.job import Job
from polygon_hf.errors import PolygonError
from polygon_hf.storage import atomic
from polygon_hf.text.languages import base_code, is_unspaced
from polygon_hf.text.reading import MAX_LINE, STDIN, OpenFile, find_encoding


def open_document(
    data: bytes,
    name: str,
    source: str,
    target: str,
    format: str | None = None,
    column: str | None = None,
    encoding: str = "utf-8",
) -> Document:
    format = choose_format(name, format, source)
    check_column(format, column)
    job = Job(name, format, source, target.replace("_", "-"), base_code, column, is_unspaced(source))
    document = Document(data, job, find_encoding(encoding))
    if any(len(text) > MAX_LINE for text in document.texts):
        raise PolygonError(f"{name} has a paragraph longer than the limit of {MAX_LINE:,} characters.")
    return document


def read_document(
    path: str, source: str, target: str, format: str | None, column: str | None, encoding: str
) -> Document:
    name, data = "standard input" if path == STDIN else path, bytearray()
    format = choose_format(name, format, source)
    for chunk in [sys.stdin.buffer.read(MAX_DOCUMENT + 1)] if path == STDIN else OpenFile(Path(path), encoding).chunks:
        data += chunk
        if len(data) > MAX_DOCUMENT:
            break  # it is refused below
    return open_document(bytes(data), name, source, target, format, column, encoding)


def check_column(format: str, column: str | None) -> None:
    if column is not None and format not in ("csv", "tsv"):
        raise PolygonError(f"--column is for the formats csv and tsv, and this is {format}. Name one with --format.")


def check_paths(source: str, target: str) -> None:
    if source != STDIN and not Path(source).exists():
        raise PolygonError(f"No such file: {source}")
    if source != STDIN and Path(target).is_file() and Path(source).samefile(target):
        raise PolygonError("--output is the same file as --input, and would replace it.")


@contextmanager
def writer(name: str) -> Iterator[IO[bytes]]:
    """A file appears only when it is complete, so a failure leaves an earlier one as it was."""
    path = Path(name)
    if name == "-":
        yield sys.stdout.buffer
    elif (descriptor := _open_descriptor(path)) is not None:
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream
    elif path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
    else:
        kind = {".gz": "gz", ".xz": "xz", ".bz2": "bz2"}.get(path.suffix)
        with atomic(path.resolve()) as staged, xopen(staged, "wb", format=kind, threads=0) as file:
            yield file


def _open_descriptor(path: Path) -> int | None:
    """That of /dev/stdout and its kin. The shell opened the file behind it, perhaps to append, so it must stay."""
    if path.name.isdigit() and path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
