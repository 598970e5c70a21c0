"""The trilingual loss for an uneven polygon: the route of Eq. 4 teaches the edge that it beats."""

from collections.abc import Generator

import torch

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.model.engine import Hypothesis
from polygon_hf.model.search import Strategy
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.legs import Legs
from polygon_hf.training.objectives.base import GREEDY, Block, Example, Objective, Plan, Request
from polygon_hf.training.objectives.by_relatives import real_share, rows_by_relatives
from polygon_hf.training.objectives.trilingual import draw_by_weight
from polygon_hf.training.sampler import Draw
from polygon_hf.training.schedules import Schedule


class RoutedTrilingual(Objective):
    """-E log P(y|z), for a real y and a z that comes by way of x: x_i ~ P(x|y), and z_i translates x_i.

    One of the K sources is drawn by its term of Eq. 7, P(x_i|z_i) P(y|x_i) / P(x_i|y). The route carries no gradient.
    Where parallel text or a relative's lexicon can make a leg, the model does not.

    It takes its sentences from back-translation, so it must plan first, and costs nothing where no route teaches.
    """

    name = "trilingual"
    label = "Trilingual loss"

    def __init__(self, options: ObjectiveOptions, legs: Legs) -> None:
        super().__init__(options)
        self.weight, self.legs = Schedule(options.trilingual_weight), legs
        # A single sample has all the weight whatever it is, so it may as well be the likeliest.
        self.proposal = (
            Strategy(options.num_samples, options.sampling_temperature) if options.num_samples > 1 else GREEDY
        )

    def plan(self, block: Block) -> Plan:
        weight = self.weight(block.progress)
        share = min(weight, 1)
        by_relatives = rows_by_relatives(self.legs, block, share)
        taught = block.take(block.teachers, dict.fromkeys(block.teachers, share))
        alone, paired = self._with_known_legs(taught, block)
        real = block.encode(alone)
        samples = yield [Request(block.source(y, draw.pivot), self.proposal) for draw, y in real]
        legs = [(draw, y, xs) for (draw, y), xs in zip(real, samples, strict=True)]
        sampled = [(draw, x.tokens) for draw, _, xs in legs for x in xs]
        zs = yield from self._second_legs(sampled + [(draw, x) for draw, _, x in paired], block)

        k, chosen = self.proposal.beams, [0] * len(legs)
        if k > 1 and legs:
            routes = [(draw, y, x) for draw, y, xs in legs for x in xs]
            first = [(block.source(z, draw.pivot), x.tokens) for (draw, _, x), z in zip(routes, zs, strict=False)]
            second = [(block.source(x.tokens, draw.language), y) for draw, y, x in routes]
            x_given_z, y_given_x = torch.tensor(block.score(first + second)).view(2, -1, k)
            proposal = torch.tensor([x.score for _, _, x in routes]).view(-1, k)
            chosen = draw_by_weight(x_given_z, y_given_x, proposal)
        sources = [zs[k * n + i] for n, i in enumerate(chosen)] + zs[len(sampled) :]
        examples = [
            Example([(block.source(z, draw.language), y)])
            for z, (draw, y, _) in zip(sources, [*legs, *paired], strict=True)
            if len(z) < block.max_length
        ]
        return max(weight, 1) * (len(by_relatives) + len(examples)) / block.size, by_relatives + examples

    def _is_by_lexicon(self, leg: Pair) -> bool:
        """Samples are weighed by the model's probabilities, so it must make their legs."""
        return leg in self.legs.relatives and self.proposal is GREEDY

    def _second_legs(
        self, routes: list[tuple[Draw, list[int]]], block: Block
    ) -> Generator[list[Request], list[list[Hypothesis]], list[list[int]]]:
        """For each draw and its x, the source z."""
        legs = [draw.second_leg for draw, _ in routes]
        related = [i for i, leg in enumerate(legs) if self._is_by_lexicon(leg)]
        others = [i for i, leg in enumerate(legs) if not self._is_by_lexicon(leg)]
        found = yield [Request(block.source(routes[i][1], legs[i][1])) for i in others]
        zs = {i: hypotheses[0].tokens for i, hypotheses in zip(others, found, strict=True)}
        if related:
            xs = block.codec.decode([routes[i][1] for i in related])
            made = self.legs.by_lexicon(xs, [legs[i] for i in related], block.random)
            zs.update(zip(related, block.codec.encode(made), strict=True))
        return [zs[i] for i in range(len(routes))]

    def _with_known_legs(
        self, draws: list[Draw], block: Block
    ) -> tuple[list[Draw], list[tuple[Draw, list[int], list[int]]]]:
        """The draws whose first leg is left to the model, and (draw, y, x) for the others."""
        alone, real, related = [], [], []
        for draw in draws:
            leg = draw.first_leg
            if self.legs.size(*leg) and block.random.random() < real_share(self.legs, *leg, block):
                real.append(draw)
            elif self._is_by_lexicon(leg):
                related.append(draw)
            else:
                alone.append(draw)
        texts = [draw.text for draw in related]
        pairs = self.legs.real([draw.first_leg for draw in real], block.random)
        pairs += zip(texts, self.legs.by_lexicon(texts, [draw.first_leg for draw in related], None), strict=True)
        ys, xs = (block.codec.encode([pair[side] for pair in pairs]) for side in (0, 1))
        known = zip(real + related, ys, xs, strict=True)
        return alone, [(draw, y, x) for draw, y, x in known if max(len(y), len(x)) < block.max_length]
