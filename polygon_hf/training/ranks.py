"""The few things that processes must agree on."""

from collections.abc import Callable
from typing import TypeVar

import torch
import torch.distributed as dist
from accelerate.utils import gather_object

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import Translate

T = TypeVar("T")


def together(action: Callable[[], T]) -> T:
    """Run `action` on every rank and wait for all. If it fails on one, it fails on all."""
    if not dist.is_initialized():
        return action()
    try:
        result = action()
    except (PolygonError, OSError) as error:
        gather_object([str(error)])
        raise
    for message in filter(None, gather_object([""])):
        raise PolygonError(message)
    return result


def highest(values: list[float], device: torch.device) -> list[float]:
    if not dist.is_initialized():
        return values
    tensor = torch.tensor(values, dtype=torch.float64, device=device)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return tensor.tolist()


def shared_out(translate: Translate) -> Translate:
    """Each rank translates a part, and all get the whole."""
    if not dist.is_initialized():
        return translate

    def shared(sentences: list[str], source: str, target: str) -> list[str]:
        size = -(-len(sentences) // dist.get_world_size())
        return gather_object(translate(sentences[dist.get_rank() * size :][:size], source, target))

    return shared
