"""Finds a run's lexicon and training text in the cache. Its own folder holds neither, so that it is safe to share."""

from pathlib import Path
from typing import Any

from datasets import Dataset

from polygon_hf.bootstrap.lexicon import Lexicon
from polygon_hf.bootstrap.materials import Materials
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.record import Record
from polygon_hf.storage import cache_root, is_whole


def locate_prepared(materials: Materials, lexicon: Path | None) -> dict[str, Any]:
    """For a record: names within the cache, and no path."""
    texts = [
        {"entry": text.file.parent.name, "file": text.file.name, "rows": len(text)}
        for text in materials.corpora.values()
    ]
    return {"lexicon": lexicon and lexicon.name, "texts": texts}


def cached_word_by_word(record: Record, cache_dir: str | None) -> WordByWord | None:
    entry = record.prepared.get("lexicon")
    if not (entry and is_whole(folder := cache_root(cache_dir) / entry)):
        return None
    return WordByWord(Lexicon.load(folder))


def cached_tables(record: Record, cache_dir: str | None) -> list[Dataset]:
    """All of the run's training text, or none of it."""
    root, tables = cache_root(cache_dir), []
    for text in record.prepared.get("texts", ()):
        if not is_whole(root / text["entry"]):
            return []
        table = Dataset.from_file(str(root / text["entry"] / text["file"]))
        tables.append(table.select(range(len(table) - text["rows"], len(table))))  # the first rows were held out
    return tables
