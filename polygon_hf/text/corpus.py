"""Cleaned text as memory-mapped Arrow tables, prepared once."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset
from xxhash import xxh3_64_intdigest

from polygon_hf.errors import PolygonError
from polygon_hf.storage import cached, digest, read_json, write_json
from polygon_hf.text.sources import Source, zip_aligned
from polygon_hf.text.words import has_content, normalise, split_sentences

MAX_SENTENCE = 600  # characters
PARAGRAPH = 250  # a longer line is split into sentences
SEEN_SLOTS = 1 << 24  # 128 MiB of hashes: beyond several million lines, some far-apart repeats get through
BATCH = 50_000
HELD_OUT = 400  # sentences of all languages together that check a run
CLEANING = 2  # raise when the rules change, so that cached tables are rebuilt


def evenly_spaced(length: int, most: int) -> list[int]:
    return np.linspace(0, length - 1, min(length, most)).astype(int).tolist()


@dataclass
class Corpus:
    """A table with one column of sentences for each language. Held-out rows are not in it."""

    table: Dataset
    dropped: dict[str, int]  # by reason
    fingerprint: str  # changes with the rows of the table
    origin: str = ""  # changes only with the files that they came from
    held_out: dict[str, list[str]] = field(default_factory=dict)  # by language

    def __len__(self) -> int:
        return len(self.table)

    @property
    def file(self) -> Path:
        """In the cache. It starts with the held-out rows."""
        return Path(self.table.cache_files[0]["filename"])

    def sample(self, language: str, size: int) -> list[str]:
        """At most `size` sentences, evenly spaced."""
        if size >= len(self):
            return self.table[:][language]
        return self.table[evenly_spaced(len(self), size)][language]

    def describe(self) -> str:
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
        held = max(map(len, self.held_out.values()), default=0)
        return f"{len(self) + held:,} sentences; dropped: {dropped or 'none'}"


def hold_out(texts: Mapping[str, Corpus]) -> None:
    """Move the first rows of each language's text out of its table, so that nothing can learn from them."""
    for text in texts.values():
        if not text.held_out:  # languages may share a parallel corpus
            count = min(HELD_OUT // len(texts), len(text) // 20)
            text.held_out = text.table[:count]
            text.table = text.table.select(range(count, len(text)))
            text.fingerprint += f" from row {count}"


def sentences_of(line: str, language: str) -> list[str]:
    """A line as monolingual text holds it: normalised, and split if it is a paragraph."""
    if len(line) <= PARAGRAPH:
        return [normalise(line)]
    return [normalise(part) for part in split_sentences(normalise(line), language)]


def monolingual(sources: Sequence[Source], cache_dir: str | None) -> Corpus:
    language = sources[0].language

    def rows() -> Iterator[Sequence[str]]:
        for line in chain.from_iterable(sources):
            for sentence in sentences_of(line, language):
                yield (sentence,)

    return _prepare(sources, [language], rows, cache_dir)


def parallel(sources: Sequence[Source], cache_dir: str | None) -> Corpus:
    return _prepare(sources, [s.language for s in sources], lambda: zip_aligned(sources, "parallel"), cache_dir)


def _prepare(
    sources: Sequence[Source], columns: list[str], rows: Callable[[], Iterable[Sequence[str]]], cache_dir: str | None
) -> Corpus:
    def build(folder: Path) -> None:
        dropped: Counter[str] = Counter()
        kept, total = _clean(rows(), dropped), 0
        schema = pa.schema([(column, pa.string()) for column in columns])
        with (folder / "text.arrow").open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            while batch := list(islice(kept, BATCH)):
                writer.write_batch(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
                total += len(batch)
        if not total:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
            problem = f"has no usable sentence (dropped: {reasons})" if dropped else "is empty"
            raise PolygonError(f"{', '.join(source.place for source in sources)} {problem}.")
        write_json(folder / "cleaning.json", {"dropped": dropped})

    contents = [source.fingerprint() for source in sources]
    folder = cached(cache_dir, "text", [CLEANING, columns, contents], build)
    origin = "text-" + digest([1, [1, columns, contents]])  # records of every format hold this, so it must not change
    report: dict[str, Any] = read_json(folder / "cleaning.json")
    return Corpus(Dataset.from_file(str(folder / "text.arrow")), report["dropped"], folder.name, origin)


def _clean(rows: Iterable[Sequence[str]], dropped: Counter[str]) -> Iterator[Sequence[str]]:
    seen = array("Q", [0]) * SEEN_SLOTS
    for row in rows:
        if not all(row):
            dropped["blank"] += 1
        elif not all(map(has_content, row)):
            dropped["without a letter or digit"] += 1
        elif max(map(len, row)) > MAX_SENTENCE:
            dropped[f"over {MAX_SENTENCE} characters"] += 1
        elif seen[(key := xxh3_64_intdigest("\n".join(row).encode())) % SEEN_SLOTS] == key:
            dropped["repeated"] += 1
        else:
            seen[key % SEEN_SLOTS] = key
            yield row
