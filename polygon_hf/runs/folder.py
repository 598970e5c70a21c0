"""A run's folder: who may write to it, and what an earlier command left there."""

from pathlib import Path

from filelock import FileLock, Timeout

from polygon_hf.bootstrap.stored import WORD_BY_WORD
from polygon_hf.errors import PolygonError
from polygon_hf.hub.card import CARD
from polygon_hf.inference.files import MODEL_FILES
from polygon_hf.model.loading import WEIGHTS
from polygon_hf.record import OUTPUTS, RECORD, Record
from polygon_hf.runs.migration import upgraded
from polygon_hf.storage import remove
from polygon_hf.training.checkpoints import checkpoints, discard, step_of

LEXICON = "lexicon"


def earlier_run(folder: Path) -> Record | None:
    """The record of the run that was begun here. Anything else that a run would overwrite is an error."""
    if folder.exists() and not folder.is_dir():
        raise PolygonError(f"--output_dir {folder} is a file.")
    if not (folder / RECORD).exists():
        ours = (*MODEL_FILES, CARD, LEXICON, WORD_BY_WORD, OUTPUTS)
        for path in [*(folder / name for name in ours), *folder.glob("checkpoint-*")]:
            if path.exists():
                raise PolygonError(f"{folder} already holds {path.name}. Choose another --output_dir.")
        return None
    record = Record.load(folder)
    if not (record.finished or checkpoints(folder) or (folder / WEIGHTS).exists()):
        return None  # it stopped before it had made anything
    return upgraded(record)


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


def checkpoint_to_resume(folder: Path, earlier: Record | None, wanted: str | bool | None) -> Path | None:
    """The newest, unless `wanted` names one. Those that a finished model has overtaken do not count."""
    done = earlier.training["steps"] if earlier and earlier.finished else 0
    found = [path for path in checkpoints(folder) if step_of(path) > done]
    if not isinstance(wanted, str):
        return found[-1] if found else None
    if Path(wanted).resolve() not in [path.resolve() for path in found]:
        raise PolygonError(f"{wanted} is not a checkpoint that this run can resume. To start from it, use --init_from.")
    return Path(wanted)


def retire_checkpoints(folder: Path, steps: int, keep: bool) -> None:
    """Once the model of `steps` is finished. Those that are kept lose their batches, which spell out sentences."""
    for path in checkpoints(folder):
        if step_of(path) > steps:
            continue
        if keep:
            for state in path.glob("polygon_state_*.json"):
                remove(state)
        else:
            discard(path)
