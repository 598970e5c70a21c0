"""Rows of CSV and TSV files, as editors, spreadsheets and programs save them."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from polygon_hf.documents import MAX_RECORD
from polygon_hf.errors import PolygonError

DELIMITERS = "\t;,|"
ONE_COLUMN = "\x1f"  # a delimiter that no text holds
SAMPLE = 200  # lines


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


class Table:
    """A file whose first rows can be tried with each delimiter, before all are read with one."""

    def __init__(self, lines: Iterable[str], name: str) -> None:
        self.name, self._rest = name, iter(lines)
        self._head = list(islice(self._rest, SAMPLE))
        self.declared = None
        if self._head and (hint := re.fullmatch(r'"?sep=(.)"? *', self._head[0])):  # Excel's own
            self.declared, self._head[0] = hint[1], ""

    def sample(self, delimiter: str) -> list[Row]:
        """The first rows that hold anything, up to one that is broken."""
        return self._try(_Parser(self.name, delimiter))

    def share_split(self, delimiter: str) -> float:
        """The share of the first rows that have more than one cell. Comments do not count."""
        rows = [row for row in self.sample(delimiter) if not row.cells[0].startswith("#")]
        return sum(len(row.cells) > 1 for row in rows) / max(len(rows), 1)

    def rows(self, delimiter: str) -> Iterator[Row]:
        """Every row, blank ones too. This reads the file, so it can be called once."""
        parser = _Parser(self.name, delimiter)
        self._try(parser)  # shows it whether the file quotes its cells
        return parser.rows(chain(self._head, self._rest))

    def _try(self, parser: "_Parser") -> list[Row]:
        rows = []
        with suppress(PolygonError):
            for row in parser.rows(self._head):
                rows.append(row)
        return [row for row in rows if not row.is_blank]


class _Parser:
    """Reads quoting as CSV defines it, or with backslashes.

    Most files with tabs or with one column quote nothing, and a quotation mark in them is text. So there a row is
    taken as quoted only if it is well formed and swallows no other row.
    """

    def __init__(self, name: str, delimiter: str) -> None:
        self.name, self.delimiter = name, delimiter
        self.may_be_bare = delimiter in ("\t", ONE_COLUMN)
        self.seen_bare_mark = False
        if csv.field_size_limit() < MAX_RECORD:
            csv.field_size_limit(MAX_RECORD)  # the module has one limit for the whole process

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        self.lines = (line.strip(" ").replace("\r", " ") for line in lines)
        self.ahead: deque[str] = deque()  # lines that were looked at, and belong to no row yet
        self.width = 0  # of the last row
        number = 1
        while (line := self.ahead.popleft() if self.ahead else next(self.lines, None)) is not None:
            cells, length = self._with_marks(line, number) if '"' in line else (self._split(line), 1)
            yield Row(number, cells)
            number += length
            self.width = len(cells) if line else self.width

    def _split(self, line: str) -> list[str]:
        return (line.split() or [""]) if self.delimiter == " " else line.split(self.delimiter)

    def _with_marks(self, line: str, number: int) -> tuple[list[str], int]:
        """The cells of the row that starts with `line`, and how many lines it takes."""
        bare = self._split(line)
        try:
            cells, length = self._quoted(line)
        except csv.Error as error:
            if not self.may_be_bare:
                raise PolygonError(f"{self.name}, line {number}: broken quoting ({error}).") from None
            self.seen_bare_mark |= "end of data" not in str(error)  # a sample may end inside a cell
            return bare, 1
        if self.delimiter == "\t":
            if cells == bare or (length > 1 and self._are_whole_rows(line, length)):
                self.seen_bare_mark = True
                return bare, 1
            if self.seen_bare_mark and length == 1 and '""' not in line:
                return bare, 1
        for _ in range(length - 1):
            self.ahead.popleft()
        return cells, length

    def _quoted(self, line: str) -> tuple[list[str], int]:
        try:
            return self._parse(line, None)
        except csv.Error:
            if not any('\\"' in text for text in (line, *self.ahead)):
                raise
            return self._parse(line, "\\")

    def _parse(self, line: str, escape: str | None) -> tuple[list[str], int]:
        lines = (text + "\n" for text in chain([line], self._look_ahead()))
        reader = csv.reader(lines, delimiter=self.delimiter, escapechar=escape, skipinitialspace=True, strict=True)
        return next(reader), reader.line_num

    def _look_ahead(self) -> Iterator[str]:
        yield from self.ahead
        for line in self.lines:
            self.ahead.append(line)
            yield line

    def _are_whole_rows(self, line: str, length: int) -> bool:
        lines = [line, *islice(self.ahead, length - 1)]
        if any('""' in text for text in lines):  # only a program that quotes doubles a mark
            return False
        widths = {len(self._split(text)) for text in lines if text}
        return widths == {self.width or len(self._split(line))} and widths != {1}
