"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from polygon_hf.errors import PolygonError


def read(lines: Iterable[str], name: str) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)  # a tab may stand in a string
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise PolygonError(f"{name}, line {number}: JSON Lines needs one JSON object on each line.")
        yield record
