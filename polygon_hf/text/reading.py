"""Lines from files as people save them."""

import codecs
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import webencodings
from xopen import xopen

from polygon_hf.errors import PolygonError

MAX_LINE = 1_000_000  # characters
STDIN = "-"


def read_lines(path: str | Path, encoding: str = "utf-8") -> Iterator[str]:
    for lines in read_blocks(path, encoding):
        yield from lines


def read_blocks(path: str | Path, encoding: str = "utf-8") -> Iterator[list[str]]:
    """Lines in blocks, each holding what could be read without waiting.

    Only a line feed ends a line. A byte-order mark overrides `encoding`.
    """
    name = "standard input" if path == STDIN else str(path)
    return _blocks(_chunks(path, name), name, _decoder(encoding, "strict"), encoding, MAX_LINE)


class OpenFile:
    """A file whose start, `head`, can be looked at before it is read. It is opened once, so it may be a pipe."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.name, self.encoding = str(path), encoding
        rest = _chunks(path, self.name)
        first = next(rest)
        self.chunks = chain([first], rest)
        self.head = _decoder(encoding, "replace").decode(first, final=True)

    def lines(self, limit: int = MAX_LINE) -> Iterator[str]:
        """As `read_lines`, but a file that ends most lines with a carriage return alone is read that way."""
        decoder = _decoder(self.encoding, "strict")
        outside_cells = re.sub(r'"[^"]*"', '""', self.head)
        if len(re.findall(r"\r(?![\r\n])", outside_cells)) >= max(outside_cells.count("\n"), 1):
            decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        return chain.from_iterable(_blocks(self.chunks, self.name, decoder, self.encoding, limit))


def find_encoding(name: str) -> webencodings.Encoding:
    try:
        return webencodings.Encoding(name, codecs.lookup(name))
    except LookupError:
        raise PolygonError(f"--encoding {name} is not an encoding. Try utf-8 or windows-1252.") from None


def _decoder(encoding: str, errors: str) -> Any:
    return webencodings.IncrementalDecoder(find_encoding(encoding), errors)


def _blocks(chunks: Iterable[bytes], name: str, decoder: Any, encoding: str, limit: int) -> Iterator[list[str]]:
    done, rest = 0, ""
    for chunk in chunks:
        try:
            text = rest + decoder.decode(chunk, final=not chunk)
        except UnicodeDecodeError as error:
            _refuse_binary(b"\0" in error.object, name)
            line = done + error.object.count(b"\n", 0, error.start) + 1
            raise PolygonError(
                f"{name}, line {line}: not {encoding} text. Name its encoding, as in --encoding windows-1252."
            ) from None
        _refuse_binary("\0" in text, name)
        *lines, rest = text.split("\n")
        if max(len(rest), len(lines[0]) if lines else 0) > limit:
            raise PolygonError(f"{name}, line {done + 1}: longer than the limit of {limit:,} characters.")
        if not chunk and rest:
            if not done and "\r" in rest.strip():
                raise PolygonError(f"{name} ends its lines with carriage returns alone. Save it with line feeds.")
            lines.append(rest)
        done += len(lines)
        if lines:
            yield [line.rstrip("\r") for line in lines]


def _refuse_binary(has_nul: bool, name: str) -> None:
    if has_nul:
        raise PolygonError(f"{name} is a binary file, not text. (UTF-16 with no mark needs --encoding utf-16-le.)")


def _chunks(path: str | Path, name: str) -> Iterator[bytes]:
    """The decompressed bytes, ending with an empty chunk."""
    try:
        source: Any = nullcontext(sys.stdin.buffer) if path == STDIN else xopen(Path(path), "rb", threads=0)
        with source as stream:
            # read1 answers as soon as a person or a pipe has sent anything.
            read = stream.read if Path(path).is_file() else stream.read1
            while chunk := read(1 << 19):
                yield chunk
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise PolygonError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None
    yield b""
