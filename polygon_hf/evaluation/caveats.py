"""How a score stands against its baselines, and what a reader of a run's results must be told."""

from collections.abc import Mapping
from typing import Any

from polygon_hf.record import DirectionScores, Record

BASELINES = {"copying": "copying the source", "word_by_word": "word-by-word translation"}
CLEAR_GAIN = 1.0  # BLEU. A smaller one may be noise.
FEW_PASSES = 1.0


def standing(scores: Mapping[str, Any]) -> str:
    """Against the better baseline: above, level or below. It is unknown if there is none."""
    baselines = [scores[name]["bleu"] for name in BASELINES if name in scores]
    if not baselines:
        return "unknown"
    gain = scores["bleu"] - max(baselines)
    return "above" if gain >= CLEAR_GAIN else "level" if gain >= 0 else "below"


def below_baselines(tests: Mapping[str, DirectionScores]) -> list[str]:
    found = []
    for name, test in tests.items():
        for baseline, title in BASELINES.items():
            worse = [
                f"{key.replace('>', ' to ')} ({scores['bleu']:.2f} against {scores[baseline]['bleu']:.2f})"
                for key, scores in test.items()
                if baseline in scores and scores["bleu"] < scores[baseline]["bleu"]
            ]
            if worse:
                found.append(f"On the test set {name}, BLEU is below that of {title} for {', '.join(worse)}.")
    return found


def caveats(record: Record) -> list[str]:
    found = below_baselines(record.tests)
    if failed := [f"{pair['first']}-{pair['second']}" for pair in record.verdicts if pair["verdict"] == "failed"]:
        found.append(f"The lexicon failed its check for {', '.join(failed)}, so translations are likely to be wrong.")
    if record.finished and (passes := record.training.get("passes", FEW_PASSES)) < FEW_PASSES:
        found.append(f"Training saw little of its text: {passes:.2g} of one pass. More time should help.")
    return found
