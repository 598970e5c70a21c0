"""The trilingual loss (Eq. 5 to 9): a direct translation should agree with one by way of a third language."""

import math

import torch
from torch import Tensor

from polygon_hf.model.scoring import Scores
from polygon_hf.model.search import Strategy
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.objectives.base import Block, Example, Objective, Plan, Request
from polygon_hf.training.schedules import Schedule

GAP_SAMPLE = 64  # sentences of a block whose direct term is scored, only to log the gap


def log_pivot(x_given_z: Tensor, y_given_x: Tensor, proposal: Tensor) -> Tensor:
    """Eq. 7 in log space: log 1/K sum_i P(x_i|z) P(y|x_i) / P(x_i|y). [sentences, K] thrice to [sentences]."""
    return (x_given_z + y_given_x - proposal).logsumexp(1) - math.log(proposal.shape[1])


def draw_by_weight(x_given_z: Tensor, y_given_x: Tensor, proposal: Tensor) -> list[int]:
    """One of each sentence's K samples, in proportion to its term of Eq. 7. All three are [sentences, K]."""
    return torch.multinomial((x_given_z + y_given_x - proposal).nan_to_num(0.0).softmax(1), 1)[:, 0].tolist()


class Trilingual(Objective):
    """Eq. 8 as the paper has it: z is real, y ~ P(y|z), and x_1..x_K ~ P(x|y)."""

    name = "trilingual"
    label = "Trilingual loss"

    def __init__(self, options: ObjectiveOptions) -> None:
        super().__init__(options)
        self.weight = Schedule(options.trilingual_weight)
        self.proposal = Strategy(options.num_samples, options.sampling_temperature)

    def labels(self) -> dict[str, str]:
        return super().labels() | {"gap": "Trilingual gap, in nats"}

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
        """Eq. 5 and 8: (log P(y|z) - log pivot)^2 for both halves. `constants` is log P(x_i|y), [halves, K]."""
        k = constants.shape[1]
        y_given_z, x_given_z, y_given_x = scores.log_probs[rows].view(-1, 1 + 2 * k).split([1, k, k], 1)
        gap = y_given_z[:, 0] - log_pivot(x_given_z, y_given_x, constants)
        return {self.name: 2 * gap.square().mean(), "gap": gap.mean()}


class AnchoredTrilingual(Trilingual):
    """The gap itself, not its square, for a real y. Its gradient passes through P(y|x_i) alone.

    z is the model's translation of y, and x_1..x_K ~ P(x|y). That gradient is -sum_i w_i grad log P(y|x_i),
    with w_i the normalised terms of Eq. 7, so one x drawn by w gives it without bias. The route through z
    thus chooses among back-translations. Targets stay real, so ignoring the source gains nothing.
    """

    def plan(self, block: Block) -> Plan:
        weight, k = self.weight(block.progress), self.options.num_samples
        # For the online sentences, back-translation asks for the same z.
        pool = [draw for draws in (block.online, block.warm) for draw in block.random.sample(draws, len(draws))]
        real = block.encode(pool[: round(self.options.trilingual_share * block.size)]) if weight else []
        there = [Request(block.source(y, draw.other)) for draw, y in real]
        found = yield there + [Request(block.source(y, draw.third), self.proposal) for draw, y in real]
        if not real:
            return 0, []
        direct, first_legs, second_legs = [], [], []
        for (draw, y), ((z, _),), xs in zip(real, found, found[len(real) :], strict=False):
            direct.append((block.source(z, draw.language), y))
            first_legs += [(block.source(z, draw.third), x.tokens) for x in xs]
            second_legs += [(block.source(x.tokens, draw.language), y) for x in xs]
        scores = torch.tensor(block.score(first_legs + second_legs + direct[:GAP_SAMPLE]))
        x_given_z, y_given_x = scores[: 2 * len(first_legs)].view(2, -1, k)
        proposal = torch.tensor([[x.score for x in xs] for xs in found[len(real) :]])
        gap = scores[2 * len(first_legs) :] - log_pivot(x_given_z, y_given_x, proposal)[:GAP_SAMPLE]
        chosen = draw_by_weight(x_given_z, y_given_x, proposal)
        logged = [float(gap.mean())]
        return weight, [Example([second_legs[n * k + i]], logged) for n, i in enumerate(chosen)]

    def loss(self, scores: Scores, rows: slice, constants: Tensor) -> dict[str, Tensor]:
        return Objective.loss(self, scores, rows, constants) | {"gap": constants.mean()}
