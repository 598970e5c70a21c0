"""Finds the delimiter and the header of a table of text, and turns its rows into records."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polygon_hf.documents.delimited import DELIMITERS, ONE_COLUMN, Row, Table
from polygon_hf.errors import PolygonError
from polygon_hf.text import languages
from polygon_hf.text.columns import Record, Selection, is_identifier

PREAMBLE = 10  # rows of titles and notes that may stand above a header
_NAME = re.compile(r"[\w#-]*( [\w-]+)?")  # of a column


@dataclass
class Layout:
    delimiter: str
    columns: list[str]
    header_line: int = 0  # 0 if there is none


def records(table: Table, usual: str, wanted: Selection) -> Iterator[Record]:
    """The rows under the header. `usual` is the delimiter that the file's name promises."""
    layout = _with_known_header(table, usual, wanted) or _without_known_header(table, usual, wanted)
    width = len(layout.columns)
    places = {column: layout.columns.index(column) for column in layout.columns if column or width == 1}
    for row in table.rows(layout.delimiter):
        empty_line = width > 1 and row.cells == [""]  # in a table of one column, it is an empty cell
        if row.line <= layout.header_line or empty_line:
            continue
        if any(map(str.strip, row.cells[width:])):
            raise PolygonError(f"{table.name}, line {row.line}: more cells than the table has columns. Quote the text.")
        cells = row.cells + [""] * (width - len(row.cells))
        yield {column: cells[place] for column, place in places.items()}


def _one_column(usual: str) -> str:
    return "\t" if usual == "\t" else ONE_COLUMN


def _delimiters(table: Table, usual: str) -> list[str]:
    """Those that split most rows, the likeliest first."""
    if table.declared:
        return [table.declared]
    shares = {mark: table.share_split(mark) for mark in dict.fromkeys(usual + DELIMITERS)}
    return sorted((mark for mark, share in shares.items() if share > 0.5), key=lambda mark: -shares[mark])


def _with_known_header(table: Table, usual: str, wanted: Selection) -> Layout | None:
    """The layout in which the earliest row names the wanted column."""
    found = []
    for delimiter in [*_delimiters(table, usual), _one_column(usual)]:
        rows = table.sample(delimiter)
        for i, row in enumerate(rows[:PREAMBLE]):
            if _is_header(row, rows[i + 1 :], wanted, at_top=i == 0):
                found.append(Layout(delimiter, [cell.strip() for cell in row.cells], row.line))
                break
    # A lone name is the header of one column, whose text may hold any delimiter.
    return min(found, key=lambda layout: (layout.header_line, _splits_text(layout, usual)), default=None)


def _splits_text(layout: Layout, usual: str) -> bool:
    return len(layout.columns) == 1 and layout.delimiter != _one_column(usual)


def _is_header(row: Row, below: Sequence[Row], wanted: Selection, at_top: bool) -> bool:
    cells = [cell.strip() for cell in row.cells]
    if cells[0].isdigit():
        return False
    for name in wanted.named(cells):
        place = cells.index(name)
        # A language's name may also be a note above the table, or the value of a column.
        is_note = not at_top and not wanted.column and name.lower() in languages.names(wanted.language)
        is_value = any(other.cells[place : place + 1] == [row.cells[place]] for other in below[:1])
        if not (is_note or is_value or name.isdigit()):
            return True
    return False


def _without_known_header(table: Table, usual: str, wanted: Selection) -> Layout:
    """Columns are then called 1, 2, 3. Under a header of other names, they keep those."""
    for delimiter in _delimiters(table, usual):
        rows = table.sample(delimiter)
        if not rows:
            break
        numbered = [_is_numbered(row) for row in rows]
        if usual == "\t" != delimiter and not (all(numbered[1:]) or table.declared):
            continue  # the commas of a TSV file are text
        first = [cell.strip() for cell in rows[0].cells]
        numbers = [str(i + 1) for i in range(len(first))]
        all_names = all(map(_NAME.fullmatch, first)) and any(first[1:])  # a title fills only the first cell
        has_header = all_names and len(rows) > 1 and not numbered[0] and all(numbered[1:])
        if wanted.column in numbers or (all(numbered) and not wanted.column):
            return Layout(delimiter, numbers, rows[0].line if has_header else 0)
        if has_header:
            return Layout(delimiter, first, rows[0].line)
        error = wanted.which_column(first)
        raise PolygonError(f"{error} With no header, give its number; if each line is all text, add ?format=text.")
    for row in table.sample(_one_column(usual))[:1]:
        if len(row.cells) == 1 and languages.is_known_code(label := row.cells[0].strip()):
            raise PolygonError(
                f"{table.name}: its one column is called {label}, not {wanted.language}. "
                f"If it is the right text, add ?column={label} to the path."
            )
    return Layout(_one_column(usual), ["1"])


def _is_numbered(row: Row) -> bool:
    """Whether the row has a number or a key beside its text, as a header does not."""
    return len(row.cells) > 1 and (is_identifier(row.cells[0]) or row.cells[-1].strip().isdigit())
