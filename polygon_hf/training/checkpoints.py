"""A `Trainer` whose checkpoints appear whole, hold only finite weights, and resume exactly."""

import json
import time
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save_file
from torch import Tensor
from transformers import MarianMTModel, Trainer, TrainingArguments

from polygon_hf.errors import PolygonError
from polygon_hf.inference.files import MODEL_FILES, write_model
from polygon_hf.storage import publish, read_json, remove, write_json
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training.ranks import together

State = tuple[dict[str, Any], dict[str, Tensor]]  # this rank's, as JSON; and tensors that all ranks share
CHECKPOINT_FORMAT = 2
TENSORS = "polygon_state.safetensors"
TRAINER_STATE = "trainer_state.json"
WRITE_ERRORS = (OSError, RuntimeError, SafetensorError)  # of Python, torch and safetensors, on a full disk


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def checkpoints(folder: Path) -> list[Path]:
    """Oldest first. Each was whole when it got its name."""
    numbered = [path for path in folder.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdigit()]
    return sorted(numbered, key=step_of)


def discard(checkpoint: Path) -> None:
    """It loses its name first, so that a kill cannot leave half of it to be resumed."""
    remove(checkpoint.rename(checkpoint.with_name(f".{checkpoint.name}.old.partial")))


def check_checkpoint(checkpoint: Path, args: TrainingArguments) -> None:
    """`Trainer` would pass over a missing file, and go on to other weights."""
    rank = args.process_index
    names = [*MODEL_FILES, TRAINER_STATE, TENSORS, f"polygon_state_{rank}.json", "optimizer.pt", "scheduler.pt"]
    names.append(f"rng_state_{rank}.pth" if args.world_size > 1 else "rng_state.pth")
    if args.fp16 and args.device.type != "cpu":
        names.append("scaler.pt")
    advice = f"Delete {checkpoint} to go on without it. If its weights are whole, --init_from can start from them."
    check_whole([checkpoint / name for name in names], advice)


def check_whole(files: Iterable[Path], advice: str) -> None:
    for file in files:
        if not file.is_file():
            raise PolygonError(f"{file} is missing. {advice}")
        if not _opens(file):
            raise PolygonError(f"{file} is damaged. {advice}")


def _opens(file: Path) -> bool:
    try:
        if file.suffix == ".json":
            json.loads(file.read_bytes())
        elif file.suffix == ".safetensors":
            safe_open(file, "pt")
        elif file.suffix in (".pt", ".pth"):
            zipfile.ZipFile(file).close()
    except (ValueError, SafetensorError, zipfile.BadZipFile):
        return False
    return True


class CheckpointingTrainer(Trainer):
    """The only place that overrides the private saving methods of `Trainer`."""

    codec: Codec
    saved_step = 0
    seconds_to_save = 0.0
    _staging: Path | None = None

    def own_state(self) -> State:
        raise NotImplementedError

    def snapshot(self) -> MarianMTModel:
        raise NotImplementedError

    def after_checkpoint(self, checkpoint: Path) -> None:
        """Called on every rank, once the checkpoint has its name."""

    def read_state(self, checkpoint: Path) -> State:
        """The tensors are not mapped from the file, which Windows could then not delete."""
        own = read_json(checkpoint / f"polygon_state_{self.args.process_index}.json", CHECKPOINT_FORMAT)
        return own, load((checkpoint / TENSORS).read_bytes())

    def _load_from_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        """The weights are loaded before `Trainer` is called."""

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        model, folder = self.snapshot(), Path(output_dir or str(self.args.output_dir))
        if not all(torch.isfinite(parameter).all() for parameter in model.parameters()):
            raise PolygonError("The weights are not finite, and were not saved. Try a lower --learning_rate.")
        if self.args.should_save:
            try:
                write_model(folder, model, self.codec)
            except WRITE_ERRORS as error:
                raise self._cannot_write(error) from None

    def _cannot_write(self, error: Exception) -> PolygonError:
        return PolygonError(
            f"Cannot write to {self.args.output_dir}; is the disk full? Make room and run the same command: "
            f"the last checkpoint is whole. ({error})"
        )

    def _get_output_dir(self, trial: Any) -> str:
        return str(self._staging or self.args.output_dir)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.saved_step == self.state.global_step:
            return
        began, folder, name = time.time(), Path(str(self.args.output_dir)), f"checkpoint-{self.state.global_step}"
        staging = self._staging = folder / ".checkpoint.partial"
        main, stock_save = self.args.process_index == 0, super()._save_checkpoint

        def write() -> None:
            try:
                stock_save(model, trial)
                own, tensors = self.own_state()
                write_json(staging / name / f"polygon_state_{self.args.process_index}.json", own, CHECKPOINT_FORMAT)
                if main:
                    save_file(tensors, staging / name / TENSORS)
            except WRITE_ERRORS as error:
                raise self._cannot_write(error) from None

        def commit() -> None:
            if not main:
                return
            for path in checkpoints(folder):
                if step_of(path) >= self.state.global_step:  # the run was resumed from before it
                    discard(path)
            publish(staging / name, folder / name)
            if limit := self.args.save_total_limit:
                for path in checkpoints(folder)[:-limit]:
                    discard(path)

        try:
            together(write)
            together(commit)
        finally:
            self._staging = None
            if main:
                remove(staging)
        self.saved_step, self.seconds_to_save = self.state.global_step, time.time() - began
        together(lambda: self.after_checkpoint(folder / name))

    def init_hf_repo(self, token: str | None = None) -> None:
        """Stock pushes would upload the whole folder, with no card. The run does the pushing."""

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        pass

    def _finish_current_push(self) -> None:
        pass
