"""Eq. 1: E[-log P(y | x)], where x is the model's own greedy translation of a real y."""

from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.objectives.base import Block, Example, Objective, Plan, Request
from polygon_hf.training.schedules import Schedule


class BackTranslation(Objective):
    name = "back_translation"
    label = "Back-translation loss"

    def __init__(self, options: ObjectiveOptions) -> None:
        super().__init__(options)
        self.weight = Schedule(options.back_translation_weight)

    def plan(self, block: Block) -> Plan:
        weight = self.weight(block.progress) * len(block.online) / block.size
        real = block.encode(block.online) if weight else []
        found = yield [Request(block.source(y, draw.other)) for draw, y in real]
        sources = [hypotheses[0].tokens for hypotheses in found]
        if self.options.noisy_back_translation:
            words = [block.words(x, d.other) for x, (d, _) in zip(block.codec.decode(sources), real, strict=True)]
            return weight, block.examples(block.noised(words, self.noise), [draw for draw, _ in real])
        return weight, [Example([(block.source(x, d.language), y)]) for x, (d, y) in zip(sources, real, strict=True)]
