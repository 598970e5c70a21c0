"""Our scores as an `evaluate` metric that needs no network: `evaluate.load(translation_metric.__file__)`."""

# `evaluate` reads these lines itself, and understands one import a line.
from typing import Any

import datasets
import evaluate

from polygon_hf.evaluation.metrics import score


class TranslationMetric(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": text})
        return evaluate.MetricInfo(description="BLEU and chrF from sacreBLEU.", citation="", features=features)

    def _compute(
        self, predictions: list[str], references: list[str], language: str = "en", lowercase: bool = False
    ) -> dict[str, Any]:
        return score(predictions, references, language, lowercase)
