"""The training step of Polygon-Net, and the checks between steps."""

import copy
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    MarianMTModel,
    PreTrainedTokenizerFast,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    get_scheduler,
)
from transformers.trainer_callback import DefaultFlowCallback, PrinterCallback, ProgressCallback
from transformers.trainer_utils import TrainOutput

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import Translate, score_directions
from polygon_hf.evaluation.round_trip import LanguageGuesser, RoundTrip, round_trip
from polygon_hf.inference.translator import Translator
from polygon_hf.model.loading import StoredModel, load_model
from polygon_hf.model.threads import mostly_side_by_side
from polygon_hf.record import Record, mean_score
from polygon_hf.text import tokenizer
from polygon_hf.training.checkpoints import TRAINER_STATE, CheckpointingTrainer, State, check_checkpoint, step_of
from polygon_hf.training.display import Display
from polygon_hf.training.feed import BatchQueue
from polygon_hf.training.optimizer import Muon
from polygon_hf.training.pacing import Pacing
from polygon_hf.training.parts import TrainingParts
from polygon_hf.training.ranks import shared_out, together
from polygon_hf.training.recipe import Recipe, TrainingSettings
from polygon_hf.training.scorer import BatchHandle, Scorer
from polygon_hf.training.selection import Selection, fault

logger = logging.getLogger(__name__)

KEPT = "kept."  # in a checkpoint, starts the names of the best weights so far
TIED = "tied."  # and of the parts of the embedding table
MAX_SKIPPED = 20  # steps in a row whose gradients are not finite
SCHEDULE_STEPS = 10_000  # a stock schedule of this length is read at the run's progress


def stock_schedule(settings: TrainingSettings) -> Callable[[float], float]:
    """The share of the peak learning rate at each progress, after the warm-up."""
    kind, dummy = settings.lr_scheduler_type, torch.optim.SGD([torch.zeros(1)], lr=settings.learning_rate or 1e-3)
    try:
        stock = get_scheduler(kind, dummy, 0, SCHEDULE_STEPS, settings.lr_scheduler_kwargs)
    except (TypeError, ValueError) as error:
        raise PolygonError(f"--lr_scheduler_type {getattr(kind, 'value', kind)} cannot be used: {error}") from None
    if not isinstance(stock, torch.optim.lr_scheduler.LambdaLR):
        raise PolygonError(f"--lr_scheduler_type {getattr(kind, 'value', kind)} is not supported.")
    return lambda progress: stock.lr_lambdas[0](int(progress * SCHEDULE_STEPS))


def _named(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


class _Steps:
    """Stands in for a DataLoader. Batches depend on the model, so `BatchQueue` makes them inside the step."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while True:
            yield {"step": None}


class StepTrainer(CheckpointingTrainer):
    """Trains the model of `parts` on its objectives. `dev` has aligned texts that pick the weights to keep."""

    args: Recipe
    control: TrainerControl
    optimizer: Any

    def __init__(
        self,
        recipe: Recipe,
        parts: TrainingParts,
        pacing: Pacing,
        dev: Sequence[Mapping[str, list[str]]],
        callbacks: list[TrainerCallback] | None = None,
    ) -> None:
        self.parts, self.pacing, self.dev = parts, pacing, dev
        self.codec, self.marian = parts.codec, parts.model
        self.held_out = parts.sampler.held_out()
        self.labels = {name: label for objective in parts.objectives for name, label in objective.labels().items()}
        special = {"eos_token": tokenizer.EOS, "unk_token": tokenizer.UNK, "pad_token": tokenizer.PAD}
        stock_tokenizer = PreTrainedTokenizerFast(tokenizer_object=copy.deepcopy(self.codec.backend), **special)
        super().__init__(
            self.marian, recipe, eval_dataset=self.held_out, processing_class=stock_tokenizer, callbacks=callbacks
        )
        for stock in (DefaultFlowCallback, ProgressCallback, PrinterCallback):
            self.remove_callback(stock)
        self.callback_handler.callbacks[:0] = [pacing, Display(pacing, self.labels)]
        self.model_accepts_loss_kwargs = False
        self.scorer = Scorer(self.marian, parts.objectives, recipe.dtype, parts.embeddings).to(recipe.device)
        self.feed = BatchQueue(recipe, parts)
        self.selection, self.guess = Selection(), LanguageGuesser(self.codec, parts.token_counts)
        self.notes: list[str] = []  # what went wrong, for the card
        self._values: dict[str, list[Tensor]] = defaultdict(list)
        self._skipped = torch.zeros((), device=recipe.device)
        self._checked = 0
        self._seconds_to_check = 0.0

    def snapshot(self) -> MarianMTModel:
        """The stock model as it stands. Whatever is checked, kept or saved comes from here."""
        if self.parts.embeddings:
            self.parts.embeddings.fold()
        return self.marian

    def take_steps(self, checkpoint: str | None = None) -> TrainOutput:
        try:
            with mostly_side_by_side() if self.scorer.in_parts else nullcontext():
                return super().train(checkpoint)
        finally:  # let go of DistributedDataParallel, which keeps the process group's threads alive
            self.model_wrapped = self.marian
            self.accelerator.free_memory()

    def load_weights(self, folder: Path) -> None:
        self.marian.load_state_dict(load_model(folder).state, strict=False)  # tied and fixed tables are not stored

    def resume(self, checkpoint: Path, recorded_limits: list[Any]) -> TrainOutput:
        """Go on from a checkpoint. One of format 1 does not hold its limits, so the run's record gives them."""
        together(lambda: check_checkpoint(checkpoint, self.args))
        self.load_weights(checkpoint)
        own, tensors = self.read_state(checkpoint)
        if missing := [name for name in own.get("objectives", ()) if name not in self.scorer.by_name]:
            raise PolygonError(f"{checkpoint} was trained with {', '.join(missing)}, which this run lacks.")
        self.feed.restore(own["feed"])
        self.selection = Selection(**own["selection"], weights=_named(KEPT, tensors))
        if self.parts.embeddings:
            self.parts.embeddings.restore(_named(TIED, tensors))
        if not self.args.keep_samples:
            self.selection.samples = []
        self.scorer.load_state_dict(tensors, strict=False)
        step = self.saved_step = step_of(checkpoint)
        self.pacing.progress, self.pacing.earlier_seconds = own["progress"], own["seconds"]
        self.pacing.joined = own.get("joined", 0.0)
        if own.get("limits", recorded_limits) != self._limits():
            self.pacing.join(step, self.args.max_steps)
        if self.pacing.progress < 1:
            return self.take_steps(str(checkpoint))
        self.state.global_step = step  # every step is taken, and only the last check and the model are missing
        self.state.log_history = TrainerState.load_from_json(checkpoint / TRAINER_STATE).log_history
        return TrainOutput(step, 0.0, {})

    def train_on(self, finished: Record) -> TrainOutput:
        """Go on from the weights of a finished run, with a new optimiser. They are kept unless bettered."""
        step, args = finished.training["steps"], self.args
        self.pacing.earlier_seconds = 60 * finished.training["minutes"]
        self.pacing.join(step, args.max_steps)
        self.feed.blocks = step * args.gradient_accumulation_steps  # past every block so far, so none is drawn again
        if check := finished.check:
            trip = RoundTrip(check["round_trip"], check["copy_rate"], check["wrong_language_rate"], [])
            self.selection.consider(self.snapshot(), check, trip)
        state = TrainerState(
            global_step=step,
            log_history=finished.history,
            train_batch_size=args.train_batch_size,
            stateful_callbacks=self.state.stateful_callbacks,
        )
        self.pacing.note_intervals(args, state)
        with TemporaryDirectory() as checkpoint:  # the one public way to start `Trainer` at a later step
            state.save_to_json(Path(checkpoint) / TRAINER_STATE)
            return self.take_steps(checkpoint)

    def _limits(self) -> list[Any]:
        return [self.args.max_steps, self.args.max_minutes]

    def _beside_the_model(self) -> dict[str, Tensor]:
        """What is trained but is no part of the stock model, such as a discriminator."""
        return {name: tensor for name, tensor in self.scorer.state_dict().items() if not name.startswith("marian.")}

    def own_state(self) -> State:
        selection = {name: value for name, value in vars(self.selection).items() if name != "weights"}
        own = {
            "feed": self.feed.state(),
            "progress": self.pacing.progress,
            "joined": self.pacing.joined,
            "seconds": self.pacing.seconds,
            "limits": self._limits(),
            "objectives": list(self.scorer.by_name),
            "selection": selection,
        }
        kept = {KEPT + name: tensor for name, tensor in self.selection.weights.items()}
        tied = self.parts.embeddings.state() if self.parts.embeddings else {}
        return own, kept | {TIED + name: tensor for name, tensor in tied.items()} | self._beside_the_model()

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
        args, pacing, stock = self.args, self.pacing, stock_schedule(self.args)

        def factor(step: int) -> float:
            since_joining = (pacing.progress - pacing.joined + 1 / args.max_steps) / max(1 - pacing.joined, 1e-9)
            done = step + 1 if args.warmup_steps >= 1 else since_joining
            warm = min(1.0, done / args.warmup_steps) if args.warmup_steps else 1.0
            return warm * stock(pacing.progress)

        self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer or self.optimizer, factor)
        return self.lr_scheduler

    def compute_loss(self, model: nn.Module, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        loss, values = model(BatchHandle(self.feed.next(self.pacing.progress)))
        for name, value in values.items():
            self._values[name].append(value)
        return loss

    def training_step(self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        loss = super().training_step(model, inputs, num_items_in_batch)
        if self.accelerator.sync_gradients:
            self._drop_gradients_unless_finite()
            if embeddings := self.parts.embeddings:
                scaler = self.accelerator.scaler
                embeddings.step(self.optimizer.param_groups[0]["lr"], scaler.get_scale() if scaler else 1.0)
        return loss.nan_to_num(0.0, 0.0, 0.0)

    def _drop_gradients_unless_finite(self) -> None:
        """They are already summed over ranks, so all ranks agree. A GPU is not waited for, and is asked seldom."""
        gradients = [p.grad for p in self.scorer.parameters() if p.grad is not None]
        broken = ~torch.nn.utils.get_total_norm(gradients, foreach=True).isfinite()
        self._skipped = (self._skipped + 1) * broken
        if broken.is_cpu and not broken:
            return
        if (broken.is_cpu or self.state.global_step % MAX_SKIPPED == 0) and self._skipped >= MAX_SKIPPED:
            losses = [name for name, values in self._values.items() if not values[-1].isfinite()]
            what = f"{' and '.join(losses)} loss" if losses else "gradient"
            raise PolygonError(
                f"The {what} was not finite for {MAX_SKIPPED} steps in a row, "
                f"up to step {self.state.global_step + 1}. Try a lower --learning_rate, or --precision fp32."
            )
        of_embeddings = self.parts.embeddings.gradients() if self.parts.embeddings else []
        for gradient in of_embeddings + ([] if self.accelerator.scaler else gradients):  # a scaler skips its own step
            gradient.masked_fill_(broken, 0)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            for name, values in self._values.items():
                stacked = torch.stack(values)
                if (finite := stacked[stacked.isfinite()]).numel():
                    logs[name] = float(finite.mean())
            if self.parts.edges:
                logs |= self.parts.edges.logs(teaching="trilingual" in self._values)
            self._values.clear()
        super().log(logs | {"progress": self.pacing.progress, "minutes": self.pacing.seconds / 60}, start_time)

    def translator(self, beams: int) -> Translate:
        """In the precision that the finished model will have by default, unless the user chose one."""
        stored = StoredModel.of(self.snapshot(), self.codec)
        translator = Translator(stored, self.args.device, self.args.precision_name, self.args.eval_batch_limit)
        return shared_out(lambda lines, a, b: translator.translate(lines, a, b, num_beams=beams))

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """The round trip of held-out text, and BLEU on --dev. While training, this picks the weights to keep."""
        return self._check(select=self.is_in_train)

    def seconds_to_close(self) -> float:
        """How long the last checkpoint, the last check and saving the model will take."""
        if not self._seconds_to_check:
            self._measure()
        return self._seconds_to_check + 2 * self.seconds_to_save

    def _measure(self) -> tuple[dict[str, float], RoundTrip]:
        began = time.time()
        translate = self.translator(beams=1)
        trip = round_trip(translate, self.held_out, self.guess)
        check = {"round_trip": trip.bleu, "copy_rate": trip.copy_rate, "wrong_language_rate": trip.wrong_language_rate}
        if self.dev:
            scored = (score_directions(translate, texts, self.args.lowercase) for texts in self.dev)
            check["dev_bleu"] = fmean(map(mean_score, scored))
        self._seconds_to_check = time.time() - began
        return check, trip

    def _check(self, select: bool) -> dict[str, float]:
        if select and self.pacing.progress >= 1:
            self._save_last_step()
        check, trip = self._measure()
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
            if not self.args.keep_samples:
                trip.samples = []
            if reason := self.selection.consider(self.snapshot(), check | place, trip):
                self.notes.append(reason)
                self.control.should_training_stop, self.control.should_save = True, False
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _save_last_step(self) -> None:
        """So that no step is lost if the last check fails. If there is no room, the model alone may still fit."""
        try:
            self._save_checkpoint(self.model_wrapped, None)
        except PolygonError as error:
            logger.warning("The last step has no checkpoint. %s", error)

    def keep_best(self) -> None:
        """After the last step, put the best weights that a check has seen into the model."""
        if self._checked != self.state.global_step:  # a callback ended the run between two checks
            self.pacing.progress = 1.0
            self._check(select=True)
        self.marian.load_state_dict(self.selection.weights, strict=False)
        if self.selection.check and (problem := fault(self.selection.check)):
            self.notes.append(f"This model tends to {problem}. It needs more text or more time.")
        for note in self.notes:
            logger.warning(note)
