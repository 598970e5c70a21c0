"""Rows of delimited files, as editors and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from polygon_hf.errors import PolygonError
from polygon_hf.text.reading import read_lines
from polygon_hf.text.words import normalise

DELIMITERS = "\t;,|"
SAMPLE = 200


class Table:
    """Iterates over (line number, cells) of each row that holds anything.

    The delimiter is whichever of tab, semicolon, comma and bar splits the most rows, or else `fallback`.
    """

    def __init__(self, path: Path, encoding: str, fallback: str) -> None:
        lines = read_lines(path, encoding)
        head = list(islice(lines, SAMPLE))
        if head and (declared := re.fullmatch(r'"?sep=(.)"?', head[0])):  # Excel's own hint
            self.delimiter, head[0] = declared[1], ""
        else:
            filled = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in head if line.strip() and line[0] != "#"]
            rows = {mark: sum(mark in line for line in filled) for mark in DELIMITERS}
            best = max(rows, key=rows.__getitem__)
            self.delimiter = best if 2 * rows[best] > len(filled) else fallback
        self.path, self._lines = path, chain(head, lines)

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        lines = (line.strip(" ") + "\n" for line in self._lines)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for row in reader:
                cells = [normalise(cell) for cell in row]
                if any(cells):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise PolygonError(f"{self.path}, line {line}: broken quoting ({error}).") from None
