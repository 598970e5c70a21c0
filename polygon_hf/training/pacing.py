"""How far a run has come, by steps or by the clock, and so when to log, check, save and stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState

from polygon_hf.errors import PolygonError
from polygon_hf.training.ranks import highest

CLOSING_SECONDS = 4.0  # saving, exit, and the launcher's own start
SAVE_SECONDS = 1800  # longest between checkpoints, if their interval is a share of the run
LOG_SECONDS = 60


class Pacing(TrainerCallback):
    def __init__(self, started: float, minutes: float | None, closing_sentences: int) -> None:
        """`closing_sentences` are translated after the last step, within the time."""
        self.started, self.minutes, self.closing_sentences = started, minutes, closing_sentences
        self.progress = self._signalled = 0.0
        self.earlier_seconds = 0.0  # spent by the commands that this one resumes
        self.signal = self.stopped_by = 0  # the signal that this rank got, and the one that all agreed on

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.time() - self.started

    def check_time_left(self) -> None:
        if self.minutes and not self.progress and self.seconds + CLOSING_SECONDS > 0.9 * self.minutes * 60:
            raise PolygonError(
                f"Start-up and preparation took {self.seconds:.0f} seconds, and left no time of --max_minutes. "
                "The preparation is cached: run this again, or allow more time."
            )

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """SIGTERM and Ctrl-C ask for a checkpoint and a stop. A second Ctrl-C stops at once."""

        def handle(number: int, _: Any) -> None:
            if self.signal == number == signal.SIGINT and time.time() > self._signalled + 1:
                raise KeyboardInterrupt
            self.signal, self._signalled = number, time.time()

        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._began = self._last = self._saved = self._logged = time.time()
        self._first_step = state.global_step

    def _by_clock(self, args: Any, steps: int, now: float) -> float:
        """Spread what is left of the schedule over what is left of the time."""
        if not self.minutes:
            return 0.0
        sentences = steps * args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
        closing = CLOSING_SECONDS + 0.005 * self.minutes * 60
        closing += min(self.closing_sentences * (now - self._began) / sentences, 0.3 * self.minutes * 60)
        left = max(0.0, self.minutes * 60 - self.seconds - closing)
        return self.progress + (1 - self.progress) * (now - self._last) / max(left + now - self._last, 1e-9)

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        now, before, step = time.time(), self.progress, state.global_step
        own = max(step / state.max_steps, self._by_clock(args, step - self._first_step, now))
        late = [float(now - self._saved > SAVE_SECONDS), float(now - self._logged > LOG_SECONDS)]
        self.progress, number, *late = highest([min(own, 1.0), self.signal, *late], args.device)
        self._last, ended = now, self.progress >= 1 - 1e-9
        if ended:
            self.progress = 1.0
        self.stopped_by = 0 if ended else int(number)

        def due(interval: float, overdue: float = 0) -> bool:
            if interval >= 1:
                return step % int(interval) == 0
            return interval > 0 and (bool(overdue) or (self.progress + 1e-9) // interval > (before + 1e-9) // interval)

        first = step == 1 and args.logging_first_step
        control.should_log = ended or first or (args.logging_strategy != "no" and due(args.logging_steps, late[1]))
        control.should_evaluate = ended or due(args.eval_steps)
        control.should_save = not ended and (
            bool(number) or (args.save_strategy != "no" and due(args.save_steps, late[0]))
        )
        control.should_training_stop = control.should_training_stop or ended or bool(number)
        self._saved = now if control.should_save else self._saved
        self._logged = now if control.should_log else self._logged
