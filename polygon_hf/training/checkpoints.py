"""A `Trainer` whose checkpoints appear whole, hold only finite weights, and resume exactly."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import MarianMTModel, Trainer

from polygon_hf.errors import PolygonError
from polygon_hf.inference.files import write_model
from polygon_hf.storage import publish, read_json, remove, write_json
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training.ranks import together

State = tuple[dict[str, Any], dict[str, Tensor]]  # this rank's, as JSON; and tensors that all ranks share


def checkpoints(folder: Path) -> list[Path]:
    """Oldest first. Each is whole, since it got its name last."""
    numbered = [path for path in folder.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdigit()]
    return sorted(numbered, key=lambda path: int(path.name.removeprefix("checkpoint-")))


def keep_checkpoints(folder: Path, count: int) -> None:
    found = checkpoints(folder)
    for path in found[: max(0, len(found) - count)]:
        remove(path.rename(folder / f".{path.name}.old.partial"))


class CheckpointingTrainer(Trainer):
    """The only place that overrides the private saving methods of `Trainer`."""

    codec: Codec
    _staging: Path | None = None

    def own_state(self) -> State:
        raise NotImplementedError

    def snapshot(self) -> MarianMTModel:
        raise NotImplementedError

    def read_state(self, checkpoint: Path) -> State:
        own = read_json(checkpoint / f"polygon_state_{self.args.process_index}.json")
        return own, load_file(checkpoint / "polygon_state.safetensors")

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        model = self.snapshot()
        if not all(torch.isfinite(parameter).all() for parameter in model.parameters()):
            raise PolygonError("The weights are not finite, and were not saved. Try a lower --learning_rate.")
        if self.args.should_save:
            write_model(Path(output_dir or str(self.args.output_dir)), model, self.codec)

    def _get_output_dir(self, trial: Any) -> str:
        return str(self._staging or self.args.output_dir)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        folder, name = Path(str(self.args.output_dir)), f"checkpoint-{self.state.global_step}"
        staging = self._staging = folder / ".checkpoint.partial"
        main, stock_save = self.args.process_index == 0, super()._save_checkpoint

        def write() -> None:
            try:
                stock_save(model, trial)
                own, tensors = self.own_state()
                write_json(staging / name / f"polygon_state_{self.args.process_index}.json", own)
                if main:
                    save_file(tensors, staging / name / "polygon_state.safetensors")
            except (OSError, RuntimeError, SafetensorError) as error:
                raise PolygonError(
                    f"Cannot write {folder / name}; is the disk full? The last checkpoint is whole. ({error})"
                ) from None

        def commit() -> None:
            if main:
                remove(folder / name)
                publish(staging / name, folder / name)
                keep_checkpoints(folder, self.args.save_total_limit or 10**9)
                remove(staging)

        try:
            together(write)
            together(commit)
        except PolygonError:
            if main:
                remove(staging)
            raise
        finally:
            self._staging = None

    def init_hf_repo(self, token: str | None = None) -> None:
        """Stock pushes would upload the whole folder, with no card. The run does the pushing."""

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        pass

    def _finish_current_push(self) -> None:
        pass
