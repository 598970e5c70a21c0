"""Parquet tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from polygon_hf.errors import PolygonError

BATCH = 1024  # rows
BUFFER = 1 << 20  # bytes. With no buffer, a whole row group is read at once.


def read(path: Path) -> Iterator[dict[str, Any]]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path, buffer_size=BUFFER, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH, use_threads=False):
                yield from batch.to_pylist()
    except (ArrowException, OSError) as error:
        raise PolygonError(f"Cannot read {path} as Parquet: {error}") from None
