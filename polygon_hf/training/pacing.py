"""How far a run has come, by steps or by the clock, and so when to log, check, save and stop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState

from polygon_hf.training.ranks import highest

EXIT_SECONDS = 3.0  # the interpreter's exit, and the launcher's own start
SAVE_SECONDS = 1800  # longest between checkpoints, if their interval is a share of the run
LOG_SECONDS = 60
# When the closing work is timed, and how many times too slow scoring may then be and still have time kept for it:
# a model gets quicker as it learns to end its sentences.
REHEARSALS = {0.3: 10.0, 0.6: 2.0, 0.9: 1.0}
MOST_FOR_SCORING = 0.5  # share of the time after preparation. Scores that need more are left to the next command
TRAINING_PER_CHECK = 40  # under a time limit, a check is skipped unless training has had this many times its length
RAMBLING_STEPS = 400  # until then a model is slow to check, since it has not learnt to end its sentences


class Closing(NamedTuple):
    """Seconds of the work after the last step."""

    saving: float = 0.0  # with the last check
    scoring: float = 0.0


class Pacing(TrainerCallback):
    def __init__(self, started: float, minutes: float | None = None, rehearse: Callable[[], Closing] = Closing) -> None:
        self.started, self.minutes, self.rehearse = started, minutes, rehearse
        self.progress = self._signalled = self._last = self._checked = self._check_seconds = 0.0
        self._checked_step = 0
        self.joined = 0.0  # the progress at which the run got its present limits, and warms up from
        self.earlier_seconds = 0.0  # spent by the commands that this one resumes
        self.signal = self.stopped_by = 0  # the signal that this rank got, and the one that all agreed on
        self.scoring_seconds = 0.0  # as last rehearsed, whether or not time is kept for it
        self._closing, self._rehearsed = Closing(), 0.0

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.time() - self.started

    @property
    def _limit(self) -> float:
        return self.minutes * 60 if self.minutes else math.inf

    def seconds_to_prepare(self) -> float:
        """What preparation may still take, if a tenth of the time is to be left for training."""
        return 0.9 * self._limit - EXIT_SECONDS - self.seconds

    def seconds_to_finish(self) -> float:
        """What the closing work may still take. It may run a little over, since scores are worth that."""
        return self._limit + max(7.0, 0.04 * self._limit) - EXIT_SECONDS - self.seconds

    def join(self, step: int, max_steps: int) -> None:
        """Take up the schedule of new limits, at the share of them that is used."""
        self.progress = self.joined = min(1.0, max(step / max_steps, self.earlier_seconds / self._limit))

    def exit_if_signalled(self, device: torch.device) -> None:
        if number := int(highest([self.signal], device)[0]):
            raise SystemExit(128 + number)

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
        self._last = self._saved = self._logged = time.time()
        self._prepared = self._last - self.started
        self.note_intervals(args, state)

    @staticmethod
    def note_intervals(args: Any, state: TrainerState) -> None:
        """`Trainer` rounds shares of the run to steps, and on resuming would warn that the two differ."""
        state.logging_steps, state.eval_steps, state.save_steps = args.logging_steps, args.eval_steps, args.save_steps

    def _seconds_to_train(self) -> float:
        return max(0.0, self._limit - self.seconds - EXIT_SECONDS - sum(self._closing))

    def _by_clock(self, now: float) -> float:
        """Spread what is left of the schedule over what is left of the time."""
        left, spent = self._seconds_to_train(), now - self._last
        if not self.minutes:
            return 0.0
        return self.progress + (1 - self.progress) * (spent / (left + spent) if left else 1)

    def _check_is_too_dear(self, now: float, progress: float, step: int) -> bool:
        if not self.minutes:
            return False
        if self._seconds_to_train() < self._check_seconds or (step < RAMBLING_STEPS and progress < min(REHEARSALS)):
            return True
        if self._checked_step < RAMBLING_STEPS and progress >= max(REHEARSALS):
            return False  # it tells the last rehearsal how long a check takes by now
        return now < self._checked + TRAINING_PER_CHECK * self._check_seconds

    def _rehearse_if_due(self) -> None:
        """Ranks share their progress, so they rehearse together."""
        point = max((point for point in REHEARSALS if point <= self.progress), default=0.0)
        if not self.minutes or point == self._rehearsed:
            return
        began = time.time()
        saving, scoring = self.rehearse()
        self._last += time.time() - began
        self.scoring_seconds = scoring
        room = min(MOST_FOR_SCORING * (self._limit - self._prepared), self.seconds_to_finish() - saving)
        may_fit = room > 0 and scoring <= REHEARSALS[point] * room
        self._rehearsed, self._closing = point, Closing(saving, min(scoring, room) if may_fit else 0.0)

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        """A check, like a rehearsal, uses up time but none of the schedule."""
        if self.minutes and self._last:
            now = time.time()
            self._check_seconds, self._checked, self._last = now - self._last, now, now
            self._checked_step = state.global_step

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._rehearse_if_due()
        now, before, step = time.time(), self.progress, state.global_step
        own = max(step / state.max_steps, self._by_clock(now))
        late = [float(now - self._saved > SAVE_SECONDS), float(now - self._logged > LOG_SECONDS)]
        skip = float(args.eval_steps < 1 and self._check_is_too_dear(now, own, step))
        self.progress, number, skip, *late = highest([min(own, 1.0), self.signal, skip, *late], args.device)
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
        control.should_evaluate = ended or (due(args.eval_steps) and not skip)
        control.should_save = not ended and (
            bool(number) or (args.save_strategy != "no" and due(args.save_steps, late[0]))
        )
        control.should_training_stop = control.should_training_stop or ended or bool(number)
        self._saved = now if control.should_save else self._saved
        self._logged = now if control.should_log else self._logged
