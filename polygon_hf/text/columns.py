"""Finds a language's text among the columns of a table, a dataset or a translation memory."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

from polygon_hf.errors import PolygonError
from polygon_hf.text import languages

Record = Mapping[str, Any]

TEXT_NAMES = ("text", "sentence")
SAMPLE = 50  # records that the choice of a column rests on
# A number, a date, a key or an address.
_IDENTIFIER = re.compile(r"[\W\d_]+|(?=.*[\d_/])[!-~]+")
_LABEL = re.compile(r" *[A-Za-z-]+ *")


def is_identifier(cell: str) -> bool:
    return _IDENTIFIER.fullmatch(cell.strip()[:200]) is not None


@dataclass
class Selection:
    """What is wanted of the records called `name`: the text of `language`, or the column and split that were given."""

    name: str
    language: str
    column: str | None = None
    split: str | None = None

    def named(self, columns: Sequence[str]) -> list[str]:
        """The columns whose names say that they hold the text, the likeliest first."""
        if self.column:
            return _called([self.column], columns)
        coded = languages.closest(self.language, [c for c in columns if c == self.language or languages.is_tag(c)])
        return ([coded] if coded else []) + _called([*sorted(languages.names(self.language)), *TEXT_NAMES], columns)

    def choose(self, sample: Sequence[Record]) -> str:
        columns = list(dict.fromkeys(column for record in sample for column in record))
        values = {column: [record.get(column) for record in sample] for column in columns}
        texts = [column for column in columns if _holds_text(values[column])]
        # A column called `id` or `no` seldom holds Indonesian or Norwegian, so its name alone is not believed.
        choices = [c for c in self.named(columns) if c in texts or self.column or c.lower() in TEXT_NAMES]
        if any(_holds_sentences(values[column]) for column in choices):
            choices = [column for column in choices if not _holds_labels(values[column])]
        if not choices and not self.column:
            filled = [column for column in texts if any(values[column])]
            choices = texts if len(columns) == 1 else filled if len(filled) == 1 else []
        if not choices:
            raise self.which_column(columns)
        return choices[0]

    def which_column(self, columns: Sequence[str]) -> PolygonError:
        listed = ", ".join(" ".join(column.split())[:30] for column in columns[:10])
        problem = f"there is no column {self.column}." if self.column else "which column holds the text?"
        return PolygonError(f"{self.name}: {problem} Add ?column=NAME to the path, one of: {listed}.")

    def texts(self, records: Iterable[Record]) -> Iterator[str]:
        """One text for each record, even if it is blank, so that aligned sources stay aligned."""
        records = map(_flat, self._of_split(records) if self.split else records)
        sample = list(islice(records, SAMPLE))
        if not sample:
            return
        column = self.choose(sample)
        for number, record in enumerate(chain(sample, records), 1):
            text = _as_text(record[column]) if column in record else None
            if text is None:
                raise PolygonError(f"{self.name}, row {number}: {column} is missing or is not text.")
            yield text

    def segments(self, units: Iterable[Mapping[str, str]]) -> Iterator[str]:
        """One text for each unit of a translation memory, whose tags may differ from unit to unit."""

        @cache
        def tag_among(tags: tuple[str, ...]) -> str | None:
            return languages.closest(self.column or self.language, tags)

        found = False
        tags: tuple[str, ...] = ()
        for unit in units:
            tag = tag_among(tags := tuple(unit))
            found = found or tag is not None
            yield unit[tag] if tag else ""
        if tags and not found:
            raise PolygonError(
                f"{self.name} has no segment in {self.column or self.language}. "
                f"Add ?column=TAG to the path, with a tag such as {' or '.join(tags[:10])}."
            )

    def _of_split(self, records: Iterable[Record]) -> Iterator[Record]:
        found = False
        for record in records:
            columns = _called(["split"], list(record))
            if not columns:
                raise self.no_splits()
            if str(record[columns[0]]).strip() == self.split:
                found = True
                yield record
        if not found:
            raise PolygonError(f"{self.name} has no row whose split is {self.split}.")

    def no_splits(self) -> PolygonError:
        return PolygonError(f"{self.name} has no column called split. Name the file of that split, without ?split=.")


def _called(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    return [column for name in names for column in columns if column.strip().lower() == name.lower()]


def _flat(record: Record) -> Record:
    """The Hub's translation datasets nest their languages in one column."""
    return record["translation"] if isinstance(record.get("translation"), dict) else record


def _as_text(value: object) -> str | None:
    """A list of sentences becomes lines, and a missing value is blank. None for a value of another type."""
    if isinstance(value, str | None):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str | None) for item in value):
        return "\n".join(filter(None, value))
    return None


def _holds_text(values: Iterable[object]) -> bool:
    texts = [_as_text(value) for value in values if value not in (None, "")]
    return 2 * sum(text is None or is_identifier(text) for text in texts) <= len(texts)


def _holds_sentences(values: Sequence[object]) -> bool:
    return 2 * sum((_as_text(value) or "").count(" ") > 1 for value in values) > len(values)


def _holds_labels(values: Sequence[object]) -> bool:
    """Whether every value is one ASCII word, like a key or a category."""
    return all(isinstance(value, str) and _LABEL.fullmatch(value) for value in values)
