"""Where text comes from: files, folders and datasets on the Hub."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from polygon_hf.errors import PolygonError, suggest
from polygon_hf.storage import digest, file_digest
from polygon_hf.text.reading import read_lines
from polygon_hf.text.tables import Table
from polygon_hf.text.words import normalise

MAX_LANGUAGES = 50
CODE = re.compile(r"[a-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}")
COMPRESSED = {".gz", ".xz", ".bz2", ".zst"}
FILE_SUFFIXES = {".txt", ".jsonl", ".json", ".parquet", ".csv", ".tsv", *COMPRESSED}
LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
QUERY_KEYS = ("column", "config", "split", "revision")


def parse_assignments(items: Iterable[str], option: str) -> list[tuple[str, str]]:
    """["en=a.txt"] as [("en", "a.txt")]."""
    pairs = []
    for item in items:
        code, _, place = item.partition("=")
        if not place:
            raise PolygonError(f"--{option} takes LANGUAGE=PATH, as in en=english.txt, but got {item}.")
        if not CODE.fullmatch(code):
            raise PolygonError(f"--{option}: unknown language code {code}. Use an ISO code such as en, deu or pt-BR.")
        pairs.append((code, place))
    if len(dict(pairs)) > MAX_LANGUAGES:
        raise PolygonError(f"--{option} names {len(dict(pairs))} languages. The limit is {MAX_LANGUAGES}.")
    return pairs


def read_aligned(items: Iterable[str], option: str, encoding: str, known: Iterable[str]) -> dict[str, list[str]]:
    """Line-aligned files in two or more of the known languages, without the lines that are blank in all."""
    pairs = parse_assignments(items, option)
    check_known(pairs, option, known)
    if len(dict(pairs)) < max(2, len(pairs)):
        raise PolygonError(f"--{option} needs one file for each of two or more languages, as in en=a.txt fr=b.txt.")
    rows = [row for row in zip_aligned([Source(code, place, encoding) for code, place in pairs], option) if any(row)]
    if not rows:
        raise PolygonError(f"--{option}: {pairs[0][1]} is empty.")
    return {code: [row[i] for row in rows] for i, (code, _) in enumerate(pairs)}


def check_known(pairs: Iterable[tuple[str, str]], option: str, known: Iterable[str]) -> None:
    known = list(known)
    for code, _ in pairs:
        if code not in known:
            raise PolygonError(f"--{option}: unknown language code {code}. The languages are {', '.join(known)}.")


def zip_aligned(sources: Sequence["Source"], option: str) -> Iterator[list[str]]:
    """Normalised rows of aligned sources. Blank lines at the end of a file do not count."""
    counts = [0] * len(sources)
    for number, row in enumerate(zip_longest(*sources), 1):
        cells = [normalise(line or "") for line in row]
        whole = None not in row
        counts = [number if whole or cell else n for n, cell in zip(counts, cells, strict=True)]
        if whole:
            yield cells
    if len(set(counts)) > 1:
        sizes = ", ".join(f"{source.place} has {n:,}" for source, n in zip(sources, counts, strict=True))
        raise PolygonError(f"--{option} files must have the same number of lines: {sizes}.")


@dataclass
class Source:
    """Lines of one language from `place`: a path or a Hub id, optionally with ?column=...&config=...&split=..."""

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
            self.files = sorted(f for f in path.rglob("*") if f.is_file() and not _is_litter(f.relative_to(path)))
            if not self.files:
                raise PolygonError(f"The folder {self.place} holds no files.")
        elif path.exists():
            self.files = [path]
        elif self._could_be_hub_id(path):
            self.files = []
        else:
            raise PolygonError(f"No such file or folder: {self.place}")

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
        contents = [(_format(file), file_digest(file)) for file in self.files]
        return digest([contents, self.query, self.encoding, self.language])

    def __iter__(self) -> Iterator[str]:
        if not self.files:
            return self._hub()
        return chain.from_iterable(self._file(file) for file in self.files)

    def _file(self, file: Path) -> Iterator[str]:
        kind = _format(file)
        if kind in (".jsonl", ".json"):
            return self._column(self._json_lines(file), file)
        if kind == ".parquet":
            return self._column(_parquet(file), file)
        if kind in (".csv", ".tsv"):
            return self._spreadsheet(file)
        return read_lines(file, self.encoding)

    def _hub(self) -> Iterator[str]:
        from datasets import load_dataset

        get = self.query.get
        try:
            rows = load_dataset(
                self.place, get("config"), split=get("split", "train"), revision=get("revision"), streaming=True
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise PolygonError(f"Cannot load the dataset {self.place}: {error}") from None
        return self._column(rows, self.place)

    def _json_lines(self, file: Path) -> Iterator[Mapping[str, Any]]:
        for number, line in enumerate(read_lines(file, self.encoding), 1):
            if line.strip():
                try:
                    row = json.loads(line)
                except ValueError:
                    row = None
                if not isinstance(row, dict):
                    raise PolygonError(f"{file}, line {number}: JSON Lines needs one JSON object on each line.")
                yield row

    def _choose(self, columns: Sequence[str], name: object) -> str:
        wanted = (
            [self.query["column"]]
            if "column" in self.query
            else ["text", self.language, "sentence", *(columns if len(columns) == 1 else ())]
        )
        for column in wanted:
            for found in columns:
                if found.lower() == column.lower():
                    return found
        listed = ", ".join(column[:30] for column in columns[:10])
        raise PolygonError(f"{name}: which column holds the text? Add ?column=NAME to the path, one of: {listed}.")

    def _column(self, rows: Iterable[Mapping[str, Any]], name: object) -> Iterator[str]:
        column = None
        for number, row in enumerate(rows, 1):
            row = row["translation"] if isinstance(row.get("translation"), dict) else row
            column = column or self._choose([k for k, v in row.items() if isinstance(v, str | None)], name)
            if not isinstance(text := row.get(column, 0), str | None):
                raise PolygonError(f"{name}, row {number}: {column} is missing or is not text.")
            yield text or ""

    def _spreadsheet(self, file: Path) -> Iterator[str]:
        rows = iter(Table(file, self.encoding, fallback="\t"))
        for _, header in rows:
            if len(header) == 1 and header[0].lower() not in (
                "text",
                "sentence",
                self.language,
                self.query.get("column"),
            ):
                yield header[0]  # one column with no header
            place = header.index(self._choose(header, file))
            for number, cells in rows:
                if any(cells[len(header) :]):
                    raise PolygonError(f"{file}, line {number}: more cells than the header has. Quote the text.")
                yield cells[place] if place < len(cells) else ""


def _format(file: Path) -> str:
    suffix = (file.with_suffix("") if file.suffix.lower() in COMPRESSED else file).suffix.lower()
    return suffix if suffix in FILE_SUFFIXES else ".txt"


def _is_litter(relative: Path) -> bool:
    return any(part.startswith((".", "~$")) or part.lower() in LITTER for part in relative.parts)


def _parquet(file: Path) -> Iterator[Mapping[str, Any]]:
    from pyarrow import ArrowException, parquet

    try:
        for batch in parquet.ParquetFile(file).iter_batches(4096):
            yield from batch.to_pylist()
    except (ArrowException, OSError) as error:
        raise PolygonError(f"Cannot read {file} as Parquet: {error}") from None
