"""Joins the scores of a batch's parts, so that their backward passes also run side by side."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from polygon_hf.model.scoring import Scores, SourceTokens
from polygon_hf.model.threads import side_by_side


class _Join(torch.autograd.Function):
    """Each part has a graph of its own, from the leaves to its outputs. Autograd would go through one at a time."""

    @staticmethod
    def forward(ctx: Any, parts: list[tuple[Tensor, ...]], *leaves: Tensor) -> tuple[Tensor, ...]:
        ctx.parts, ctx.leaves = parts, leaves
        ctx.set_materialize_grads(False)
        return tuple(torch.cat(outputs) for outputs in zip(*parts, strict=True))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        parts, ctx.parts = ctx.parts, None
        shares = {
            output: gradient.split([len(part[output]) for part in parts])
            for output, gradient in enumerate(gradients)
            if gradient is not None
        }

        def of_part(number: int) -> Sequence[Tensor | None]:
            outputs = [parts[number][output] for output in shares]
            own = [share[number] for share in shares.values()]
            return torch.autograd.grad(outputs, ctx.leaves, own, allow_unused=True)

        return None, *map(_total, zip(*side_by_side(of_part, range(len(parts))), strict=True))


def _total(gradients: Sequence[Tensor | None]) -> Tensor | None:
    present = [gradient for gradient in gradients if gradient is not None]
    return sum(present[1:], present[0]) if present else None


def join(parts: Sequence[Scores], rows: Sequence[Tensor], leaves: Sequence[Tensor]) -> Scores:
    """`rows` has the numbers in the batch of each part's rows. `leaves` are all tensors that want a gradient."""
    log_probs, uniform, states = _Join.apply([(p.log_probs, p.uniform, p.states) for p in parts], *leaves)
    sources = [part.source._replace(row=own[part.source.row]) for part, own in zip(parts, rows, strict=True)]
    source = SourceTokens(*(torch.cat(column) for column in zip(*sources, strict=True)))
    lengths, place = torch.cat([part.lengths for part in parts]), torch.cat(list(rows)).argsort()
    return Scores(log_probs[place], uniform[place], lengths[place], states, source)
