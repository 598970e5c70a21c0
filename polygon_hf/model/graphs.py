"""Decoding steps as CUDA graphs, which are captured once for a shape and then reused."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor

from polygon_hf.model.search import Search

Step = Callable[[], object]
Capture = Callable[[Step], Step]
KEPT_BYTES = 4 << 30  # of the searches that the kept graphs work on


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def cuda_capture(device: torch.device) -> Capture:
    """Records a step without running it, and gives its replay.

    The graphs share a pool of memory. That is safe in any order, since a step leaves no result there.
    """
    pool = torch.cuda.graph_pool_handle()

    def capture(step: Step) -> Step:
        graph, side = torch.cuda.CUDAGraph(), _stream(device)
        with torch.cuda.device(device):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    step()
                finally:
                    graph.capture_end()
            torch.cuda.current_stream().wait_stream(side)

        def replay() -> None:
            with torch.cuda.device(device):
                graph.replay()

        return replay

    return capture


def copy_all(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


class Graphs:
    """A graph works on the memory of the search that it was captured from, so a later search is copied there."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self._kept: OrderedDict[object, tuple[Search, Step]] = OrderedDict()  # the least recently used first

    def adopt(self, search: Search) -> tuple[Search, Step]:
        """A search in the state of this one, and what takes its next step."""
        key = (search.strategy, *(tensor.shape for tensor in search.state()))
        if key in self._kept:
            self._kept.move_to_end(key)
            copy_all(self._kept[key][0].state(), search.state())
            return self._kept[key]
        self._kept[key] = search, self.capture(partial(search.step, first=False))
        # The newest stays, which also keeps the pool alive.
        while len(self._kept) > 1 and self._bytes() > KEPT_BYTES:
            self._kept.popitem(last=False)
        return self._kept[key]

    def _bytes(self) -> int:
        return sum(tensor.nbytes for search, _ in self._kept.values() for tensor in search.state())
