"""BLEU and chrF against references, with sacreBLEU's signatures."""

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from statistics import fmean
from typing import Any

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from polygon_hf.record import DirectionScores, direction
from polygon_hf.text import languages

Translate = Callable[[list[str], str, str], list[str]]  # sentences, source language, target language


def bleu_metric(language: str, lowercase: bool) -> BLEU:
    """sacreBLEU's usual tokenizer needs spaces between words, so the language's script chooses."""
    if languages.parse(language).script in languages.CHINESE_SCRIPTS:
        tokenizer = "zh"
    else:
        tokenizer = "char" if languages.is_unspaced(language) else "13a"
    return BLEU(lowercase=lowercase, force=True, tokenize=tokenizer)


def score(outputs: Sequence[str], references: Sequence[str], language: str, lowercase: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"sentences": len(outputs)}
    for name, metric in (("bleu", bleu_metric(language, lowercase)), ("chrf", CHRF(lowercase=lowercase))):
        result[name] = round(metric.corpus_score(outputs, [references]).score, 2)
        result[f"{name}_signature"] = str(metric.get_signature())
    return result


def score_directions(translate: Translate, texts: Mapping[str, list[str]], lowercase: bool) -> DirectionScores:
    """Scores of every direction between line-aligned texts."""
    return {
        direction(a, b): score(translate(texts[a], a, b), texts[b], b, lowercase) for a, b in permutations(texts, 2)
    }


def paired_bootstrap(
    baseline: list[str], system: list[str], references: list[str], language: str, lowercase: bool
) -> float:
    """sacreBLEU's p-value for the difference in BLEU."""
    if baseline == system:
        return 1.0
    systems, metrics = [("baseline", baseline), ("system", system)], {"BLEU": bleu_metric(language, lowercase)}
    _, results = PairedTest(systems, metrics, [references], test_type="bs", n_samples=1000)()
    return results["BLEU"][1].p_value


def format_scores(tests: Mapping[str, DirectionScores]) -> str:
    """A table for each named set, and the signatures of all."""
    tables = (f"Test set: {name}\n{_table(scores)}" for name, scores in tests.items())
    return "\n".join(["\n\n".join(tables), *signatures(*tests.values())])


def _table(test: DirectionScores) -> str:
    columns = {
        "BLEU": [scores["bleu"] for scores in test.values()],
        "chrF": [scores["chrf"] for scores in test.values()],
        "copying BLEU": [scores.get("copying", {}).get("bleu") for scores in test.values()],
        "word-by-word BLEU": [scores.get("word_by_word", {}).get("bleu") for scores in test.values()],
    }
    cells = [["", *(key.replace(">", " -> ") for key in test), "mean"]]
    for title, values in columns.items():
        if None not in values:
            cells.append([title, *(f"{value:.2f}" for value in [*values, fmean(values)])])
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return "\n".join("  ".join(row) for row in zip(*aligned, strict=True))


def signatures(*tests: DirectionScores) -> list[str]:
    every = [scores for test in tests for scores in test.values()]
    named = (f"{label}: {scores[f'{label.lower()}_signature']}" for label in ("BLEU", "chrF") for scores in every)
    return list(dict.fromkeys(named))
