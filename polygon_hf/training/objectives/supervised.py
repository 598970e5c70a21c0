"""E[-log P(y | x)] over the users' parallel sentences and word lists, in every direction."""

from collections.abc import Sequence

from datasets import Dataset

from polygon_hf.settings import ObjectiveOptions
from polygon_hf.training.objectives.base import Block, Objective, Plan
from polygon_hf.training.sampler import Draw, tempered
from polygon_hf.training.schedules import Schedule


class Supervised(Objective):
    def __init__(
        self, options: ObjectiveOptions, name: str, label: str, tables: Sequence[Dataset], weight: Schedule
    ) -> None:
        super().__init__(options)
        self.name, self.label, self.tables, self.weight = name, label, tables, weight

    def plan(self, block: Block) -> Plan:
        yield []
        weight, random = self.weight(block.progress), block.random
        sizes = tempered([len(table) for table in self.tables], self.options.language_temperature)
        chosen = random.choices(range(len(sizes)), sizes, k=round(min(weight, 1) * block.size))
        sources, draws = [], []
        for number, table in enumerate(self.tables):
            count = chosen.count(number)
            columns = table[[random.randrange(len(table)) for _ in range(count)]]
            for row in range(count):
                source, target = random.sample(table.column_names, 2)
                sources.append(columns[source][row])
                draws.append(Draw(columns[target][row], target, source, None))
        return weight, block.examples(sources, draws)
