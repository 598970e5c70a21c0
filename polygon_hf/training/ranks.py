"""The few things that processes must agree on."""

import atexit
import gc
import os
import socket
from collections.abc import Callable
from typing import TypeVar

import torch
import torch.distributed as dist
import torch.distributed.nn  # before there is a group: see _leave
from accelerate.utils import gather_object

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import Translate
from polygon_hf.model.device import cores

T = TypeVar("T")
MAX_THREADS = 16  # our matrices are too small to keep more busy


@atexit.register
def _leave() -> None:
    """End gloo's threads: one that still frees a tensor when the interpreter shuts down aborts the process.

    They are joined when the last reference to the group goes. So none may be left in a DistributedDataParallel,
    which the trainer lets go of, or in the default arguments of `torch.distributed.nn`, which is imported early.
    """
    if dist.is_initialized() and dist.get_backend() == "gloo":
        gc.collect()
        dist.destroy_process_group()


def together(action: Callable[[], T]) -> T:
    """Run `action` on every rank and wait for all. If it fails on one, it fails on all."""
    if not dist.is_initialized():
        return action()
    try:
        result = action()
    except BaseException as error:
        readable = isinstance(error, PolygonError | OSError) and str(error)
        gather_object([readable or f"Rank {dist.get_rank()} failed: {error!r}"])
        raise
    for message in filter(None, gather_object([""])):
        raise PolygonError(message)
    return result


def from_main(value: T) -> T:
    return gather_object([value])[0] if dist.is_initialized() else value


def highest(values: list[float], device: torch.device) -> list[float]:
    if not dist.is_initialized():
        return values
    tensor = torch.tensor(values, dtype=torch.float64, device=device)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return tensor.tolist()


def use_threads(wanted: int | None) -> None:
    """Take this rank's share of its machine's cores, unless the user has set a number.

    `accelerate launch` sets OMP_NUM_THREADS=1 unasked, so under it that value is no wish.
    """
    host = socket.gethostname()
    neighbours = gather_object([host]).count(host) if dist.is_initialized() else 1
    inherited = os.environ.get("OMP_NUM_THREADS")
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ or "LOCAL_RANK" in os.environ
    if wanted or not inherited or (inherited == "1" and launched):
        torch.set_num_threads(wanted or max(1, min(cores() // neighbours, MAX_THREADS)))


def shared_out(translate: Translate) -> Translate:
    """Each rank translates a part, and all get the whole."""
    if not dist.is_initialized():
        return translate

    def shared(sentences: list[str], source: str, target: str) -> list[str]:
        size = -(-len(sentences) // dist.get_world_size())
        return gather_object(translate(sentences[dist.get_rank() * size :][:size], source, target))

    return shared
