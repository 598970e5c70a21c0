"""Keeps runs from sharing an output folder, or from mixing in changed data or settings."""

from pathlib import Path

from filelock import FileLock, Timeout

from polygon_hf.errors import PolygonError
from polygon_hf.hub.card import CARD
from polygon_hf.inference.files import MODEL_FILES
from polygon_hf.model.loading import WEIGHTS
from polygon_hf.record import OUTPUTS, RECORD, Record
from polygon_hf.storage import remove
from polygon_hf.training.checkpoints import checkpoints

LEXICON = "lexicon"


def earlier_run(folder: Path, settings: dict[str, object], data: dict[str, str] | None = None) -> Record | None:
    """The record of this same run, if it has been started before. Anything else in the way is an error."""
    if folder.exists() and not folder.is_dir():
        raise PolygonError(f"--output_dir {folder} is a file.")
    if not (folder / RECORD).exists():
        for path in [*(folder / name for name in (*MODEL_FILES, CARD, LEXICON, OUTPUTS)), *folder.glob("checkpoint-*")]:
            if path.exists():
                raise PolygonError(f"{folder} already holds {path.name}. Choose another --output_dir.")
        return None
    record = Record.load(folder)
    if not (record.finished or checkpoints(folder) or (folder / WEIGHTS).exists()):
        return None  # it stopped before it had made anything
    old = record.settings
    changes = [f"{key} was {old[key]}, now {new}" for key, new in settings.items() if old.get(key, new) != new]
    if data is not None:
        changes += [
            f"the {key} data differs" for key in {**record.data, **data} if record.data.get(key) != data.get(key)
        ]
        changes += ["the languages are in another order"] * (not changes and list(data) != list(record.data))
    if changes:
        raise PolygonError(f"{folder} holds another run ({'; '.join(changes)}). Choose another --output_dir.")
    return record


def claim(folder: Path) -> FileLock:
    """Lock the folder until the lock is released or this process ends, and clear away half-written files."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise PolygonError(f"Another run is using {folder}. Stop it, or choose another --output_dir.") from None
    for path in folder.glob(".*.partial"):
        remove(path)
    return lock
