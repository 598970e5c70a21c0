"""What the server tells of its model."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from babel import Locale

from polygon_hf.errors import PolygonError
from polygon_hf.record import Record
from polygon_hf.text.languages import base_code, parse


def language_list(codes: list[str]) -> list[dict[str, Any]]:
    def name(code: str) -> str:
        known = Locale("en").languages.get(base_code(code), code)
        return f"{known} ({code})" if parse(code).variety or "_" in code or "-" in code else known

    return [
        {"code": code, "name": name(code), "targets": [other for other in codes if other != code]} for code in codes
    ]


def read_scores(folder: Path) -> list[dict[str, Any]]:
    """The model's test scores, if it has a record of any."""
    with suppress(PolygonError):
        record = Record.load(folder)
        return [
            {"direction": direction, "test": name, "bleu": scores["bleu"], "chrf": scores["chrf"]}
            for name, test in record.tests.items()
            for direction, scores in test.items()
        ]
    return []
