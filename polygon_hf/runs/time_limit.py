"""Keeps the work before the first step within --max_minutes."""

import signal
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from polygon_hf.errors import PolygonError
from polygon_hf.training.pacing import Pacing
from polygon_hf.training.ranks import together

T = TypeVar("T")


class _TimeIsUp(BaseException):
    """Not an `Exception`, so that no library takes it for a failure of its own."""


def _interrupt(*_: Any) -> None:
    raise _TimeIsUp


def in_time(pacing: Pacing, work: Callable[[], T]) -> T:
    """Do `work` on every rank, and give up as soon as it leaves too little time to train."""

    def bounded() -> T:
        left = pacing.seconds_to_prepare()
        can_interrupt = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
        if left <= 0:
            raise _TimeIsUp
        if not (pacing.minutes and can_interrupt):
            return work()
        previous = signal.signal(signal.SIGALRM, _interrupt)
        try:
            signal.setitimer(signal.ITIMER_REAL, left)
            return work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    def explained() -> T:
        try:
            result = bounded()
            if pacing.seconds_to_prepare() > 0:
                return result
        except _TimeIsUp:
            pass
        raise PolygonError(
            f"After {pacing.seconds:.0f} seconds, start-up and preparation have left no time of --max_minutes. "
            "Allow more time. What was prepared so far is cached."
        )

    return together(explained)
