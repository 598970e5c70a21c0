"""The module that accelerate wraps: one forward pass for all objectives."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import MarianMTModel

from polygon_hf.model.marian import view_weights
from polygon_hf.model.scoring import score
from polygon_hf.training.batches import Batch
from polygon_hf.training.embeddings import TiedEmbeddings
from polygon_hf.training.objectives.base import Objective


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

    def forward(self, handle: "BatchHandle") -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted sum of the batch's losses (Eq. 3, 9 and 11), and each value to log."""
        device = self.marian.device
        with torch.autocast(device.type, enabled=False):  # the weights are cast once, not at every use
            rows = [[row for example in term.examples for row in example.rows] for term in handle.batch]
            dropout = self.marian.config.dropout if self.training else 0.0
            all_rows = [row for own in rows for row in own]
            shortlist = self.embeddings.shortlist(all_rows) if self.embeddings else None
            scores = score(view_weights(self.marian, self.dtype, shortlist), all_rows, dropout)
            # An objective's own parameters get a gradient in every step, as DistributedDataParallel expects.
            total = sum((0 * p.sum() for p in self.objectives.parameters()), torch.zeros((), device=device))
            logs: dict[str, Tensor] = {}
            start = 0
            for term, own in zip(handle.batch, rows, strict=True):
                constants = torch.tensor([example.constants for example in term.examples], dtype=torch.float32)
                values = self.by_name[term.objective].loss(
                    scores, slice(start, start + len(own)), constants.to(device, non_blocking=True)
                )
                total = total + term.weight * values[term.objective]
                logs |= {name: value.detach() for name, value in values.items()}
                start += len(own)
        return total, logs


class BatchHandle:
    """Keeps DistributedDataParallel from searching every token id of a batch for tensors."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
