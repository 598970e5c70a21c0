"""Files of translations: en.fr.txt, and en.fr.2.txt for a second set in that direction."""

from collections.abc import Container, Iterable
from itertools import count
from pathlib import Path

from polygon_hf.record import OUTPUTS, Record, outputs_name
from polygon_hf.storage import remove, write_text


def write_translations(folder: Path, key: str, lines: Iterable[str], taken: Container[str]) -> str:
    """Write the translations of the direction `key` under the first name that is not `taken`, and return it."""
    name = next(name for number in count(1) if (name := outputs_name(key, number)) not in taken)
    write_text(folder / name, "".join(f"{line}\n" for line in lines))
    return name


def forget_scores(run: Path, record: Record, name: str, keys: Iterable[str]) -> None:
    """Take these directions of one test set out of the record, and delete their translations."""
    for key in keys:
        if file := record.tests.get(name, {}).pop(key, {}).get("outputs"):
            remove(run / OUTPUTS / Path(file).name)
    if not record.tests.get(name):
        record.tests.pop(name, None)
