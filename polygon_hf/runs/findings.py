"""What `polygon check` and `polygon train` say of each pair of languages: a verdict, samples and advice."""

from dataclasses import dataclass

import numpy as np

from polygon_hf.bootstrap.evidence.spelling import share_a_script
from polygon_hf.bootstrap.lexicon import Lexicon
from polygon_hf.bootstrap.materials import Materials
from polygon_hf.bootstrap.verdict import WEAK, Verdict

SAMPLES = 10
SAMPLED_RANKS = (30, 1500)  # commoner words are mostly grammar, and rarer ones say little of the whole
SMALL_TEXT = 20_000  # sentences. With fewer, only a narrow subject has had a good verdict.
COMMON_WORDS = 500  # they show a language's script
UNLIKE_ORDER = 0.5


@dataclass
class Finding:
    languages: tuple[str, str]
    verdict: str
    fit: float
    samples: list[tuple[str, str]]  # words of the first language, with their best translations
    advice: list[str]

    def __str__(self) -> str:
        samples = ", ".join(f"{word} = {translation}" for word, translation in self.samples)
        lines = [f"{'-'.join(self.languages)}: {self.verdict} (fit {self.fit:.2f})", samples, *self.advice]
        return "\n  ".join(filter(None, lines))


def explain(verdict: Verdict, lexicon: Lexicon, materials: Materials) -> Finding:
    pair = verdict.first, verdict.second
    advice = [] if verdict.verdict == "good" else _advice(verdict, lexicon, materials)
    return Finding(pair, verdict.verdict, verdict.fit, _samples(lexicon, *pair), advice)


def _samples(lexicon: Lexicon, source: str, target: str) -> list[tuple[str, str]]:
    """Taken by their rank alone, so they are no better than the rest."""
    forms, best = lexicon.words[source].forms, lexicon.best(source, target)
    words = [i for i, form in enumerate(forms[: SAMPLED_RANKS[1]]) if form[0].isalpha() and best[i] > 0]
    if not words:
        return []
    ranks = np.geomspace(min(SAMPLED_RANKS[0], len(words) // 4 + 1), len(words), SAMPLES).astype(int)
    chosen = [words[rank - 1] for rank in np.unique(ranks)]
    return [(forms[i], lexicon.words[target].forms[best[i]]) for i in chosen]


def _advice(verdict: Verdict, lexicon: Lexicon, materials: Materials) -> list[str]:
    a, b = verdict.first, verdict.second
    if verdict.copying > verdict.fit and verdict.copying >= WEAK:
        return [f"Copying fits about as well as translating. Check that {a} and {b} are two languages, each unmixed."]
    advice = []
    if small := [code for code in (a, b) if len(materials.texts[code]) < SMALL_TEXT]:
        advice.append(f"More text in {' and '.join(small)} would help.")
    same_script = share_a_script(*(lexicon.words[code].forms[:COMMON_WORDS] for code in (a, b)))
    if not materials.teacher and (not same_script or lexicon.order[a, b] < UNLIKE_ORDER):
        advice.append("These languages are far apart. Add a teacher: --teacher FacebookAI/xlm-roberta-base.")
    return [
        *advice,
        "If the texts are about different things, use closer subjects.",
        f"A word list of a few hundred common words would help: --word_list {a}-{b}=FILE.",
    ]
