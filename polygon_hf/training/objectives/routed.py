"""The trilingual loss for an uneven polygon: the route of Eq. 4 teaches the edge that it beats."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from datasets import Dataset

from polygon_hf.model.search import Strategy
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.objectives.base import GREEDY, Block, Example, Objective, Plan, Request
from polygon_hf.training.objectives.trilingual import draw_by_weight
from polygon_hf.training.sampler import Draw
from polygon_hf.training.schedules import Schedule


class RoutedTrilingual(Objective):
    """-E log P(y|z), for a real y and a z that comes by way of x: x_i ~ P(x|y), and z_i translates x_i.

    One of the K sources is drawn by its term of Eq. 7, P(x_i|z_i) P(y|x_i) / P(x_i|y). The route carries no gradient,
    and every target is real text. Where parallel text links y to x, that leg is real too.

    It takes its sentences from back-translation, so it must plan first, and costs nothing where no route teaches.
    """

    name = "trilingual"
    label = "Trilingual loss"

    def __init__(self, options: ObjectiveOptions, parallel: Sequence[Dataset] = ()) -> None:
        super().__init__(options)
        self.weight, self.parallel = Schedule(options.trilingual_weight), parallel
        # A single sample has all the weight whatever it is, so it may as well be the likeliest.
        self.proposal = (
            Strategy(options.num_samples, options.sampling_temperature) if options.num_samples > 1 else GREEDY
        )

    def plan(self, block: Block) -> Plan:
        weight = self.weight(block.progress)
        alone, paired = self._with_real_legs(self._take_taught(block, min(weight, 1)), block)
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
        return max(weight, 1) * len(examples) / block.size, examples

    @staticmethod
    def _take_taught(block: Block, share: float) -> list[Draw]:
        """That share of the sentences whose edge has a teacher, each with it as the third language."""
        taught = []
        for draws in (block.warm, block.online) if share else ():
            left = []
            for draw in draws:
                pivot = block.teachers.get((draw.language, draw.other))
                if pivot and block.random.random() < share:
                    taught.append(draw._replace(third=pivot))
                else:
                    left.append(draw)
            draws[:] = left
        return taught

    def _with_real_legs(
        self, draws: list[Draw], block: Block
    ) -> tuple[list[Draw], list[tuple[Draw, list[int], list[int]]]]:
        """Parallel text stands in for some sentences, as often as its size allows. Gives the rest, and (draw, y, x)."""
        alone, by_table = [], defaultdict(list)
        for draw in draws:
            tables = [
                i for i, table in enumerate(self.parallel) if {draw.language, draw.third} <= set(table.column_names)
            ]
            sizes = [len(self.parallel[i]) for i in tables]
            if tables and block.random.random() * len(block.sampler.texts[draw.language]) < sum(sizes):
                by_table[block.random.choices(tables, sizes)[0]].append(draw)
            else:
                alone.append(draw)
        paired = []
        for number, own in by_table.items():
            table = self.parallel[number]
            columns = table[[block.random.randrange(len(table)) for _ in own]]
            ys = block.codec.encode([columns[draw.language][row] for row, draw in enumerate(own)])
            xs = block.codec.encode([columns[draw.third][row] for row, draw in enumerate(own)])
            paired += [(d, y, x) for d, y, x in zip(own, ys, xs, strict=True) if max(len(y), len(x)) < block.max_length]
        return alone, paired
