"""Eq. 2: E[-log P(x | M(x))]."""

from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.objectives.base import Block, Objective, Plan
from polygon_hf.training.schedules import Schedule


class Denoising(Objective):
    name = "denoising"
    label = "Denoising loss"

    def __init__(self, options: ObjectiveOptions) -> None:
        super().__init__(options)
        self.weight = Schedule(options.denoising_weight)

    def plan(self, block: Block) -> Plan:
        """A weight below 1 draws that many fewer sentences: the expected gradient is the same, and costs less."""
        yield []
        weight = self.weight(block.progress)
        draws = block.draw(min(weight, 1))
        return weight, block.examples(
            block.noised([block.words(draw.text, draw.language) for draw in draws], self.noise), draws
        )
