"""The trainer of Polygon-Net."""

import copy
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerFast, TrainerCallback, TrainerControl, get_scheduler
from transformers.trainer_callback import DefaultFlowCallback, PrinterCallback, ProgressCallback
from transformers.trainer_utils import TrainOutput

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import Translate, score_directions
from polygon_hf.evaluation.round_trip import LanguageGuesser, round_trip
from polygon_hf.hub.card import save_with_card
from polygon_hf.inference.translator import Translator
from polygon_hf.model.device import PRECISIONS
from polygon_hf.model.loading import StoredModel, load_model
from polygon_hf.record import Record, mean_score
from polygon_hf.settings import SearchOptions
from polygon_hf.text import tokenizer
from polygon_hf.training import folder
from polygon_hf.training.arguments import PolygonTrainingArguments
from polygon_hf.training.checkpoints import CheckpointingTrainer, State
from polygon_hf.training.display import Display
from polygon_hf.training.feed import Feed
from polygon_hf.training.optimizer import Muon
from polygon_hf.training.pacing import Pacing
from polygon_hf.training.preparation import Prepared
from polygon_hf.training.ranks import shared_out, together
from polygon_hf.training.run import Run
from polygon_hf.training.sampler import HELD_OUT
from polygon_hf.training.scorer import Opaque, Scorer
from polygon_hf.training.selection import Selection, fault

logger = logging.getLogger(__name__)

MAX_SKIPPED = 20  # steps in a row whose gradients are not finite
SCHEDULE_STEPS = 10_000  # a stock schedule of this length is read at the run's progress


class _Steps:
    """Stands in for a DataLoader. Batches depend on the model, so `Feed` makes them inside the step."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while True:
            yield {"step": None}


class PolygonTrainer(CheckpointingTrainer):
    """Prepares the text that `args` names; `train()` then leaves the finished model in `args.output_dir`.

    `started` is the time.time() from which `max_minutes` counts.
    """

    args: PolygonTrainingArguments
    control: TrainerControl
    optimizer: Any

    def __init__(
        self,
        args: PolygonTrainingArguments,
        callbacks: list[TrainerCallback] | None = None,
        started: float | None = None,
    ) -> None:
        started, args = started or time.time(), copy.copy(args)
        if args.word_by_word_only:
            raise PolygonError("word_by_word_only trains no model. Use `polygon train` or `polygon lexicon`.")
        self.run = Run(args)
        self.prepared = Prepared(args, self.run.start, self.run.base)
        self.codec, self.marian = self.prepared.codec, self.prepared.model
        self.held_out = self.prepared.sampler.held_out()
        pairs = sum(
            len(lines) * (len(texts) - 1) for texts in (self.run.test, self.run.dev) for lines in texts.values()
        )
        self.pacing = Pacing(started, args.max_minutes, 2 * (pairs + HELD_OUT))
        special = {"eos_token": tokenizer.EOS, "unk_token": tokenizer.UNK, "pad_token": tokenizer.PAD}
        stock_tokenizer = PreTrainedTokenizerFast(tokenizer_object=copy.deepcopy(self.codec.backend), **special)
        super().__init__(
            self.marian, args, eval_dataset=self.held_out, processing_class=stock_tokenizer, callbacks=callbacks
        )
        for stock in (DefaultFlowCallback, ProgressCallback, PrinterCallback):
            self.remove_callback(stock)
        self.callback_handler.callbacks[:0] = [self.pacing, Display(self.pacing)]
        self.model_accepts_loss_kwargs = False
        objectives = self.prepared.objectives()
        self.scorer = Scorer(self.marian, objectives, args.dtype).to(args.device)
        self.feed = Feed(args, self.prepared, objectives)
        self.selection, self.guess = Selection(), LanguageGuesser(self.codec, self.prepared.token_counts)
        self._values: dict[str, list[Tensor]] = defaultdict(list)
        self._skipped = self._checked = 0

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
        found = [Path(wanted)] if isinstance(wanted, str) else folder.checkpoints(self.run.folder)
        if not found:
            return None
        if found[-1].resolve().parent != self.run.folder.resolve():
            raise PolygonError(f"{wanted} is not a checkpoint of this run. To start from it, use --init_from.")
        logger.info("Resuming from %s.", found[-1])
        own, tensors = self.read_state(found[-1])
        self.feed.restore(own["feed"])
        self.pacing.progress, self.pacing.earlier_seconds = own["progress"], own["seconds"]
        kept, extra = (
            {k.removeprefix(p): v for k, v in tensors.items() if k.startswith(p)} for p in ("kept.", "objectives.")
        )
        self.selection = Selection(**own["selection"], weights=kept)
        self.scorer.objectives.load_state_dict(extra)
        return str(found[-1])

    def own_state(self) -> State:
        selection = {name: value for name, value in vars(self.selection).items() if name != "weights"}
        own = {
            "feed": self.feed.state(),
            "progress": self.pacing.progress,
            "seconds": self.pacing.seconds,
            "selection": selection,
        }
        kept = {f"kept.{name}": tensor for name, tensor in self.selection.weights.items()}
        return own, kept | self.scorer.objectives.state_dict(prefix="objectives.")

    def get_train_dataloader(self) -> Any:
        return _Steps()

    def _wrap_model(self, model: nn.Module, *args: Any, **kwargs: Any) -> nn.Module:
        if handler := self.accelerator.ddp_handler:
            handler.find_unused_parameters = handler.broadcast_buffers = False
            handler.gradient_as_bucket_view = True
        return self.accelerator.prepare(self.scorer)

    def create_optimizer(self, model: Any = None) -> Any:
        if self.optimizer is None and self.args.muon:
            self.optimizer = Muon(self.scorer, self.args, self.args.dtype)
        elif self.optimizer is None:
            self.optimizer = super().create_optimizer()
            if extra := list(self.scorer.objectives.parameters()):
                self.optimizer.add_param_group({"params": extra, "weight_decay": 0.0})
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        """The stock schedule, read at the run's progress so that it fits a time limit too."""
        args, dummy = self.args, torch.optim.SGD([torch.zeros(1)], lr=self.args.learning_rate or 0.0)
        stock = get_scheduler(args.lr_scheduler_type, dummy, 0, SCHEDULE_STEPS, args.lr_scheduler_kwargs)
        if not isinstance(stock, torch.optim.lr_scheduler.LambdaLR):
            raise PolygonError(f"--lr_scheduler_type {args.lr_scheduler_type} is not supported.")

        def factor(step: int) -> float:
            done = step + 1 if args.warmup_steps >= 1 else self.pacing.progress + 1 / args.max_steps
            warm = min(1.0, done / args.warmup_steps) if args.warmup_steps else 1.0
            return warm * stock.lr_lambdas[0](int(self.pacing.progress * SCHEDULE_STEPS))

        self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer or self.optimizer, factor)
        return self.lr_scheduler

    def compute_loss(self, model: nn.Module, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        loss, values = model(Opaque(self.feed.next(self.pacing.progress)))
        for name, value in values.items():
            self._values[name].append(value)
        return loss

    def training_step(self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        """Gradients that are not finite are thrown away. They are already summed over ranks, so all ranks agree."""
        loss = super().training_step(model, inputs, num_items_in_batch)
        if self.accelerator.sync_gradients:
            gradients = [p.grad for p in self.scorer.parameters() if p.grad is not None]
            self._skipped = (
                0 if torch.nn.utils.get_total_norm(gradients, foreach=True).isfinite() else self._skipped + 1
            )
            if self._skipped >= MAX_SKIPPED:
                broken = [name for name, values in self._values.items() if not values[-1].isfinite()]
                what = f"{' and '.join(broken)} loss" if broken else "gradient"
                raise PolygonError(
                    f"The {what} was not finite for {MAX_SKIPPED} steps in a row, "
                    f"up to step {self.state.global_step + 1}. Try a lower --learning_rate, or --precision fp32."
                )
            if self._skipped and self.accelerator.scaler is None:  # a scaler skips the step itself
                self.scorer.zero_grad()
        return loss.nan_to_num(0.0, 0.0, 0.0)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            for name, values in self._values.items():
                stacked = torch.stack(values)
                if (finite := stacked[stacked.isfinite()]).numel():
                    logs[name] = float(finite.mean())
            self._values.clear()
        super().log(logs | {"progress": self.pacing.progress, "minutes": self.pacing.seconds / 60}, start_time)

    def _translator(self, beams: int) -> Translate:
        precision = next(name for name, dtype in PRECISIONS.items() if dtype == self.args.dtype)
        translator = Translator(StoredModel.of(self.marian, self.codec), self.args.device, precision)
        return shared_out(lambda lines, a, b: translator.translate(lines, a, b, num_beams=beams))

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """The round trip of held-out text, and BLEU on --dev. While training, this picks the weights to keep."""
        return self._check(select=self.is_in_train)

    def _check(self, select: bool) -> dict[str, float]:
        translate = self._translator(beams=1)
        trip = round_trip(translate, self.held_out, self.guess)
        check = {"round_trip": trip.bleu, "copy_rate": trip.copy_rate, "wrong_language_rate": trip.wrong_language_rate}
        if self.run.dev:
            check["dev_bleu"] = mean_score(score_directions(translate, self.run.dev, self.args.lowercase))
        metrics = {f"eval_{name}": value for name, value in check.items()}
        self.log(metrics)
        logger.info(
            "Step %d: %s", self.state.global_step, ", ".join(f"{name} {value:.2f}" for name, value in check.items())
        )
        for name, source, output in (trip.samples[0], trip.samples[-1]):
            logger.info("  %s  %s  =>  %s", name, source, output)
        if select:
            self._checked = self.state.global_step
            place = {"step": self.state.global_step, "progress": self.pacing.progress}
            if reason := self.selection.consider(self.marian, check | place, trip):
                self.run.record.notes.append(reason)
                self.control.should_training_stop, self.control.should_save = True, False
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        super()._save_checkpoint(model, trial)
        run = self.run
        if run.main:
            self._update_record()
            run.record.save(run.folder)
            if run.repository and self.args.hub_strategy != "end":
                try:
                    newest = folder.checkpoints(run.folder)[-1]
                    run.repository.push(newest, run.record, f"Training in progress, step {self.state.global_step}")
                except PolygonError as error:
                    logger.warning("%s. Training goes on.", error)

    def _update_record(self) -> None:
        record = self.run.record
        record.history, record.check, record.samples = (
            self.state.log_history,
            self.selection.check,
            self.selection.samples,
        )
        record.training = {
            "steps": self.state.global_step,
            "minutes": self.pacing.seconds / 60,
            "hardware": self.run.hardware(),
            "parameters": self.marian.num_parameters(),
        }

    def _finish(self) -> None:
        run = self.run
        if self._checked != self.state.global_step:  # a callback ended the run between two checks
            self._check(select=True)
        check = self.selection.check
        self.marian.load_state_dict(self.selection.weights, strict=False)
        if check and (problem := fault(check)):
            run.record.notes.append(f"This model tends to {problem}. It needs more text or more time.")
        for note in run.record.notes:
            logger.warning(note)
        beams = SearchOptions().num_beams
        run.score(self._translator(beams), beams, self.prepared.word_by_word)

        def write() -> None:
            if run.main:
                self._save()
                self._update_record()
                run.record.finished = True
                self.create_model_card()
                if self.args.save_total_limit == 1:
                    folder.keep_checkpoints(run.folder, 0)

        together(write)

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        if self.run.main:
            save_with_card(self.run.folder, self.run.record)

    def push_to_hub(self, commit_message: str | None = "End of training", *args: Any, **kwargs: Any) -> Any:
        """Upload the finished model and its card."""
        run = self.run
        if run.main:
            address = (run.repository or run.open_repository()).push(run.folder, run.record, commit_message or "Model")
            logger.info("Pushed: %s", address)
            return address
        return None


def run_training(args: PolygonTrainingArguments, started: float | None = None) -> Record:
    """Whatever `args` asks for, to its end."""
    started = started or time.time()
    if args.word_by_word_only:
        return Run(args).word_by_word_only(started)
    trainer = PolygonTrainer(args, started=started)
    trainer.train(args.resume_from_checkpoint)
    return trainer.run.record
