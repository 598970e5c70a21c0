"""Sentences as one run of real tokens. Only attention sees padding."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

MASKED = -1e9
TOKEN_MULTIPLE = 64  # few distinct shapes, so that compiled matrix kernels are reused


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class _Rearrange(torch.autograd.Function):
    """Row selection whose gradient is the inverse selection, which is far quicker than a scatter."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, inverse: Tensor, unused: Tensor) -> Tensor:
        ctx.inverse, ctx.unused = inverse, unused
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return gradient.index_select(0, ctx.inverse).index_fill_(0, ctx.unused, 0), None, None, None


class Packed:
    """Token ids [tokens], and the moves between that layout and [sentences * heads, width]."""

    def __init__(
        self,
        rows: Sequence[Sequence[int]],
        heads: int,
        device: torch.device,
        width_multiple: int,
        row_multiple: int = 1,
    ) -> None:
        lengths = np.zeros(round_up(len(rows), row_multiple), np.int64)
        lengths[: len(rows)] = [len(row) for row in rows]
        self.heads, self.device = heads, device
        self.rows, self.width, self.count = (
            len(lengths),
            round_up(int(lengths.max()), width_multiple),
            int(lengths.sum()),
        )
        self.size = round_up(self.count, TOKEN_MULTIPLE)
        self._real = np.arange(self.width) < lengths[:, None]
        row, position = (self._fill(part) for part in self._real.nonzero())
        self.tokens = self._put(self._fill(np.fromiter(chain.from_iterable(rows), np.int64, self.count)))
        self.row, self.positions, self.lengths = self._put(row), self._put(position), self._put(lengths[: len(rows)])
        self.real = self._put(np.arange(self.size) < self.count)
        self._row, self._position = row, position
        self._moves: dict[int, tuple[Tensor, Tensor, Tensor, Tensor]] = {}

    def _fill(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros(self.size - self.count, np.int64)])

    def _put(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=True)

    def key_mask(self) -> Tensor:
        """[sentences * heads, 1, width], added to attention scores."""
        return self._put(np.where(self._real, 0, MASKED).astype(np.float32).repeat(self.heads, 0)[:, None])

    def _move(self, parts: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        if parts not in self._moves:
            part, head = np.arange(parts)[:, None], np.arange(self.heads)
            slot = ((part * self.rows + self._row[:, None, None]) * self.heads + head) * self.width
            slot = (slot + self._position[:, None, None]).ravel()
            real = self.count * parts * self.heads
            token = np.full(parts * self.rows * self.heads * self.width, -1)
            token[slot[:real]] = np.arange(real)
            padding, filler = (token < 0).nonzero()[0], np.arange(real, len(slot))
            self._moves[parts] = self._put(token.clip(min=0)), self._put(slot), self._put(padding), self._put(filler)
        return self._moves[parts]

    def spread(self, x: Tensor, parts: int) -> tuple[Tensor, ...]:
        """[tokens, parts * model width] to `parts` of [sentences * heads, width, head width]."""
        token, slot, _, filler = self._move(parts)
        size = x.shape[1] // (parts * self.heads)
        padded = _Rearrange.apply(x.view(-1, size), token, slot, filler)
        return padded.view(parts, -1, self.width, size).unbind()

    def gather(self, x: Tensor) -> Tensor:
        """[sentences * heads, width, head width] to [tokens, model width]."""
        token, slot, padding, _ = self._move(1)
        return _Rearrange.apply(x.reshape(-1, x.shape[2]), slot, token, padding).view(self.size, -1)
