"""The trilingual loss (Eq. 5 to 9): a direct translation should agree with one by way of a third language."""

import math
import os

import torch
from torch import Tensor

from polygon_hf.model.scoring import Scores
from polygon_hf.model.search import Strategy
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.objectives.base import Block, Example, Objective, Plan, Request
from polygon_hf.training.schedules import Schedule


def log_pivot(x_given_z: Tensor, y_given_x: Tensor, proposal: Tensor) -> Tensor:
    """Eq. 7 in log space: log 1/K sum_i P(x_i|z) P(y|x_i) / P(x_i|y). [sentences, K] thrice to [sentences]."""
    return (x_given_z + y_given_x - proposal).logsumexp(1) - math.log(proposal.shape[1])


class Trilingual(Objective):
    """Eq. 8 as the paper has it: z is real, y ~ P(y|z), and x_1..x_K ~ P(x|y)."""

    name = "trilingual"

    def __init__(self, options: ObjectiveOptions) -> None:
        super().__init__(options)
        self.weight = Schedule(options.trilingual_weight)
        self.proposal = Strategy(options.num_samples, options.sampling_temperature)

    def plan(self, block: Block) -> Plan:
        weight = self.weight(block.progress)
        real = block.encode(block.draw(self.options.trilingual_share / 2 if weight else 0))
        halves = [(z, X, Y) for d, z in real for X, Y in ((d.other, d.third), (d.third, d.other))]
        ys = yield [Request(block.source(z, Y), Strategy(temperature=1.0)) for z, _, Y in halves]
        xs = yield [
            Request(block.source(y[0].tokens, X), self.proposal) for y, (_, X, _) in zip(ys, halves, strict=True)
        ]
        examples = []
        for (z, X, Y), ((y, _),), samples in zip(halves, ys, xs, strict=True):
            first_legs = [(block.source(z, X), x.tokens) for x in samples]
            second_legs = [(block.source(x.tokens, Y), y) for x in samples]
            examples.append(Example([(block.source(z, Y), y), *first_legs, *second_legs], [x.score for x in samples]))
        return weight, examples

    def loss(self, scores: Scores, rows: slice, constants: Tensor) -> dict[str, Tensor]:
        """Eq. 5 and 8: (log P(y|z) - log pivot)^2, summed over both halves. `constants` is log P(x_i|y), [halves, K]."""
        k = constants.shape[1]
        y_given_z, x_given_z, y_given_x = scores.log_probs[rows].view(-1, 1 + 2 * k).split([1, k, k], 1)
        gap = y_given_z[:, 0] - log_pivot(x_given_z, y_given_x, constants)
        return {self.name: 2 * gap.square().mean(), "gap": gap.mean()}


class AnchoredTrilingual(Trilingual):
    def plan(self, block: Block) -> Plan:
        weight, k = self.weight(block.progress), self.options.num_samples
        real = block.encode(block.draw(self.options.trilingual_share if weight else 0))
        found = yield [
            request
            for d, y in real
            for request in (Request(block.source(y, d.third)), Request(block.source(y, d.other), self.proposal))
        ]
        if not real:
            return 0, []
        rows = []
        for (d, y), ((z, _),), xs in zip(real, found[::2], found[1::2], strict=True):
            rows += [(block.source(z, d.language), y)]
            rows += [(block.source(z, d.other), x.tokens) for x in xs]
            rows += [(block.source(x.tokens, d.language), y) for x in xs]
        yz, xz, yx = torch.tensor(block.score(rows)).view(-1, 1 + 2 * k).split([1, k, k], 1)
        q = torch.tensor([[x.score for x in xs] for xs in found[1::2]])
        gap = yz[:, 0] - log_pivot(xz, yx, q)
        best = eval(os.environ.get("TS", "xz+yx-q")).argmax(1).tolist()
        mode = os.environ.get("TM", "y")
        out = []
        for n, ((d, y), i) in enumerate(zip(real, best)):
            r = rows[n * (1 + 2 * k) :][: 1 + 2 * k]
            pick = {"d": r[0], "z": r[1 + i], "y": r[1 + k + i], "q": (block.source(y, d.other), r[1 + i][1])}
            out.append(Example([pick[m] for m in mode], [float(gap[n])]))
        return weight, out

    def loss(self, scores: Scores, rows: slice, constants: Tensor) -> dict[str, Tensor]:
        return Objective.loss(self, scores, rows, constants) | {"gap": constants.mean()}
