"""The order of work: read, prepare, train, save, score, publish."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import MarianMTModel, PreTrainedTokenizerFast, TrainerCallback
from transformers.trainer_utils import TrainOutput

from polygon_hf.bootstrap.lexicon import Lexicon
from polygon_hf.bootstrap.products import Products
from polygon_hf.bootstrap.stored import store
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.caveats import caveats
from polygon_hf.evaluation.prepared import locate_prepared
from polygon_hf.hub.card import save_with_card
from polygon_hf.inference.files import MODEL_FILES
from polygon_hf.record import OUTPUTS, WORD_BY_WORD, Record
from polygon_hf.runs import models
from polygon_hf.runs.arguments import PolygonTrainingArguments
from polygon_hf.runs.findings import explain
from polygon_hf.runs.folder import LEXICON, checkpoint_to_resume, retire_checkpoints
from polygon_hf.runs.inputs import count_too_long
from polygon_hf.runs.opening import Run, open_repository, open_run
from polygon_hf.runs.preparation import prepare
from polygon_hf.runs.scoring import score_tests, seconds_to_score, unscored
from polygon_hf.runs.time_limit import in_time
from polygon_hf.settings import SearchOptions
from polygon_hf.storage import is_whole, remove
from polygon_hf.text.tokenizer import Codec
from polygon_hf.training.checkpoints import check_checkpoint, check_whole
from polygon_hf.training.objectives.base import Objective
from polygon_hf.training.pacing import Closing, Pacing
from polygon_hf.training.parts import TrainingParts
from polygon_hf.training.ranks import together
from polygon_hf.training.trainer import StepTrainer

logger = logging.getLogger(__name__)

Objectives = Sequence[Objective] | Callable[[list[Objective]], Sequence[Objective]]
BEAMS = SearchOptions.num_beams


class PolygonTrainer(StepTrainer):
    """Prepares the text that `args` names; `train()` then leaves the finished model in `args.output_dir`.

    `started` is the time.time() from which `max_minutes` counts.
    `model` is trained in place of a new one, and needs its tokenizer as `processing_class`.
    `objectives` replaces the default ones. It may be a function, which is given those.
    """

    def __init__(
        self,
        args: PolygonTrainingArguments,
        callbacks: list[TrainerCallback] | None = None,
        started: float | None = None,
        *,
        model: MarianMTModel | None = None,
        processing_class: PreTrainedTokenizerFast | None = None,
        objectives: Objectives | None = None,
    ) -> None:
        if args.word_by_word_only:
            raise PolygonError("word_by_word_only trains no model. Use `polygon train` or `polygon lexicon`.")
        if (model is None) != (processing_class is None) or (model is not None and args.init_from):
            raise PolygonError("Pass a model together with its tokenizer as processing_class, and without init_from.")
        pacing = Pacing(started or time.time(), args.max_minutes, self._rehearse_closing)
        own = [name for name, part in (("model", model), ("objectives", objectives)) if part is not None]
        run = self.run = open_run(args, pacing, own)
        try:
            build = partial(_build_parts, run, model, processing_class, objectives)
            parts = together(build) if run.earlier else in_time(pacing, build)
            super().__init__(run.recipe, parts, pacing, run.inputs.dev, callbacks)
        except BaseException:
            run.close()
            raise

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """Train, going on from the last checkpoint if there is one. SIGTERM and Ctrl-C save, then raise SystemExit."""
        output = self.finish(resume_from_checkpoint)
        for caveat in caveats(self.run.record):
            logger.warning(caveat)
        return output

    def finish(self, resume_from_checkpoint: str | bool | None = None) -> TrainOutput:
        """As `train`, for a caller that shows the results and their caveats itself."""
        run = self.run
        try:
            with self.pacing.catching_signals():
                if run.record.finished:
                    logger.info("%s is already finished.", run.folder)
                    self.load_weights(run.folder)
                    output = TrainOutput(run.record.training["steps"], 0.0, {})
                    self._close_up()
                    self._score(timed=False)
                else:
                    output = self._train_to_the_end(resume_from_checkpoint or self.args.resume_from_checkpoint)
                    self._save_finished_model()
                    self._score(timed=True)
                self.pacing.exit_if_signalled(self.args.device)
            if self.args.push_to_hub:
                self.push_to_hub()
            return output
        except torch.OutOfMemoryError:
            raise PolygonError("Out of memory. Lower --per_device_train_batch_size or --max_length.") from None
        finally:
            run.close()

    def _train_to_the_end(self, wanted: str | bool | None) -> TrainOutput:
        run, earlier = self.run, self.run.earlier
        if checkpoint := checkpoint_to_resume(run.folder, earlier, wanted):
            assert earlier
            logger.info("Resuming from %s.", checkpoint)
            limits = earlier.settings | earlier.chosen
            output = self.resume(checkpoint, [limits["max_steps"], limits["max_minutes"]])
        elif finished := run.finished_before:
            logger.info("Training on from step %d.", finished.training["steps"])
            self.load_weights(run.folder)
            output = self.train_on(finished)
        else:
            output = self.take_steps()
        if self.pacing.stopped_by:
            logger.warning("Saved at step %d. Run the same command to go on.", self.state.global_step)
            raise SystemExit(128 + self.pacing.stopped_by)
        self.keep_best()
        return output

    def _rehearse_closing(self) -> Closing:
        run, baseline = self.run, self.parts.word_by_word
        scoring = seconds_to_score(run, self.translator(BEAMS), baseline) if run.inputs.tests else 0.0
        return Closing(self.seconds_to_close(), scoring)

    def after_checkpoint(self, checkpoint: Path) -> None:
        run = self.run
        if not run.main:
            return
        self._update_record()
        if not run.finished_before:  # else the stored record stays true to the finished model beside it
            run.record.save(run.folder)
        if run.repository and self.args.hub_strategy != "end" and self.pacing.progress < 1:
            try:
                run.repository.push(checkpoint, run.record, f"Training in progress, step {self.state.global_step}")
            except PolygonError as error:
                logger.warning("%s. Training goes on.", error)

    def _update_record(self) -> None:
        record = self.run.record
        record.history, record.notes, record.labels = self.state.log_history, self.notes, self.labels
        record.check, record.samples = self.selection.check, self.selection.samples
        record.training = {
            "steps": self.state.global_step,
            "minutes": self.pacing.seconds / 60,
            "passes": self._passes(),
            "hardware": self.run.hardware(),
            "parameters": self.marian.num_parameters(),
            "shape": models.shape(self.marian),
        }

    def _passes(self) -> float:
        """Sentences drawn, over the sentences of all languages."""
        args, texts = self.args, self.run.inputs.materials.texts
        sentences = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
        return self.state.global_step * sentences / sum(map(len, texts.values()))

    def _save_finished_model(self) -> None:
        together(partial(self.save_model, _internal_call=True))
        together(lambda: remove(self.run.folder / OUTPUTS) if self.run.main else None)  # an earlier model made them
        self._update_record()
        self.run.record.finished = True
        self._close_up()

    def _close_up(self) -> None:
        """Safe to repeat, so the next command completes what a kill cut short."""
        run = self.run

        def write() -> None:
            if run.main:
                self.create_model_card()
                retire_checkpoints(run.folder, run.record.training["steps"], keep=self.args.save_total_limit != 1)

        together(write)

    def _score(self, timed: bool) -> None:
        """`timed` is whether this command trained, so that its time counts towards the run's."""
        run = self.run
        if not (sets := together(partial(unscored, run))):
            return
        if not timed:
            self.pacing.minutes = None
        score_tests(run, sets, self.translator(BEAMS), BEAMS, self.parts.word_by_word, self.pacing)
        if timed:
            self._update_record()
        self._close_up()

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


def _build_parts(
    run: Run, model: MarianMTModel | None, tokenizer: PreTrainedTokenizerFast | None, objectives: Objectives | None
) -> TrainingParts:
    recipe, inputs = run.recipe, run.inputs
    stored = _stored_model_folder(run)
    ready = None
    if model is not None:
        ready = models.own_model(model, tokenizer, recipe, inputs.materials.languages)
    elif stored:
        ready = models.stored_model(stored, recipe)
    products = Products(inputs.materials)
    parts = prepare(recipe, products, inputs.base, ready)
    if not run.record.finished:
        _warn_of_long_sentences(run, parts.codec)
    _note_preparation(run, products, parts.word_by_word.lexicon if parts.word_by_word else None)
    if objectives is None:
        return parts
    chosen = list(objectives(list(parts.objectives)) if callable(objectives) else objectives)
    names = [getattr(objective, "name", None) for objective in chosen]
    if not names or None in names or len(set(names)) < len(names):
        raise PolygonError(f"One or more objectives are needed, each with a name of its own: got {names}.")
    return replace(parts, objectives=chosen)


def _warn_of_long_sentences(run: Run, codec: Codec) -> None:
    for code, count in count_too_long(run.inputs.materials, codec, run.recipe.max_length).items():
        if count:
            logger.warning(f"{code}: about {count:,} sentences are over --max_length, and are left out of training.")


def _note_preparation(run: Run, products: Products, lexicon: Lexicon | None) -> None:
    """Record where the prepared data is. Before training, give the verdicts of `polygon check` too."""
    record, materials = run.record, run.inputs.materials
    record.prepared = locate_prepared(materials, products.lexicon_folder if lexicon else None)
    if lexicon and not record.finished:
        record.verdicts = [verdict._asdict() for verdict in products.verdicts]
        for verdict in products.verdicts:
            level = logging.INFO if verdict.verdict == "good" else logging.WARNING
            logger.log(level, "%s", explain(verdict, lexicon, materials))


def _stored_model_folder(run: Run) -> Path | None:
    """Where the model to go on from is, once its files have been found whole."""
    wanted = run.recipe.resume_from_checkpoint
    if not run.record.finished and (checkpoint := checkpoint_to_resume(run.folder, run.earlier, wanted)):
        check_checkpoint(checkpoint, run.recipe)
        return checkpoint
    if not run.finished_before:
        return None
    check_whole([run.folder / name for name in MODEL_FILES], "Restore it from a copy, or choose another --output_dir.")
    return run.folder


def run_training(args: PolygonTrainingArguments, started: float | None = None) -> Record:
    """Whatever `args` asks for, to its end."""
    started = started or time.time()
    if args.word_by_word_only:
        return _run_word_by_word(args, Pacing(started))
    trainer = PolygonTrainer(args, started=started)
    trainer.finish()
    return trainer.run.record


def _run_word_by_word(args: PolygonTrainingArguments, pacing: Pacing) -> Record:
    with closing(open_run(args, pacing)) as run:
        record, sets = run.record, together(partial(unscored, run))
        stored = together(partial(is_whole, run.folder / WORD_BY_WORD))
        if record.finished and stored and not sets:
            return record
        products = Products(run.inputs.materials)
        lexicon = products.lexicon
        _note_preparation(run, products, lexicon)
        together(lambda: store(lexicon, run.folder) if run.main else None)
        if not record.finished:
            together(lambda: lexicon.write_tables(run.folder / LEXICON) if run.main else None)
            record.training = {"steps": 0, "minutes": pacing.seconds / 60, "hardware": run.hardware(), "parameters": 0}
            record.finished = True
        if sets:
            score_tests(run, sets, WordByWord(lexicon).translate, None, None, pacing)
        together(lambda: record.save(run.folder) if run.main else None)
        return record
