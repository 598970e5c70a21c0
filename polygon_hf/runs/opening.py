"""Opens a run: reads its input, settles its recipe and takes its folder."""

import logging
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock

from polygon_hf.errors import PolygonError
from polygon_hf.hub.push import Repository
from polygon_hf.model.threads import thread_count
from polygon_hf.record import RECORD, Record
from polygon_hf.runs import plan, recipe
from polygon_hf.runs.arguments import PolygonTrainingArguments
from polygon_hf.runs.folder import claim, earlier_run
from polygon_hf.runs.inputs import Inputs, lineage, read_inputs, supervision
from polygon_hf.runs.time_limit import in_time
from polygon_hf.training.pacing import Pacing
from polygon_hf.training.ranks import from_main, together, use_threads
from polygon_hf.training.recipe import Recipe, TrainingSettings

logger = logging.getLogger(__name__)


@dataclass
class Run:
    recipe: Recipe
    inputs: Inputs
    folder: Path
    record: Record
    earlier: Record | None  # as an earlier command left it
    lock: FileLock | None  # this and the repository are the main process's
    repository: Repository | None

    @property
    def main(self) -> bool:
        return self.recipe.process_index == 0

    @property
    def finished_before(self) -> Record | None:
        """The record of the finished model that the folder held at the start."""
        return self.earlier if self.earlier and self.earlier.finished else None

    def hardware(self) -> str:
        """This machine, after any other that the run has used."""
        now = device_name(self.recipe)
        before = self.record.training.get("hardware", now)
        return before if before.endswith(now) else f"{before}, then {now}"

    def close(self) -> None:
        if self.lock:
            self.lock.release()


def device_name(settings: TrainingSettings) -> str:
    if settings.device.type == "cuda":
        name = torch.cuda.get_device_name(settings.device)
    else:
        name = f"{thread_count()}-thread {platform.machine()} CPU"
    return f"{settings.world_size} x {name}, {str(settings.dtype).removeprefix('torch.')}"


def open_run(args: PolygonTrainingArguments, pacing: Pacing, own_parts: Sequence[str] = ()) -> Run:
    """`own_parts` names what the user passed in place of the default parts."""
    folder = Path(str(args.output_dir))
    use_threads(args.threads)
    logger.info("Device: %s", device_name(args))
    earlier = together(partial(earlier_run, folder))
    asked = Recipe(args, recipe.stored_settings(args, earlier) if earlier else {})
    read = partial(read_inputs, asked)
    inputs = together(read) if earlier else in_time(pacing, read)
    data = inputs.fingerprints | dict.fromkeys(own_parts, "the user's")
    if earlier:
        recipe.check_same_data(folder, earlier, data)
        record = recipe.with_new_limits(earlier, asked, inputs.materials)
    else:
        asked = recipe.with_inherited(asked, inputs.base)
        record = Record(
            inputs.materials.languages,
            settings=recipe.recorded_settings(asked),
            given=recipe.given_settings(args),
            chosen=plan.choose(asked, inputs.materials),
            data=data,
            corpora=inputs.corpus_facts(),
            supervision=[*supervision(args, inputs.materials), *(f"its maker's own {part}" for part in own_parts)],
            lineage=lineage(args),
        )
    record = from_main(record)  # machines may differ, and so choose differently

    def take_folder() -> tuple[FileLock | None, Repository | None]:
        if args.process_index != 0:
            return None, None
        repository = open_repository(args) if args.push_to_hub else None
        lock = claim(folder)
        try:
            if earlier_run(folder) != earlier:
                raise PolygonError(f"Another run wrote to {folder} while this one was starting. Start it again.")
            if not earlier:
                record.save(folder)
        except BaseException:
            lock.release()
            raise
        return lock, repository

    def check_shared() -> None:
        if not (folder / RECORD).exists():
            raise PolygonError(f"{folder} must be on a file system that all machines share.")

    lock, repository = together(take_folder)
    together(check_shared)
    return Run(Recipe(asked, record.chosen), inputs, folder, record, earlier, lock, repository)


def open_repository(settings: TrainingSettings) -> Repository:
    name = settings.hub_model_id or Path(str(settings.output_dir)).resolve().name
    return Repository(name, settings.hub_private_repo is not False, settings.hub_token, settings.hub_revision)
