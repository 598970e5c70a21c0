"""One column of a CSV or TSV file. Only its cells are replaced, so the others keep every byte."""

import re
from itertools import pairwise

from polygon_hf.documents.delimited import DELIMITERS, ONE_COLUMN, Row, Table
from polygon_hf.documents.job import Job
from polygon_hf.documents.prose import Translate, has_letters, translate_plain
from polygon_hf.errors import PolygonError

PREAMBLE = 10  # rows of titles and notes that may stand above the header
FORMULA = ("=", "+", "-", "@")  # a spreadsheet runs a cell that starts so
_KEY = re.compile(r"\S*[\d_/@]\S*")


def rewrite(text: str, job: Job, translate: Translate) -> str:
    lines = text.split("\n")
    table = Table((line.removesuffix("\r") for line in lines), job.name)
    delimiter = table.declared or _delimiter(table, job)
    sample = table.sample(delimiter)
    rows = list(table.rows(delimiter))
    if not sample:
        return text
    header, column = _find_column(sample, job)
    width, written = max(len(row.cells) for row in sample if row.line <= max(header, sample[0].line)), []
    for row, following in pairwise([*rows, Row(len(lines) + 1, [])]):
        raw = "\n".join(lines[row.line - 1 : following.line - 1])
        if header and row.line > header and any(map(str.strip, row.cells[width:])):
            raise job.error(row.line, "more cells than the table has columns. Quote the text")
        is_body = row.line > header and column < len(row.cells)
        written.append(_with_cell(raw, row.cells, column, delimiter, translate) if is_body else raw)
    return "\n".join(written)


def _delimiter(table: Table, job: Job) -> str:
    """The one that splits the most rows. Where the first row is not split, the commas below it are text."""
    order = "\t" if job.format == "tsv" else "," + DELIMITERS
    best = max(order, key=table.share_split)
    rows = table.sample(best)
    named = job.column is not None and any(_place(row, job.column) is not None for row in rows[:1])
    one_column = not rows or table.share_split(best) <= 0.5 or (named and len(rows[0].cells) == 1)
    return ONE_COLUMN if one_column and job.format != "tsv" else best


def _place(row: Row, name: str) -> int | None:
    cells = [cell.strip() for cell in row.cells]
    folded = [cell.casefold() for cell in cells]
    return cells.index(name) if name in cells else folded.index(name.casefold()) if name.casefold() in folded else None


def _find_column(sample: list[Row], job: Job) -> tuple[int, int]:
    """The header's line, or 0 if there is none, and the column's place."""
    top = next((row for row in sample[:PREAMBLE] if sum(map(bool, row.cells)) > 1), sample[0])
    header = top.line if all(has_letters(cell) and len(cell.split()) < 4 for cell in top.cells if cell) else 0
    if job.column is None:
        body = [row for row in sample if row.line > header]
        texts = {i for row in body for i, cell in enumerate(row.cells) if _is_prose(cell)}
        if len(texts) == 1:
            return header, texts.pop()
    elif job.column.isdecimal() and 0 < int(job.column) <= len(top.cells):
        return header, int(job.column) - 1
    else:
        for row in sample[:PREAMBLE]:
            if (place := _place(row, job.column)) is not None:
                return row.line, place
    problem = f"there is no column {job.column}." if job.column else "which column holds the text?"
    listed = ", ".join(" ".join(cell.split())[:30] for cell in top.cells[:10])
    raise PolygonError(f"{job.name}: {problem} Give --column a number, or one of: {listed}.")


def _is_prose(cell: str) -> bool:
    return has_letters(cell) and not cell.startswith("=") and (" " in cell.strip() or not _KEY.fullmatch(cell[:200]))


def _with_cell(raw: str, cells: list[str], column: int, delimiter: str, translate: Translate) -> str:
    text = cells[column].strip(" ")
    if text.startswith("=") or (translation := translate_plain(text, translate)) == text:
        return raw
    # However a cell is quoted, it spans one piece of the row, and one more for each delimiter that it holds.
    pieces = raw.removesuffix("\r").split(delimiter)
    start = column + sum(cell.count(delimiter) for cell in cells[:column])
    end = start + 1 + text.count(delimiter)
    old = delimiter.join(pieces[start:end])
    if translation.lstrip().startswith(FORMULA):
        translation = "'" + translation
    bare_marks = delimiter == "\t" and (text.startswith('"') or not translation.startswith('"'))
    # A spreadsheet may split a CSV file at either mark, and would then run what follows as a formula.
    unsafe = set("\t\n" if delimiter == "\t" else f"{delimiter},;\n") | set("" if bare_marks else '"')
    if old.strip(" ") != text or not unsafe.isdisjoint(translation):
        translation = '"' + translation.replace('"', '""') + '"'
    pieces[start:end] = [translation]
    return delimiter.join(pieces) + "\r" * raw.endswith("\r")
