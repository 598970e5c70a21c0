"""Where text comes from: files, folders and datasets on the Hub."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from urllib.parse import parse_qsl

from polygon_hf.documents import formats, leipzig
from polygon_hf.errors import PolygonError, suggest
from polygon_hf.settings import NEXT_SET
from polygon_hf.storage import digest, file_digest
from polygon_hf.text import languages
from polygon_hf.text.columns import Record, Selection
from polygon_hf.text.files import read_texts
from polygon_hf.text.words import normalise

MAX_LANGUAGES = 50
FILE_SUFFIXES = {".txt", *formats.BY_SUFFIX, *formats.COMPRESSED}
LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
QUERY_KEYS = ("column", "config", "format", "split", "revision")

Files = list[tuple[str, str]]  # languages, each with its place


def parse_assignments(items: Iterable[str], option: str) -> Files:
    """["en=a.txt"] as [("en", "a.txt")]."""
    pairs = []
    for item in items:
        code, _, place = item.partition("=")
        if not place:
            raise PolygonError(f"--{option} takes LANGUAGE=PATH, as in en=english.txt, but got {item}.")
        if not languages.CODE.fullmatch(code):
            raise PolygonError(f"--{option}: unknown language code {code}. Use an ISO code such as en, deu or pt-BR.")
        pairs.append((code, place))
    if len(dict(pairs)) > MAX_LANGUAGES:
        raise PolygonError(f"--{option} names {len(dict(pairs))} languages. The limit is {MAX_LANGUAGES}.")
    languages.check_distinct(code for code, _ in pairs)
    return pairs


def parse_sets(items: Iterable[str], option: str) -> list[Files]:
    """Sets of aligned files. NEXT_SET or a repeated language starts the next one."""
    sets: list[Files] = [[]]
    for item in items:
        pairs = [] if item == NEXT_SET else parse_assignments([item], option)
        if not pairs or pairs[0][0] in dict(sets[-1]):
            sets.append([])
        sets[-1] += pairs
    for files in sets:
        if len(files) == 1:
            raise PolygonError(f"--{option} needs a file in another language beside {files[0][1]}.")
    return [files for files in sets if files]


def read_aligned(pairs: Files, option: str, encoding: str, known: Iterable[str]) -> dict[str, list[str]]:
    """One set of line-aligned files in the known languages, without the lines that are blank in all."""
    check_known(pairs, option, known)
    rows = [row for row in zip_aligned([Source(code, place, encoding) for code, place in pairs], option) if any(row)]
    if not rows:
        raise PolygonError(f"--{option}: {pairs[0][1]} is empty.")
    return {code: [row[i] for row in rows] for i, (code, _) in enumerate(pairs)}


def check_known(pairs: Iterable[tuple[str, str]], option: str, known: Iterable[str]) -> None:
    known = list(known)
    for code, _ in pairs:
        if code not in known:
            other = languages.closest(code, known)
            advice = f"Here that language is called {other}." if other else f"The languages are {', '.join(known)}."
            raise PolygonError(f"--{option}: unknown language code {code}. {advice}")


def zip_aligned(sources: Sequence["Source"], option: str) -> Iterator[list[str]]:
    """Normalised rows of aligned sources. Blank lines at the end of a file do not count."""
    counts = [0] * len(sources)
    twins = [(i, j) for j, b in enumerate(sources) for i, a in enumerate(sources[:j]) if a.place == b.place]
    for number, row in enumerate(zip_longest(*(source.rows() for source in sources)), 1):
        cells = [normalise(line or "") for line in row]
        whole = None not in row
        counts = [number if whole or cell else n for n, cell in zip(counts, cells, strict=True)]
        twins = [(i, j) for i, j in twins if cells[i] == cells[j]]
        if whole:
            yield cells
    if len(set(counts)) > 1:
        sizes = ", ".join(f"{source.place} has {n:,}" for source, n in zip(sources, counts, strict=True))
        raise PolygonError(f"--{option} files must have the same number of lines: {sizes}.")
    if twins and any(counts):
        first, second = (sources[i] for i in twins[0])
        raise PolygonError(
            f"--{option}: {first.language} and {second.language} read the same text from {first.place}. "
            "Give each its own file, or its own ?column=NAME."
        )


@dataclass
class Source:
    """Lines of one language from `place`: a path or a Hub id, optionally with ?column=...&format=...&split=..."""

    language: str
    place: str
    encoding: str = "utf-8"
    query: dict[str, str] = field(init=False)
    files: list[Path] = field(init=False)  # none for a dataset on the Hub

    def __post_init__(self) -> None:
        self.query = {}
        if "?" in self.place and not Path(self.place).exists():
            self.place, _, query = self.place.rpartition("?")
            self.query = dict(parse_qsl(query))
        for key in self.query.keys() - QUERY_KEYS:
            raise PolygonError(f"{self.place}: unknown setting {key}.{suggest(key, QUERY_KEYS)}")
        path = Path(self.place).expanduser()
        if path.is_dir():
            self.files = _files_below(path)
            if not self.files:
                raise PolygonError(f"The folder {self.place} holds no files.")
        elif path.exists():
            self.files = [path]
        elif self._could_be_hub_id(path):
            self.files = []
        else:
            raise PolygonError(f"No such file or folder: {self.place}")
        self._check_query()

    def _check_query(self) -> None:
        for key in self.query.keys() & ({"config", "revision"} if self.files else {"format"}):
            kind = "a dataset on the Hub" if self.files else "a file or a folder"
            raise PolygonError(f"{self.place}: ?{key}= applies only to {kind}.")
        if (name := self.query.get("format", "text")) not in formats.NAMES:
            raise PolygonError(f"{self.place}: unknown format {name}. The formats are {', '.join(formats.NAMES)}.")

    def _could_be_hub_id(self, path: Path) -> bool:
        suffixes = FILE_SUFFIXES | {f".{self.language}"}
        shaped = re.fullmatch(r"\w[\w.-]*/[\w.-]+", self.place)
        return bool(shaped) and path.suffix not in suffixes and not path.parent.exists()

    def fingerprint(self) -> str:
        """Changes when the content does, and not when a file is moved."""
        if not self.files:
            from huggingface_hub import dataset_info

            try:
                self.query["revision"] = dataset_info(self.place, revision=self.query.get("revision")).sha or "main"
            except Exception as error:  # the client raises the errors of whichever HTTP library it uses
                kind = type(error).__name__
                raise PolygonError(f"{self.place} is not a file, a folder or a dataset on the Hub ({kind}).") from None
            return digest([self.place, self.query, self.language])
        for file in self.files:
            if not file.is_file():
                raise PolygonError(f"{file} is a pipe or a device. Save the text to a file first.")
        contents = [(_suffix(file), file_digest(file)) for file in self.files]
        return digest([contents, self.query, self.encoding, self.language])

    def __iter__(self) -> Iterator[str]:
        """Lines of running text. A cell of several lines gives several."""
        for text in self._texts(aligned=False):
            yield from text.split("\n")

    def rows(self) -> Iterator[str]:
        """One text for each line, row, cue or unit, to stand beside the same row of another source."""
        return self._texts(aligned=True)

    def _texts(self, aligned: bool) -> Iterator[str]:
        column = self.query.get("column")
        if not self.files:
            yield from Selection(self.place, self.language, column).texts(self._hub())
        for file in self.files:
            wanted = Selection(str(file), self.language, column, self.query.get("split"))
            yield from read_texts(file, self.encoding, self.query.get("format"), wanted, aligned)

    def _hub(self) -> Iterable[Record]:
        from datasets import load_dataset

        get = self.query.get
        try:
            return load_dataset(
                self.place, get("config"), split=get("split", "train"), revision=get("revision"), streaming=True
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise PolygonError(f"Cannot load the dataset {self.place}: {error}") from None


def _suffix(file: Path) -> str:
    """As much of a file's name as bears on how it is read."""
    return formats.suffix(file) if formats.suffix(file) in FILE_SUFFIXES else ".txt"


def _files_below(folder: Path) -> list[Path]:
    """All but hidden files and litter. Links are followed, and a folder that is reached twice is read once."""

    def refuse(error: OSError) -> None:
        raise PolygonError(f"Cannot read {error.filename}: {error.strerror}.")

    files, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_litter(name))
        files += [Path(parent, name) for name in names if not _is_litter(name)]
    for file in files:
        if not file.exists():
            raise PolygonError(f"{file} is a link to a file that is not there.")
    return leipzig.without_companions(sorted(file for file in files if file.is_file()))


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in LITTER
