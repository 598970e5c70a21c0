"""Sentences as one run of real tokens. Only attention sees padding."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from polygon_hf.model.device import to_device

MASKED = -1e9
TOKEN_MULTIPLE = 64  # few distinct shapes, so that compiled matrix kernels are reused
COARSE, FINE = 2, 8  # for a GPU, which makes a graph for each shape, and for a CPU, which pays for the padding


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def bucket(number: int, sizes: int = COARSE) -> int:
    """The next of so many `sizes` in each doubling: with 2, of 8, 16, 24, 32, 48, 64, 96 and so on."""
    doubling = 1 << max(0, (number - 1).bit_length() - 1)
    return round_up(number, max(8, doubling // sizes))


class _Rearrange(torch.autograd.Function):
    """Row selection whose gradient is the inverse selection, which is far quicker than a scatter."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, inverse: Tensor, unused: Tensor) -> Tensor:
        ctx.inverse, ctx.unused = inverse, unused
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        rows, unused = gradient.index_select(0, ctx.inverse), ctx.unused
        rows = rows.index_fill_(0, unused.nonzero()[:, 0], 0) if rows.is_cpu else rows.masked_fill_(unused[:, None], 0)
        return rows, None, None, None


class _Move(NamedTuple):
    """A piece is one head's part of a token, and a slot is a place in the padded layout."""

    pieces: Tensor  # for each slot
    slots: Tensor  # for each piece
    padding: Tensor  # for each slot: whether it holds no piece
    fillers: Tensor  # for each piece: whether it is of no real token


class Packed:
    """Token ids [tokens], and the moves between that layout and [sentences * heads, width].

    On a GPU, every shape but that of `lengths` comes from a few buckets.
    """

    def __init__(
        self,
        rows: Sequence[Sequence[int]],
        heads: int,
        device: torch.device,
        width_multiple: int,
        row_multiple: int = 1,
    ) -> None:
        def size(number: int, multiple: int) -> int:
            rounded = round_up(number, multiple)
            return rounded if device.type == "cpu" or multiple == 1 else bucket(rounded)

        lengths = np.zeros(size(len(rows), row_multiple), np.int64)
        lengths[: len(rows)] = [len(row) for row in rows]
        self.heads, self.device = heads, device
        self.rows, self.width = len(lengths), size(int(lengths.max()), width_multiple)
        self.count = int(lengths.sum())
        self.size = size(self.count, TOKEN_MULTIPLE)
        # One copy to the device. After the real tokens come fillers, all at the first place of the first row.
        table = np.zeros((3, self.size), np.int64)
        table[0, : self.count] = np.fromiter(chain.from_iterable(rows), np.int64, self.count)
        table[1:, : self.count] = (np.arange(self.width) < lengths[:, None]).nonzero()
        self.tokens, self.row, self.positions = to_device(table, device)
        self._lengths = to_device(lengths, device)
        self.lengths, self.real = self._lengths[: len(rows)], self._range(self.size) < self.count
        self._moves: dict[int, _Move] = {}

    def _range(self, end: int) -> Tensor:
        return torch.arange(end, device=self.device)

    def key_mask(self) -> Tensor:
        """[sentences * heads, 1, width], added to attention scores."""
        padding = self._range(self.width) >= self._lengths[:, None]
        return (padding * MASKED).float().repeat_interleave(self.heads, 0)[:, None]

    def _move(self, parts: int) -> _Move:
        """Built on the device, since these tables are far larger than the tokens."""
        if parts not in self._moves:
            row, position = self.row[:, None, None], self.positions[:, None, None]
            part, head = self._range(parts)[:, None], self._range(self.heads)
            slots = (((part * self.rows + row) * self.heads + head) * self.width + position).view(-1)
            fillers = ~self.real.repeat_interleave(parts * self.heads)
            spare = parts * self.rows * self.heads * self.width  # one slot more, which takes the fillers
            pieces = torch.full((spare + 1,), -1, device=self.device)
            pieces = pieces.scatter_(0, slots.masked_fill(fillers, spare), self._range(len(slots)))[:spare]
            self._moves[parts] = _Move(pieces.clamp(min=0), slots, pieces < 0, fillers)
        return self._moves[parts]

    def spread(self, x: Tensor, parts: int) -> tuple[Tensor, ...]:
        """[tokens, parts * model width] to `parts` of [sentences * heads, width, head width]."""
        pieces, slots, _, fillers = self._move(parts)
        size = x.shape[1] // (parts * self.heads)
        padded = _Rearrange.apply(x.view(-1, size), pieces, slots, fillers)
        return padded.view(parts, -1, self.width, size).unbind()

    def gather(self, x: Tensor) -> Tensor:
        """[sentences * heads, width, head width] to [tokens, model width]."""
        pieces, slots, padding, _ = self._move(1)
        return _Rearrange.apply(x.reshape(-1, x.shape[2]), slots, pieces, padding).view(self.size, -1)
