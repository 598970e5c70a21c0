"""The trilingual loss for an uneven polygon: the route of Eq. 4 teaches the edge that it beats."""

from collections.abc import Mapping

import torch

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.model.search import Strategy
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.legs import Legs
from polygon_hf.training.objectives.base import GREEDY, Block, Example, Objective, Plan, Request
from polygon_hf.training.objectives.trilingual import draw_by_weight
from polygon_hf.training.sampler import Draw
from polygon_hf.training.schedules import Schedule

MADE_TARGETS = 0.5  # of the rows into a bridge's relative, at most. The others keep its real text as their target.


def _take(block: Block, pivots: Mapping[Pair, str], shares: Mapping[Pair, float]) -> list[Draw]:
    """Take each direction's share of the block's sentences, each with its pivot as the third language."""
    taken = []
    for draws in (block.warm, block.online):
        left = []
        for draw in draws:
            direction = draw.language, draw.other
            if shares.get(direction) and block.random.random() < shares[direction]:
                taken.append(draw._replace(third=pivots[direction]))
            else:
                left.append(draw)
        draws[:] = left
    return taken


def _first_legs(draws: list[Draw]) -> list[Pair]:
    return [(draw.language, draw.third or "") for draw in draws]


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
        bridged = self._from_relatives(block, share) + self._into_relatives(block, share)
        taught = _take(block, block.teachers, dict.fromkeys(block.teachers, share))
        alone, paired = self._with_known_legs(taught, block)
        real = block.encode(alone)
        samples = yield [Request(block.source(y, draw.third), self.proposal) for draw, y in real]
        legs = [(draw, y, xs) for (draw, y), xs in zip(real, samples, strict=True)]
        sampled = [Request(block.source(x.tokens, draw.other)) for draw, _, xs in legs for x in xs]
        found = yield sampled + [Request(block.source(x, draw.other)) for draw, _, x in paired]
        zs = [hypotheses[0].tokens for hypotheses in found]

        k, chosen = self.proposal.beams, [0] * len(legs)
        if k > 1 and legs:
            routes = [(draw, y, x) for draw, y, xs in legs for x in xs]
            first = [(block.source(z, draw.third), x.tokens) for (draw, _, x), z in zip(routes, zs, strict=False)]
            second = [(block.source(x.tokens, draw.language), y) for draw, y, x in routes]
            x_given_z, y_given_x = torch.tensor(block.score(first + second)).view(2, -1, k)
            proposal = torch.tensor([x.score for _, _, x in routes]).view(-1, k)
            chosen = draw_by_weight(x_given_z, y_given_x, proposal)
        sources = [zs[k * n + i] for n, i in enumerate(chosen)] + zs[len(sampled) :]
        targets = [(draw, y) for draw, y, _ in [*legs, *paired]]
        examples = [Example([(block.source(z, d.language), y)]) for z, (d, y) in zip(sources, targets, strict=True)]
        return max(weight, 1) * (len(bridged) + len(examples)) / block.size, bridged + examples

    def _real_share(self, language: str, pivot: str, block: Block) -> float:
        """Parallel text stands in for a language's own sentences as often as its size allows."""
        return min(1, self.legs.size(language, pivot) / len(block.sampler.texts[language]))

    def _from_relatives(self, block: Block, share: float) -> list[Example]:
        """Over a bridge, y and x are a real pair, and the source z is x word by word."""
        bridges = self.legs.bridges
        draws = _take(block, bridges, {(a, b): share * self._real_share(a, c, block) for (a, b), c in bridges.items()})
        pairs = self.legs.real(_first_legs(draws), block.random)
        second_legs = [(bridges[draw.language, draw.other], draw.other) for draw in draws]
        zs = self.legs.by_lexicon([x for _, x in pairs], second_legs, block.random)
        return block.examples(zs, [draw._replace(text=y) for draw, (y, _) in zip(draws, pairs, strict=True)])

    def _into_relatives(self, block: Block, share: float) -> list[Example]:
        """The other way, z and x are a real pair, and the target y is x word by word."""
        bridges = {(b, a): c for (a, b), c in self.legs.bridges.items()}
        shares = {(b, a): MADE_TARGETS * share * self._real_share(a, c, block) for (b, a), c in bridges.items()}
        draws = _take(block, bridges, shares)
        pairs = self.legs.real([(draw.other, bridges[draw.language, draw.other]) for draw in draws], block.random)
        ys = self.legs.by_lexicon([x for _, x in pairs], [(c, b) for b, c in _first_legs(draws)], None)
        return block.examples([z for z, _ in pairs], [draw._replace(text=y) for draw, y in zip(draws, ys, strict=True)])

    def _with_known_legs(
        self, draws: list[Draw], block: Block
    ) -> tuple[list[Draw], list[tuple[Draw, list[int], list[int]]]]:
        """The draws whose first leg is left to the model, and (draw, y, x) for the others."""
        alone, real, related = [], [], []
        for draw, leg in zip(draws, _first_legs(draws), strict=True):
            if self.legs.size(*leg) and block.random.random() < self._real_share(*leg, block):
                real.append(draw)
            elif leg in self.legs.relatives and self.proposal is GREEDY:
                related.append(draw)
            else:
                alone.append(draw)
        texts = [draw.text for draw in related]
        pairs = self.legs.real(_first_legs(real), block.random)
        pairs += zip(texts, self.legs.by_lexicon(texts, _first_legs(related), None), strict=True)
        ys, xs = (block.codec.encode([pair[side] for pair in pairs]) for side in (0, 1))
        known = zip(real + related, ys, xs, strict=True)
        return alone, [(draw, y, x) for draw, y, x in known if max(len(y), len(x)) < block.max_length]
