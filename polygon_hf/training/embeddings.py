"""Trains the embedding table through the features that its tokens share, and only the rows that a step needs."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import torch
import torch.distributed as dist
from scipy import sparse
from torch import Tensor
from transformers import MarianMTModel

from polygon_hf.bootstrap.tying import Ties
from polygon_hf.model.device import to_device
from polygon_hf.model.marian import mix_rows
from polygon_hf.model.packing import COARSE, FINE, bucket
from polygon_hf.model.scoring import Row
from polygon_hf.model.weights import Shortlist

SAMPLED = 700  # tokens drawn to stand for all that a batch neither holds nor suggests
SAMPLING_POWER = 0.75
# A source token's likeliest translations are always scored, and later ones with a chance of this over their rank.
# With fewer, a step is quicker, but the model learns less of which form of a word is the right one.
SURE_RIVALS = 4
SUGGESTED = 8  # of them, for a back-translation to choose from
DECAY = 0.98  # of each feature's mean squared gradient
# Gradients far below this move a feature little. Without it, being a sampled loser would move a rare word as
# much as being seen, and it would drift away from its translations.
FLOOR = 3e-4
FOLDED_AT_ONCE = 8192  # tokens. A whole second table would come fresh from the system each time, which is slow.


def _distinct(sentences: Iterable[list[int]]) -> np.ndarray:
    return np.unique(np.fromiter(chain.from_iterable(sentences), np.int64))


class TiedEmbeddings:
    """The table is `start + features @ learnt`. `fold` writes that into the stock model.

    Neither the optimiser nor DistributedDataParallel sees these tensors, since they would visit every row.
    """

    def __init__(self, model: MarianMTModel, ties: Ties, tags: Iterable[int], counts: np.ndarray) -> None:
        """`tags` are the language tokens in the order of `ties.rivals`; `counts` is [tokens]."""
        self.model, self.features = model, ties.features
        self.table = model.get_input_embeddings().weight.requires_grad_(False)
        self.rivals = dict(zip(tags, ties.rivals, strict=True))
        weights = (counts + 1.0) ** SAMPLING_POWER
        self.chance = np.minimum(1, SAMPLED * weights / weights.sum())
        self.cumulative = self.chance.cumsum()
        self.start = self.table.detach().clone()
        self.learnt = self.start.new_zeros(self.features.shape[1], self.start.shape[1])
        self.mean_square = self.start.new_zeros(len(self.learnt))
        self._in_use: list[tuple[np.ndarray, Tensor]] = []  # tokens and their rows, since the last step
        self._changed = False

    def suggested(self, sources: Sequence[list[int]], tag: int) -> np.ndarray:
        """[tokens]: whether each stands in a source that asks for the language `tag`, or likely translates one."""
        mask = np.zeros(len(self.table), bool)
        tokens = _distinct(source for source in sources if source[0] == tag)
        mask[tokens] = mask[self.rivals[tag][tokens, :SUGGESTED]] = True
        return mask

    def shortlist(self, rows: Sequence[Row], random: np.random.Generator) -> Shortlist:
        """The batch's tokens, the likely translations of its sources, and a sample of the rest.

        A sampled token's logit is raised by -log(its chance), so the softmax's denominator has no bias.
        """
        wanted, chance_if_wanted = self._wanted(rows)
        # Evenly spaced points fall on each token with its chance, in a time that does not grow with their number.
        sampled = self.cumulative.searchsorted(np.arange(random.random(), self.cumulative[-1]), "right")
        tokens = np.union1d(sampled, wanted[random.random(len(wanted)) < chance_if_wanted])
        size = bucket(len(tokens), FINE if self.table.is_cpu else COARSE)  # so that matrix kernels are reused
        tokens = np.pad(tokens, (0, size - len(tokens)), "edge")
        place = wanted.searchsorted(tokens)  # <pad> is wanted, and is the last
        missed = (1 - self.chance[tokens]) * np.where(wanted[place] == tokens, 1 - chance_if_wanted[place], 1)
        numbers, correction = (to_device(x, self.table.device) for x in (tokens, np.log1p(-missed).astype(np.float32)))
        table = self.start.index_select(0, numbers).add_(mix_rows(self.features[tokens], self.learnt))
        bias = self.model.final_logits_bias[0, numbers] - correction
        return Shortlist(tokens, numbers, table.requires_grad_(torch.is_grad_enabled()), bias)

    def _wanted(self, rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
        """The tokens that a batch holds or suggests, in rising order, and the chance of taking each."""
        held = np.append(_distinct(chain.from_iterable(rows)), len(self.table) - 1)
        tokens, chances = [held], [np.ones(len(held))]
        for tag in sorted(self.rivals.keys() & {source[0] for source, _ in rows}):
            ranked = self.rivals[tag][_distinct(source for source, _ in rows if source[0] == tag)]
            tokens.append(ranked.ravel())
            chances.append(np.tile(np.minimum(1, SURE_RIVALS / np.arange(1, ranked.shape[1] + 1)), len(ranked)))
        wanted, place = np.unique(np.concatenate(tokens), return_inverse=True)
        best = np.zeros(len(wanted))
        np.maximum.at(best, place, np.concatenate(chances))
        return wanted, best

    def track(self, shortlist: Shortlist) -> Tensor:
        """Have the next step apply the gradient of a shortlist's table, which this returns."""
        if shortlist.table.requires_grad:
            self._in_use.append((shortlist.numbers, shortlist.table))
        return shortlist.table

    @torch.no_grad()
    def step(self, rate: float, scale: float = 1.0) -> None:
        """RMSprop, with one mean square for each feature. The loss was multiplied by `scale`."""
        tokens, gradient = self._take_gradient()
        used = self.features[tokens].tocsc()
        (touched,) = np.diff(used.indptr).nonzero()
        gradient = mix_rows(used[:, touched].T, gradient.div_(scale))
        numbers = to_device(touched, gradient.device)
        squares = torch.linalg.vector_norm(gradient, dim=1).square_().div_(gradient.shape[1])
        self.mean_square.mul_(DECAY).index_add_(0, numbers, squares, alpha=1 - DECAY)
        size = self.mean_square[numbers].sqrt_().add_(FLOOR)
        self.learnt.index_add_(0, numbers, gradient.div_(size[:, None]), alpha=-rate)
        self._changed = True

    def gradients(self) -> list[Tensor]:
        return [table.grad for _, table in self._in_use if table.grad is not None]

    def _take_gradient(self) -> tuple[np.ndarray, Tensor]:
        """The tokens that any rank has used, and the mean of the ranks' gradients for them."""
        device, ranks = self.table.device, dist.get_world_size() if dist.is_initialized() else 1
        used = torch.zeros(len(self.table), dtype=torch.uint8)
        for tokens, _ in self._in_use:
            used[tokens] = 1
        if ranks > 1:
            used = used.to(device)
            dist.all_reduce(used, dist.ReduceOp.MAX)
        (everyone,) = used.cpu().numpy().nonzero()
        gradient = self.start.new_zeros(len(everyone), self.start.shape[1])
        for tokens, table in self._in_use:
            if table.grad is not None:
                gradient.index_add_(0, to_device(everyone.searchsorted(tokens), device), table.grad)
        if ranks > 1:
            dist.all_reduce(gradient.div_(ranks))
        self._in_use.clear()
        return everyone, gradient

    @torch.no_grad()
    def fold(self) -> None:
        if self._changed:
            for first in range(0, len(self.table), FOLDED_AT_ONCE):
                rows = slice(first, first + FOLDED_AT_ONCE)
                torch.add(self.start[rows], mix_rows(self.features[rows], self.learnt), out=self.table[rows])
            self._changed = False

    def state(self) -> dict[str, Tensor]:
        """With the features, which a lexicon that is learnt again on another machine may not repeat."""
        arrays = {name: torch.from_numpy(getattr(self.features, name)) for name in ("data", "indices", "indptr")}
        return {"start": self.start, "learnt": self.learnt, "mean_square": self.mean_square, **arrays}

    def restore(self, state: dict[str, Tensor]) -> None:
        device = self.table.device
        self.start, self.learnt, self.mean_square = (state[n].to(device) for n in ("start", "learnt", "mean_square"))
        arrays = tuple(state[name].numpy() for name in ("data", "indices", "indptr"))
        self.features = sparse.csr_array(arrays, shape=(len(self.start), len(self.learnt)))
