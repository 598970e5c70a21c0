"""The order of work: read, prepare, train, save, score, publish."""

import logging
import time
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback
from transformers.trainer_utils import TrainOutput

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.errors import PolygonError
from polygon_hf.hub.card import save_with_card
from polygon_hf.model.loading import load_model
from polygon_hf.record import Record
from polygon_hf.runs.arguments import PolygonTrainingArguments
from polygon_hf.runs.folder import LEXICON
from polygon_hf.runs.opening import open_repository, open_run
from polygon_hf.runs.preparation import prepare
from polygon_hf.runs.scoring import score_test
from polygon_hf.settings import SearchOptions
from polygon_hf.text.corpus import HELD_OUT
from polygon_hf.training.checkpoints import checkpoints, keep_checkpoints
from polygon_hf.training.pacing import Pacing
from polygon_hf.training.ranks import together
from polygon_hf.training.trainer import StepTrainer

logger = logging.getLogger(__name__)


class PolygonTrainer(StepTrainer):
    """Prepares the text that `args` names; `train()` then leaves the finished model in `args.output_dir`.

    `started` is the time.time() from which `max_minutes` counts.
    """

    def __init__(
        self,
        args: PolygonTrainingArguments,
        callbacks: list[TrainerCallback] | None = None,
        started: float | None = None,
    ) -> None:
        started = started or time.time()
        if args.word_by_word_only:
            raise PolygonError("word_by_word_only trains no model. Use `polygon train` or `polygon lexicon`.")
        run = self.run = open_run(args)
        inputs = run.inputs
        parts = prepare(run.recipe, inputs.start, inputs.base)
        pairs = sum(len(lines) * (len(texts) - 1) for texts in (inputs.test, inputs.dev) for lines in texts.values())
        pacing = Pacing(started, args.max_minutes, 2 * (pairs + HELD_OUT))
        super().__init__(run.recipe, parts, pacing, inputs.dev, callbacks)

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """Train, going on from the last checkpoint if there is one. SIGTERM and Ctrl-C save, then raise SystemExit."""
        run = self.run
        try:
            if run.record.finished:
                logger.info("%s is already finished.", run.folder)
                self.marian.load_state_dict(load_model(run.folder).state, strict=False)
                output = TrainOutput(run.record.training["steps"], 0.0, {})
            else:
                checkpoint = self._restore(resume_from_checkpoint)
                together(self.pacing.check_time_left)
                with self.pacing.catching_signals():
                    output = super().train(checkpoint, *args, **kwargs)
                if self.pacing.stopped_by:
                    logger.warning("Saved at step %d. Run the same command to go on.", self.state.global_step)
                    raise SystemExit(128 + self.pacing.stopped_by)
                self._finish()
            if self.args.push_to_hub:
                self.push_to_hub()
            return output
        except torch.OutOfMemoryError:
            raise PolygonError("Out of memory. Lower --per_device_train_batch_size or --max_length.") from None
        finally:
            run.close()

    def _restore(self, wanted: str | bool | None) -> str | None:
        found = [Path(wanted)] if isinstance(wanted, str) else checkpoints(self.run.folder)
        if not found:
            return None
        if found[-1].resolve().parent != self.run.folder.resolve():
            raise PolygonError(f"{wanted} is not a checkpoint of this run. To start from it, use --init_from.")
        logger.info("Resuming from %s.", found[-1])
        self.restore_own_state(self.read_state(found[-1]))
        return str(found[-1])

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        super()._save_checkpoint(model, trial)
        run = self.run
        if run.main:
            self._update_record()
            run.record.save(run.folder)
            if run.repository and self.args.hub_strategy != "end":
                try:
                    newest = checkpoints(run.folder)[-1]
                    run.repository.push(newest, run.record, f"Training in progress, step {self.state.global_step}")
                except PolygonError as error:
                    logger.warning("%s. Training goes on.", error)

    def _update_record(self) -> None:
        record = self.run.record
        record.history, record.notes = self.state.log_history, self.notes
        record.check, record.samples = self.selection.check, self.selection.samples
        record.training = {
            "steps": self.state.global_step,
            "minutes": self.pacing.seconds / 60,
            "hardware": self.run.hardware(),
            "parameters": self.marian.num_parameters(),
        }

    def _finish(self) -> None:
        run = self.run
        self.keep_best()
        beams = SearchOptions().num_beams
        score_test(run, self.translator(beams), beams, self.parts.word_by_word)

        def write() -> None:
            if run.main:
                self._save()
                self._update_record()
                run.record.finished = True
                self.create_model_card()
                if self.args.save_total_limit == 1:
                    keep_checkpoints(run.folder, 0)

        together(write)

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        if self.run.main:
            save_with_card(self.run.folder, self.run.record)

    def push_to_hub(self, commit_message: str | None = "End of training", *args: Any, **kwargs: Any) -> Any:
        """Upload the finished model and its card."""
        run = self.run
        if not run.main:
            return None
        repository = run.repository or open_repository(run.recipe)
        address = repository.push(run.folder, run.record, commit_message or "Model")
        logger.info("Pushed: %s", address)
        return address


def run_training(args: PolygonTrainingArguments, started: float | None = None) -> Record:
    """Whatever `args` asks for, to its end."""
    started = started or time.time()
    if args.word_by_word_only:
        return _run_word_by_word(args, started)
    trainer = PolygonTrainer(args, started=started)
    trainer.train(args.resume_from_checkpoint)
    return trainer.run.record


def _run_word_by_word(args: PolygonTrainingArguments, started: float) -> Record:
    run = open_run(args)
    if not run.record.finished:
        translator = WordByWord(run.inputs.start.lexicon())
        score_test(run, translator.translate, None, None)
        minutes = (time.time() - started) / 60
        run.record.training = {"steps": 0, "minutes": minutes, "hardware": run.hardware(), "parameters": 0}
        run.record.finished = True
        if run.main:
            translator.lexicon.write_tables(run.folder / LEXICON)
            run.record.save(run.folder)
    run.close()
    return run.record
