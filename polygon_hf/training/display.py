"""The progress bar, with time left and each loss."""

import io
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState

from polygon_hf.training.pacing import Pacing


class Display(TrainerCallback):
    """A live bar at a terminal. In a log file, a line at each logging step."""

    def __init__(self, pacing: Pacing, shown: Iterable[str]) -> None:
        self.pacing, self.shown, self.live = pacing, list(shown), False
        self.bar: tqdm[Any] | None = None

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero:
            self.live = sys.stderr.isatty() and not args.disable_tqdm
            self.bar = tqdm(
                total=1.0,
                initial=self.pacing.progress,
                bar_format="{percentage:3.0f}% " + "{bar:12} " * self.live + "{elapsed}, {remaining} left{postfix}",
                file=sys.stderr if self.live else io.StringIO(),
                mininterval=0.2 if self.live else 5,
                smoothing=0.02,
                dynamic_ncols=self.live,
            )

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self.bar is not None:
            self.bar.update(self.pacing.progress - self.bar.n)

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **extra: Any) -> None:
        logs = extra["logs"]
        if self.bar is not None and "loss" in logs:
            losses = (f"{name} {logs[name]:.2f}" for name in self.shown if name in logs)
            self.bar.set_postfix_str(", ".join([f"step {state.global_step}", *losses]), refresh=self.live)
            if not self.live:
                print(self.bar, file=sys.stderr)

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self.bar is not None:
            self.bar.close()
