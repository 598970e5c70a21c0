"""Bilingual word lists, as people save them."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from polygon_hf.documents.delimited import DELIMITERS, Table
from polygon_hf.errors import PolygonError
from polygon_hf.text.languages import closest, is_tag, names
from polygon_hf.text.reading import OpenFile
from polygon_hf.text.words import normalise

MAX_ENTRIES = 2_000_000
HEADINGS = {"word", "words", "source", "src", "term", "translation", "translations", "target", "tgt", "trg"}
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?%?")
_SPACED_ROW = re.compile(r"[^\s,;|]+ +[^\s,;|]+([,;|] +[^\s,;|]+)*")  # dog chien, toutou
_MARKED_ROW = re.compile(r"[^\s,;|]+ *[,;|]")  # dog, chien

Entry = tuple[str, str]  # a word or phrase, and one translation


@dataclass
class WordList:
    first: str
    second: str
    path: Path
    entries: list[Entry]  # in the file's own letter case
    unnamed: list[str]  # translations from a third or later column that no header names
    tabbed: bool = True  # if not, spaces and marks alone showed where a row parts

    @property
    def origin(self) -> tuple[str, str, list[Entry]]:
        """What a run's record knows the list by. Records of every format hold its digest, so it must not change."""
        return self.first, self.second, list(dict.fromkeys((a.lower(), b.lower()) for a, b in self.entries))

    def describe(self, used: int) -> str:
        overruled = "; a later list overrules the others" if used < len(self.entries) else ""
        return f"{self.path}: {used:,} of {len(self.entries):,} entries are used{overruled}."

    def check(self, known: Mapping[str, Container[str]]) -> None:
        """Compare the columns with the words of each language's text, which are in lower case."""
        entries = [(a.lower(), b.lower()) for a, b in self.entries]

        def foreign(words: Sequence[str]) -> float:
            return sum(word.lower() not in known[self.second] for word in words) / len(words)

        def fit(a: str, b: str) -> int:
            return sum(x in known[a] and y in known[b] for x, y in entries)

        def mostly_in(language: str, other: str, words: Sequence[str]) -> bool:
            only = sum(word in known[language] and word not in known[other] for word in words)
            return len(words) > 2 and 2 * only > len(words)

        if fit(self.second, self.first) > 2 * fit(self.first, self.second) + 1:
            raise PolygonError(
                f"{self.path}: its columns look like {self.second} then {self.first}. "
                f"Pass it as {self.second}-{self.first}={self.path}."
            )
        if len(self.unnamed) > 2 and foreign(self.unnamed) > 0.9 and foreign([b for _, b in entries]) < 0.7:
            raise PolygonError(
                f"{self.path}: the third column does not look like {self.second}. "
                f"If it holds notes, add a header row that starts {self.first}, {self.second}, note."
            )
        title = entries[0][1]
        if not self.tabbed and len(entries) > 1 and title in known[self.first] and title not in known[self.second]:
            raise PolygonError(
                f"{self.path}: is its first row, {' '.join(self.entries[0])}, a title? Start a title with #, "
                "or else put a tab between each word and its translations."
            )
        # "dog chien, toutou" and "ice cream, glace" have one shape, so only their words show a wrong reading.
        rows = [(a, b) for a, b in dict(reversed(entries)).items() if a != b]
        first_translations, last_words = [b for _, b in rows], [a.rpartition(" ")[2] for a, _ in rows]
        cut_early = not self.tabbed and mostly_in(self.first, self.second, first_translations)
        if cut_early or mostly_in(self.second, self.first, last_words):
            raise PolygonError(
                f"{self.path}: its rows do not part into {self.first} and {self.second} where they seem to. "
                "Put a tab between each word and its translations."
            )


def in_force(word_lists: Sequence[WordList]) -> list[list[Entry]]:
    """The entries of each list that hold. A later list overrules what an earlier one says of its first column."""
    settled: set[tuple[str, str, str]] = set()  # a word's language, that of its translations, and the word
    kept = []
    for word_list in reversed(word_lists):
        first, second = word_list.first, word_list.second
        kept.append(
            [
                (a, b)
                for a, b in word_list.entries
                if (first, second, a.lower()) not in settled and (second, first, b.lower()) not in settled
            ]
        )
        settled.update((first, second, word.lower()) for word, _ in kept[-1])
    return kept[::-1]


def by_direction(word_lists: Sequence[WordList]) -> dict[tuple[str, str], list[Entry]]:
    """The entries in force, there and back. Those of the last list come first."""
    listed = defaultdict(list)
    for word_list, entries in zip(word_lists[::-1], in_force(word_lists)[::-1], strict=True):
        for word, translation in entries:
            listed[word_list.first, word_list.second].append((word, translation))
            listed[word_list.second, word_list.first].append((translation, word))
    return dict(listed)


def read_word_list(item: str, languages: list[str], encoding: str) -> WordList:
    """Read `en-fr=FILE`."""
    codes, _, place = item.partition("=")
    pair = next(((a, b) for a in languages for b in languages if a != b and codes == f"{a}-{b}"), None)
    if not pair or not place:
        raise PolygonError(
            f"--word_list takes two of {', '.join(languages)} and a file, as in en-fr=words.tsv: got {item}."
        )
    path = Path(place).expanduser()
    return parse_word_list(OpenFile(path, encoding).lines(), pair, path)


def parse_word_list(lines: Iterable[str], pair: tuple[str, str], path: Path) -> WordList:
    """A row is a word and its translations, in more cells or joined by , ; / or |."""
    table = Table(lines, str(path))
    delimiter = table.declared or _delimiter(table, path)
    entries: list[Entry] = []
    unnamed: list[str] = []
    columns: list[int] = []
    width = 0  # of the header. Cells beyond it are more translations.
    for line, raw in table.rows(delimiter):
        cells = [normalise(cell) for cell in raw]
        only_marks = delimiter == " " and len(cells) == 1 and not cells[0].strip(DELIMITERS)
        if not any(cells) or only_marks or cells[0].startswith("#"):
            continue
        if not entries and (header := _header(cells, pair)):
            columns, width = header, max(i for i, cell in enumerate(cells) if cell) + 1
            continue
        cells = [cells[i] if i < len(cells) else "" for i in columns] + cells[width:] if columns else cells
        filled = [cell for cell in cells if cell] or [""]
        word, *others = filled[1:] if len(filled) > 2 and filled[0].isdigit() else filled  # a row's number
        others = others[:1] + [cell for cell in others[1:] if not _NUMBER.fullmatch(cell)]  # scores
        if not others and not entries:
            continue  # a title
        if delimiter == " " and len(others) > 1 and not all(cell[-1] in ",;/|" for cell in others[:-1]):
            raise PolygonError(
                f"{path}, line {line}: more than two words with only spaces between. Use tabs or commas."
            )
        if not others and len(cells) < 2:
            raise PolygonError(
                f"{path}, line {line}: {word} has no translation, or another separator than the other rows."
            )
        parts = [part for cell in others for part in _alternatives(cell, word)]
        unnamed += [] if columns else [cell.rstrip(DELIMITERS) for cell in others[1:]]
        entries += [(word, part) for part in parts if part]
        if len(entries) > MAX_ENTRIES:
            raise PolygonError(f"{path} has more than the limit of {MAX_ENTRIES:,} entries.")
    if not entries:
        raise PolygonError(f"{path} holds no pair of words. Put a word and its translation on each line.")
    return WordList(*pair, path, list(dict.fromkeys(entries)), unnamed, delimiter == "\t")


def _alternatives(cell: str, word: str) -> list[str]:
    """The translations in one cell. A mark that the word itself has, as km/h does, parts nothing."""
    marks = "".join(mark for mark in ",;/|" if mark not in word)
    return [part.strip() for part in re.split(f"[{marks}]", cell)] if marks and len(cell) > 1 else [cell]


def _delimiter(table: Table, path: Path) -> str:
    """What stands between a word and its translations, among which other marks may stand."""
    shares = {mark: table.share_split(mark) for mark in DELIMITERS}
    if shares["\t"] > 0.5:
        return "\t"
    lines = [normalise(row.cells[0]).rstrip(DELIMITERS) for row in table.sample("\t")]
    lines = [line for line in lines if line and not line.startswith("#")]
    spaced = 2 * sum(bool(_SPACED_ROW.fullmatch(line)) for line in lines) > len(lines)
    marked = path.suffix.lower() == ".csv" or any(map(_MARKED_ROW.match, lines))
    if max(shares.values()) <= 0.5 or (spaced and not marked):
        return " "

    def rank(mark: str) -> tuple[int, int, int]:
        """A list within a cell has spaces after its marks, and comes after the first cell."""
        rows = [row.cells for row in table.sample(mark) if len(row.cells) > 1]
        return -len(rows), sum(cells[1].startswith(" ") for cells in rows), sum(len(cells[0]) for cells in rows)

    return min((mark for mark, share in shares.items() if share == max(shares.values())), key=rank)


def _header(cells: list[str], pair: tuple[str, str]) -> list[int] | None:
    """The columns to read, if this row names them."""

    def places(code: str) -> list[int]:
        labels = names(code, pair) | {(closest(code, filter(is_tag, cells)) or code).lower()}
        return [i for i, cell in enumerate(cells) if cell.lower() in labels]

    first, second = map(places, pair)
    if first and second and first[0] not in second:
        return first[:1] + second
    headed = [i for i, cell in enumerate(cells) if cell.lower() in HEADINGS]
    return headed if len(headed) > 1 else None
