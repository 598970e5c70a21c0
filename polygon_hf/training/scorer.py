"""The module that accelerate wraps: one forward pass for all objectives."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from transformers import MarianMTModel

from polygon_hf.model.device import to_device
from polygon_hf.model.marian import view_weights
from polygon_hf.model.network import Dropout
from polygon_hf.model.packing import round_up
from polygon_hf.model.scoring import Row, Scores, score
from polygon_hf.model.threads import side_by_side
from polygon_hf.model.weights import Shortlist
from polygon_hf.training.batches import Batch
from polygon_hf.training.embeddings import TiedEmbeddings
from polygon_hf.training.joining import join
from polygon_hf.training.objectives.base import Objective

WIDEST_IN_PARTS = 256
PART_TOKENS = 1000  # of its targets, at most. Smaller parts have shorter shortlists, and more overhead.


def _split(rows: Sequence[Row]) -> list[np.ndarray]:
    """An even number of parts with equal token counts, each in as few languages as can be."""
    order = np.argsort([source[0] for source, _ in rows], kind="stable")
    ends = np.cumsum([len(rows[i][1]) for i in order])
    count = round_up(ends[-1], 2 * PART_TOKENS) // PART_TOKENS
    return [
        part
        for part in np.split(order, ends.searchsorted(ends[-1] * np.arange(1, count) / count, "right"))
        if len(part)
    ]


class Scorer(nn.Module):
    def __init__(
        self,
        marian: MarianMTModel,
        objectives: Sequence[Objective],
        dtype: torch.dtype,
        embeddings: TiedEmbeddings | None = None,
    ) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.marian, self.dtype, self.by_name = marian, dtype, {objective.name: objective for objective in objectives}
        self.objectives = nn.ModuleDict(self.by_name)

    @property
    def in_parts(self) -> bool:
        """A part has fewer tokens to score than its batch, and a core to itself. A wide model wants whole batches."""
        return (
            bool(self.embeddings) and self.marian.device.type == "cpu" and self.marian.config.d_model <= WIDEST_IN_PARTS
        )

    def _score(self, rows: Sequence[Row]) -> Scores:
        parts = _split(rows) if self.in_parts else [np.arange(len(rows))]
        seeds = torch.randint(1 << 62, (len(parts),)).tolist()
        rate = self.marian.config.dropout if self.training else 0.0

        def score_part(number: int) -> tuple[Scores, Shortlist | None]:
            own, seed = [rows[i] for i in parts[number].tolist()], seeds[number]
            shortlist = self.embeddings.shortlist(own, np.random.default_rng(seed)) if self.embeddings else None
            weights = view_weights(self.marian, self.dtype, shortlist)
            return score(weights, own, Dropout(rate, Random(seed))), shortlist

        scores, shortlists = zip(*side_by_side(score_part, range(len(parts))), strict=True)
        tables = [self.embeddings.track(shortlist) for shortlist in shortlists] if self.embeddings else []
        if len(parts) == 1:
            return scores[0]
        parameters = [parameter for parameter in self.marian.parameters() if parameter.requires_grad]
        return join(scores, list(map(torch.from_numpy, parts)), [*parameters, *tables])

    def forward(self, handle: "BatchHandle") -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted sum of the batch's losses (Eq. 3, 9 and 11), and each value to log."""
        device = self.marian.device
        with torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False):  # the weights are cast once
            rows = [[row for example in term.examples for row in example.rows] for term in handle.batch]
            scores = self._score([row for own in rows for row in own])
            # An objective's own parameters get a gradient in every step, as DistributedDataParallel expects.
            total = sum((0 * p.sum() for p in self.objectives.parameters()), torch.zeros((), device=device))
            logs: dict[str, Tensor] = {}
            start = 0
            for term, own in zip(handle.batch, rows, strict=True):
                constants = to_device(np.array([example.constants for example in term.examples], np.float32), device)
                values = self.by_name[term.objective].loss(scores, slice(start, start + len(own)), constants)
                total = total + term.weight * values[term.objective]
                logs |= {name: value.detach() for name, value in values.items()}
                start += len(own)
        return total, logs


class BatchHandle:
    """Keeps DistributedDataParallel from searching every token id of a batch for tensors."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
