"""Opens a run: reads its input, settles its recipe and takes its folder."""

import platform
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock

from polygon_hf.errors import PolygonError
from polygon_hf.hub.push import Repository
from polygon_hf.record import RECORD, Record
from polygon_hf.runs import plan
from polygon_hf.runs.arguments import PolygonTrainingArguments
from polygon_hf.runs.folder import claim, earlier_run
from polygon_hf.runs.inputs import Inputs, read_inputs, supervision
from polygon_hf.runs.recipe import inherited_settings, recorded_settings
from polygon_hf.training.ranks import together, use_threads
from polygon_hf.training.recipe import Recipe, TrainingSettings


@dataclass
class Run:
    recipe: Recipe
    inputs: Inputs
    folder: Path
    record: Record
    lock: FileLock | None  # this and the repository are the main process's
    repository: Repository | None

    @property
    def main(self) -> bool:
        return self.recipe.process_index == 0

    def hardware(self) -> str:
        recipe = self.recipe
        if recipe.device.type == "cuda":
            device = torch.cuda.get_device_name(recipe.device)
        else:
            device = f"{torch.get_num_threads()}-thread {platform.machine()} CPU"
        return f"{recipe.world_size} x {device}, {str(recipe.dtype).removeprefix('torch.')}"

    def close(self) -> None:
        if self.lock:
            self.lock.release()


def open_run(args: PolygonTrainingArguments) -> Run:
    folder = Path(str(args.output_dir))
    if not args.init_from:  # a quick answer before the text is read
        earlier_run(folder, recorded_settings(args))
    use_threads(args.threads)
    inputs = read_inputs(args)
    asked = Recipe(args, inherited_settings(args, inputs.base) if inputs.base else {})
    fresh = Record(inputs.start.languages, recorded_settings(asked), inputs.fingerprints)
    fresh.chosen, fresh.corpora = plan.choose(asked, inputs.start), inputs.corpus_facts()
    fresh.supervision = supervision(args)

    def take_folder() -> tuple[FileLock | None, Repository | None]:
        if args.process_index != 0:
            return None, None
        repository = open_repository(args) if args.push_to_hub else None
        lock = claim(folder)
        try:
            if not earlier_run(folder, fresh.settings, fresh.data):
                fresh.save(folder)
        except PolygonError:
            lock.release()
            raise
        return lock, repository

    lock, repository = together(take_folder)
    if not (folder / RECORD).exists():
        raise PolygonError(f"{folder} must be on a file system that all machines share.")
    record = Record.load(folder)
    return Run(Recipe(asked, record.chosen), inputs, folder, record, lock, repository)


def open_repository(settings: TrainingSettings) -> Repository:
    name = settings.hub_model_id or Path(str(settings.output_dir)).resolve().name
    return Repository(name, settings.hub_private_repo is not False, settings.hub_token, settings.hub_revision)
