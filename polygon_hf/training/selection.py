"""Keeps the best weights so far, and notices when a run goes wrong."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from polygon_hf.evaluation.round_trip import RoundTrip

TOLERANCE = 0.8  # round trips are noisy and favour literal models, so later weights win unless clearly worse
COLLAPSE = 0.5
ESTABLISHED = 8.0  # a round trip below this has nothing to collapse from
STRIKES = 2


@dataclass
class Selection:
    peak: float = 0.0  # best guarded round trip
    strikes: int = 0
    check: dict[str, Any] = field(default_factory=dict)  # of the kept weights
    samples: list[list[str]] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)

    def consider(self, model: nn.Module, check: dict[str, float], trip: RoundTrip) -> str | None:
        """Keep the weights if they are the best. Returns the reason to stop the run, if there is one."""
        self.peak = max(self.peak, trip.guarded)
        if "dev_bleu" in check:
            better = check["dev_bleu"] >= self.check.get("dev_bleu", 0)
        else:
            better = trip.guarded >= TOLERANCE * self.peak or self.peak < ESTABLISHED
        if better:
            self.check, self.samples = check, trip.samples
            self.weights = {name: p.detach().to("cpu", copy=True) for name, p in model.named_parameters()}
        collapsed = not better and self.peak >= ESTABLISHED and trip.guarded < COLLAPSE * self.peak
        self.strikes = self.strikes + 1 if collapsed else 0
        if self.strikes < STRIKES and not (collapsed and check["progress"] >= 1):
            return None
        return (
            f"By step {check['step']} the model had started to {fault(check) or 'ignore its source'}. "
            f"Training stopped, and the weights of step {self.check['step']} were kept."
        )


def fault(check: dict[str, float]) -> str | None:
    if check["copy_rate"] > 0.3:
        return "copy its source"
    if check["round_trip"] < ESTABLISHED / 2:
        return "ignore its source"
    return "answer in the wrong language" if check["wrong_language_rate"] > 0.3 else None
