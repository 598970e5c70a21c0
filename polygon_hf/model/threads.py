"""Work on several cores as whole jobs. Threads that share each small operation wait for the slowest every time."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Barrier
from typing import TypeVar

import torch

Job = TypeVar("Job")
Result = TypeVar("Result")
MOST_WORKERS = 8  # more would wait for Python's lock

_all_threads: ContextVar[int] = ContextVar("all_threads", default=0)


def prefer_side_by_side() -> int:
    """Leave half of the calling thread's share to `side_by_side` alone, and return the whole share.

    An idle thread of torch's spins, and slows the jobs. One that sleeps is slow to wake for a small operation.
    """
    threads = thread_count()
    _all_threads.set(threads)
    torch.set_num_threads(max(1, threads // 2))
    return threads


@contextmanager
def mostly_side_by_side() -> Iterator[None]:
    threads = prefer_side_by_side()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _all_threads.set(0)


def thread_count() -> int:
    return _all_threads.get() or torch.get_num_threads()


def side_by_side(work: Callable[[Job], Result], jobs: Sequence[Job], most: int = MOST_WORKERS) -> list[Result]:
    """Share torch's threads out among up to `most` jobs at a time. Each has the caller's mode of gradients."""
    threads = thread_count()
    workers = min(threads, len(jobs), most, MOST_WORKERS)
    if workers < 2:
        return list(map(work, jobs))
    inference, gradients = torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    def in_the_callers_mode(job: Job) -> Result:
        with torch.inference_mode(inference), torch.set_grad_enabled(gradients):
            return work(job)

    return list(_pool(workers, threads // workers).map(in_the_callers_mode, jobs))


@cache
def _pool(workers: int, threads_each: int) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(workers), Barrier(workers)

    def take_share(_: int) -> None:
        all_started.wait()
        torch.get_num_threads()  # a thread's first use of torch would undo the next line
        torch.set_num_threads(threads_each)

    own = torch.get_num_threads()
    list(pool.map(take_share, range(workers)))
    torch.set_num_threads(own)  # the last number set is the one that new threads start with
    return pool


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
