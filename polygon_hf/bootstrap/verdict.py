"""Judges a lexicon without references: do words that share a sentence still belong together once translated?

Word order plays no part, so one measure serves near and distant languages. Any lexicon fits the text that it was
matched on, and a small text most of all. So the sentences that are judged are held out, but for a few of a large text.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.lexicon import Lexicon, Words
from polygon_hf.text.splitting import WordSplitter

# The lowest fit for each verdict. benchmarks/verdicts.py sets them beside real scores.
GOOD, WEAK = 0.3, 0.14
COUNTED = 40_000  # sentences of each language that show which words belong together
ONE_IN = 50  # of those is judged, and not counted
FEWEST_JUDGED = 50  # sentences, for a good verdict
# The commonest words fit any subject, and are left out: those that occur more often than this for each sentence,
EVERYWHERE = 0.02
FUNCTION_WORDS = 0.7  # up to this share of the running words
FAMILIES = 2000  # rarer ones meet too seldom
DOUBT = 0.1  # added to a text's fit to itself, so that a text too small to show much cannot score high
CONTROLS = 4


class Verdict(NamedTuple):
    first: str
    second: str
    verdict: str  # good, weak or failed
    fit: float  # 0 is no better than chance or than copying; 1 is as well as each language fits itself
    copying: float  # the fit that the words have as they stand, which is already taken off


class _Language:
    def __init__(self, words: Words, text: Sequence[str], held_out: Sequence[str]) -> None:
        self.index = words.index()
        self.split, self.forms = WordSplitter(words.pieces), words.forms
        self.content = _content_families(words)
        judged = text[ONE_IN - 1 :: ONE_IN]
        counted = [sentence for i, sentence in enumerate(text, 1) if i % ONE_IN]
        self.judged = self._read([*held_out, *judged])
        self.together = _meetings(self._read(counted), self.content)
        self.totals = self.together.sum(1)
        self.own_fit, _ = self.fit(self.judged, np.arange(len(words.forms)))

    def _read(self, sentences: Sequence[str]) -> list[list[int]]:
        numbers = (map(self.index.get, self.split(sentence.lower())) for sentence in sentences)
        return [[number for number in row if number] for row in numbers]

    def fit(self, sentences: list[list[int]], forms: np.ndarray) -> tuple[float, int]:
        """How much better two words of one sentence belong together than any two, and how many such pairs there are.

        `forms` has this language's word, or -1, for each word that `sentences` may hold.
        """
        met = _meetings(sentences, np.where(forms >= 0, self.content[forms], -1)).tocoo()
        first, second = met.row.repeat(met.data), met.col.repeat(met.data)
        if not len(first):
            return 0.0, 0
        random = np.random.default_rng(0)
        chance = np.mean([self._association(first, random.permutation(second)) for _ in range(CONTROLS)])
        return self._association(first, second) - float(chance), len(first)

    def _association(self, first: np.ndarray, second: np.ndarray) -> float:
        """Mean pointwise mutual information, smoothed."""
        expected = self.totals[first] * self.totals[second] / max(self.totals.sum(), 1)
        return float(np.mean(np.log((self.together[first, second] + 1) / (expected + 1)) * (first != second)))


def _content_families(words: Words) -> np.ndarray:
    """[forms]: the family of each word that may show a subject, and -1 for the others."""
    spelt = np.array([form[0].isalpha() for form in words.forms])
    counts = words.counts * spelt
    commonest = (counts.cumsum() <= FUNCTION_WORDS * counts.sum()) & (counts > EVERYWHERE * words.counts[0])
    return np.where(spelt & ~commonest & (words.families < FAMILIES), words.families, -1)


def _meetings(sentences: list[list[int]], families: np.ndarray) -> sparse.csr_array:
    """[families, families]: the number of sentences that hold both. `families` has one, or -1, for each word."""
    rows = np.arange(len(sentences)).repeat([len(sentence) for sentence in sentences])
    columns = families[[number for sentence in sentences for number in sentence]]
    cells = rows[columns >= 0], columns[columns >= 0]
    holds = sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape=(len(sentences), FAMILIES)).astype(int)
    table = holds.T @ holds
    return sparse.csr_array(sparse.triu(table, 1) + sparse.tril(table, -1))


def _fits(source: _Language, target: _Language, best: np.ndarray) -> tuple[float, float]:
    """Of the translated source, and of the source as it stands, against the target's fit to itself."""
    same = np.array([target.index.get(form.lower(), -1) for form in source.forms])
    translated, translated_pairs = target.fit(source.judged, best)
    copied, copied_pairs = target.fit(source.judged, same)
    copied *= copied_pairs / max(copied_pairs, translated_pairs, 1)  # a few shared names are not a translation
    scale = max(target.own_fit, 0) + DOUBT
    return max(translated, 0) / scale, max(copied, 0) / scale


def judge(lexicon: Lexicon, texts: Mapping[str, list[str]], held_out: Mapping[str, list[str]]) -> list[Verdict]:
    """One verdict for each pair of languages."""
    languages = {code: _Language(words, texts[code], held_out[code]) for code, words in lexicon.words.items()}
    verdicts = []
    for a, b in combinations(languages, 2):
        ways = [_fits(languages[x], languages[y], lexicon.best(x, y)) for x, y in ((a, b), (b, a))]
        translated, copied = np.sqrt(np.prod(ways, 0)).tolist()  # low if either direction is
        fit = round(max(translated - copied, 0.0), 2)
        enough = min(len(languages[a].judged), len(languages[b].judged)) >= FEWEST_JUDGED
        word = "good" if fit >= GOOD and enough else "weak" if fit >= WEAK else "failed"
        verdicts.append(Verdict(a, b, word, fit, round(copied, 2)))
    return verdicts
