"""Bilingual word lists, as people save them."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from babel import Locale, UnknownLocaleError

from polygon_hf.errors import PolygonError
from polygon_hf.text.tables import Table

MAX_ENTRIES = 2_000_000
HEADINGS = {"word", "words", "source", "src", "term", "translation", "translations", "target", "tgt", "trg"}
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?%?")


@dataclass
class WordList:
    first: str
    second: str
    path: Path
    entries: list[tuple[str, str]]
    unnamed: list[str]  # translations from a third or later column that no header names

    def check(self, known: Mapping[str, Container[str]]) -> None:
        """Compare the columns with the words of each language's text."""

        def foreign(words: list[str]) -> float:
            return sum(word not in known[self.second] for word in words) / len(words)

        def fit(a: str, b: str) -> int:
            return sum(x in known[a] and y in known[b] for x, y in self.entries)

        if fit(self.second, self.first) > 2 * fit(self.first, self.second) + 1:
            raise PolygonError(
                f"{self.path}: its columns look like {self.second} then {self.first}. "
                f"Pass it as {self.second}-{self.first}={self.path}."
            )
        if len(self.unnamed) > 2 and foreign(self.unnamed) > 0.9 and foreign([b for _, b in self.entries]) < 0.7:
            raise PolygonError(
                f"{self.path}: the third column does not look like {self.second}. "
                f"If it holds notes, add a header row that starts {self.first}, {self.second}, note."
            )


def read_word_list(item: str, languages: list[str], encoding: str) -> WordList:
    """Read `en-fr=FILE`. A row is a word and its translations, in more cells or joined by , ; / or |."""
    names, _, place = item.partition("=")
    pair = next(((a, b) for a in languages for b in languages if a != b and names == f"{a}-{b}"), None)
    if not pair or not place:
        raise PolygonError(
            f"--word_list takes two of {', '.join(languages)} and a file, as in en-fr=words.tsv: got {item}."
        )
    path = Path(place).expanduser()
    entries: list[tuple[str, str]] = []
    unnamed: list[str] = []
    columns: list[int] = []
    width = 0  # of the header. Cells beyond it are more translations.
    rows = Table(path, encoding, fallback=" ")
    for line, cells in rows:
        if cells[0].startswith("#"):
            continue
        cells = [cell.lower() for cell in cells]
        if not entries and (header := _header(cells, pair)):
            columns, width = header, max(i for i, cell in enumerate(cells) if cell) + 1
            continue
        cells = [cells[i] if i < len(cells) else "" for i in columns] + cells[width:] if columns else cells
        filled = [cell for cell in cells if cell] or [""]
        word, *others = filled[1:] if len(filled) > 2 and filled[0].isdigit() else filled  # a row's number
        others = others[:1] + [cell for cell in others[1:] if not _NUMBER.fullmatch(cell)]  # scores
        if not others and not entries:
            continue  # a title
        if rows.delimiter == " " and len(others) > 1 and not all(cell[-1] in ",;/|" for cell in others[:-1]):
            raise PolygonError(
                f"{path}, line {line}: more than two words with only spaces between. Use tabs or commas."
            )
        if not others and len(cells) < 2:
            raise PolygonError(
                f"{path}, line {line}: {word} has no translation, or another separator than the other rows."
            )
        parts = [part.strip() for cell in others for part in (re.split(r"[,;/|]", cell) if len(cell) > 1 else [cell])]
        unnamed += [] if columns else others[1:]
        entries += [(word, part) for part in parts if part]
        if len(entries) > MAX_ENTRIES:
            raise PolygonError(f"{path} has more than the limit of {MAX_ENTRIES:,} entries.")
    if not entries:
        raise PolygonError(f"{path} holds no pair of words. Put a word and its translation on each line.")
    return WordList(*pair, path, list(dict.fromkeys(entries)), unnamed)


def _header(cells: list[str], pair: tuple[str, str]) -> list[int] | None:
    """The columns to read, if this row names them."""

    def names(code: str) -> set[str]:
        bases = [re.split("[-_]", c)[0] for c in (code, *pair, "en")]
        found = {code.lower()}
        for viewer in bases:
            try:
                found.add(Locale.parse(viewer).languages.get(bases[0], code).lower())
            except UnknownLocaleError:
                continue
        return found

    first, second = ([i for i, cell in enumerate(cells) if cell in names(code)] for code in pair)
    if first and second:
        return first[:1] + second
    headed = [i for i, cell in enumerate(cells) if cell in HEADINGS]
    return headed if len(headed) > 1 else None
