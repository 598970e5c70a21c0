"""Compares a run's texts with each other: lines in another of its languages, and test lines in the training text."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from polygon_hf.errors import PolygonError
from polygon_hf.storage import cached, digest, read_json, write_json
from polygon_hf.text.corpus import CLEANING, Corpus, sentences_of
from polygon_hf.text.identification import Identifier

logger = logging.getLogger(__name__)

SAMPLE = 10_000  # lines of each language that it is learnt from, at most
SAMPLE_IN_ALL = 100_000
BATCH = 5000  # rows. Their n-grams take about 50 times the room of their text.
MOSTLY = 0.9  # a corpus with this share of foreign rows was given under the wrong code


def drop_foreign(corpora: Sequence[Corpus], texts: Mapping[str, Corpus], cache_dir: str | None) -> None:
    """Take out of each corpus, and count, the rows that are in another language. `texts` shows each language."""

    def build(folder: Path) -> None:
        size = min(SAMPLE, SAMPLE_IN_ALL // len(texts))
        identifier = Identifier({code: text.sample(code, size) for code, text in texts.items()})
        reports = [_screen(corpus, identifier, folder / f"{i}.arrow") for i, corpus in enumerate(corpora)]
        write_json(folder / "screening.json", {"corpora": reports, "alike": identifier.alike()})

    folder = cached(cache_dir, "screened text", [CLEANING, list(texts), [c.fingerprint for c in corpora]], build)
    found = read_json(folder / "screening.json")
    for a, b in found["alike"]:
        logger.warning("The texts of %s and %s look like one language. Check that each has its own file.", a, b)
    for i, (corpus, report) in enumerate(zip(corpora, found["corpora"], strict=True)):
        if report["dropped"]:
            corpus.table = Dataset.from_file(str(folder / f"{i}.arrow"))
            corpus.dropped = corpus.dropped | report["dropped"]
            corpus.fingerprint += f" without {report['rows']}"


def _screen(corpus: Corpus, identifier: Identifier, path: Path) -> dict[str, Any]:
    """If any row is foreign, write the others to `path`."""
    dropped: Counter[str] = Counter()
    masks = []
    for batch in _batches(corpus.table):
        native = np.ones(len(batch), bool)
        for code in batch.column_names:
            found = identifier.identify(batch[code].to_pylist(), code)
            side = f" on the {code} side" if len(batch.column_names) > 1 else ""
            dropped.update(f"in {other}{side}" for other in found[native & (found != code)])
            native &= found == code
        masks.append(native)
    if dropped.total() > MOSTLY * len(corpus):
        codes, reason = " and ".join(corpus.table.column_names), max(dropped, key=dropped.__getitem__)
        raise PolygonError(f"The text given as {codes} is nearly all {reason}. Check which file has which code.")
    if dropped:
        schema = pa.schema([(code, pa.string()) for code in corpus.table.column_names])
        with path.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            for batch, native in zip(_batches(corpus.table), masks, strict=True):
                writer.write_table(batch.filter(native))
    return {"dropped": dropped, "rows": digest([digest(np.flatnonzero(~mask).tolist()) for mask in masks])}


def lines_in_training(option: str, texts: Mapping[str, list[str]], tables: Sequence[Dataset]) -> dict[str, int]:
    """For each language of --dev or --test, how many lines stand in a training text. Warns of any."""
    counts = {code: _count_in_training(lines, code, tables) for code, lines in texts.items()}
    for code, count in counts.items():
        if count:
            logger.warning(
                f"--{option}: {count:,} of {len(texts[code]):,} {code} lines stand in the training text, "
                "so its scores may be too high."
            )
    return counts


def _count_in_training(lines: Sequence[str], language: str, tables: Sequence[Dataset]) -> int:
    """A line counts if it is there whole, or as all its sentences."""
    sentences = {line: sentences_of(line, language) for line in lines if line}
    wanted = pa.array({*sentences, *(part for parts in sentences.values() for part in parts)}, pa.string())
    seen: set[str] = set()
    for table in tables:
        if language in table.column_names:
            for batch in _batches(table, 10 * BATCH):
                seen.update(batch[language].filter(pc.is_in(batch[language], wanted)).to_pylist())
    return sum(line in seen or seen.issuperset(sentences[line]) for line in lines if line)


def _batches(table: Dataset, size: int = BATCH) -> Iterator[pa.Table]:
    return table.with_format("arrow").iter(size)
