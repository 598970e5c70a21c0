"""BLEU and chrF against references, with sacreBLEU's signatures."""

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from typing import Any

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from polygon_hf.record import DirectionScores, direction, mean_score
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


def format_scores(scores: DirectionScores, word_by_word: DirectionScores | None = None) -> str:
    columns = {"BLEU": (scores, "bleu"), "chrF": (scores, "chrf")}
    if word_by_word:
        columns["word-by-word BLEU"] = word_by_word, "bleu"
    rows = [["", *columns]]
    rows += [
        [name.replace(">", " -> "), *(f"{table[name][m]:.2f}" for table, m in columns.values())] for name in scores
    ]
    rows.append(["mean", *(f"{mean_score(table, metric):.2f}" for table, metric in columns.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join([*lines, *signatures(scores)])


def signatures(scores: DirectionScores) -> list[str]:
    named = (f"{label}: {s[f'{label.lower()}_signature']}" for label in ("BLEU", "chrF") for s in scores.values())
    return list(dict.fromkeys(named))
