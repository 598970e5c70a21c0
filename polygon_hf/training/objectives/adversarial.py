"""The adversarial loss of Lample et al. 2018a: a discriminator names the language of each encoder state."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from polygon_hf.model.scoring import Scores
from polygon_hf.settings import ObjectiveOptions
from polygon_hf.text.tokenizer import EOS_ID
from polygon_hf.training.objectives.base import Block, Example, Objective, Plan
from polygon_hf.training.schedules import Schedule

SHARE = 0.5
SMOOTHING = 0.1


class Adversarial(Objective):
    name = "adversarial"
    label = "Adversarial loss"

    def __init__(self, options: ObjectiveOptions, width: int, languages: int) -> None:
        super().__init__(options)
        self.weight = Schedule(options.adversarial_weight)
        hidden = 2 * width
        self.discriminator = nn.Sequential(
            nn.Linear(width, hidden),
            nn.LeakyReLU(0.2),
            nn.Linear(hidden, hidden),
            nn.LeakyReLU(0.2),
            nn.Linear(hidden, languages),
        )

    def plan(self, block: Block) -> Plan:
        """Only the encoder matters, so the target is empty. The language token is random, and gives nothing away."""
        yield []
        languages, weight = block.sampler.languages, self.weight(block.progress)
        return weight, [
            Example([(block.source(ids, block.random.choice(languages)), [EOS_ID])], [languages.index(draw.language)])
            for draw, ids in block.encode(block.draw(SHARE if weight else 0))
        ]

    def loss(self, scores: Scores, rows: slice, constants: Tensor) -> dict[str, Tensor]:
        """The discriminator learns -log D(language | state); the encoder learns -log D(another language | state).

        Neither term's gradient reaches the other's parameters. States are [tokens, width].
        """
        source = scores.source
        own = source.real & (source.row >= rows.start) & (source.row < rows.stop) & (source.positions > 0)
        states, language = scores.states[own].float(), constants[source.row[own] - rows.start, 0].long()
        learning = F.cross_entropy(self.discriminator(states.detach()), language, label_smoothing=SMOOTHING)
        fixed = {name: parameter.detach() for name, parameter in self.discriminator.named_parameters()}
        logits = functional_call(self.discriminator, fixed, states)
        others = torch.ones_like(logits).scatter_(1, language[:, None], 0) / (logits.shape[1] - 1)
        return {self.name: learning + F.cross_entropy(logits, others), "discriminator": learning}
