"""Tells a run's languages apart by their letter sequences, learnt from the run's own texts.

So it needs no model of a language, and works for any. It is naive Bayes over hashed character n-grams.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations

import numpy as np
import regex
from scipy import sparse

ORDERS = (1, 4)  # single letters show the script, and four show the language
BITS = 18  # of an n-gram's hash
SMOOTHING = 1e-5  # added to each n-gram's share of a text. Lower trusts rare n-grams, and so names, more.
ROUNDS = 3  # each one learns without the lines that the last found foreign
MIN_LINES = 100  # less text says too little about a language
# A line is foreign if another language explains it better than its own by all three margins.
# Lower margins catch more short and mixed lines, and drop more names and quotations.
MIN_TOTAL = 12.0  # nats in all
MIN_MEAN = 0.25  # nats an n-gram
MIN_SHARE = 0.4  # of the mean margin of that language's own median line
ALIKE = 0.1  # nats an n-gram. Two texts with a smaller usual margin seem to be one language.
_HASH = np.uint32(0x9E3779B1)
_SPACE = ord(" ")


class Identifier:
    """Learns from a sample of each language's text, which may itself hold lines of the others."""

    def __init__(self, samples: Mapping[str, Sequence[str]]) -> None:
        self.languages = [code for code, lines in samples.items() if len(lines) >= MIN_LINES]
        self.log_shares = np.zeros((1 << BITS, len(self.languages)), np.float32)
        # For a line of its own text, a language has the benefit of the doubt: a small sample lacks many n-grams.
        self.lenient_log_shares = self.log_shares.copy()
        # [a, b]: by how much, for each n-gram, language b explains its median line better than language a does.
        self.usual_margin = np.zeros((len(self.languages), len(self.languages)), np.float32)
        counts = [_ngrams(samples[code]) for code in self.languages]
        native = [np.ones(rows.shape[0], bool) for rows in counts]
        for _ in range(ROUNDS):
            self._learn([rows[keep] for rows, keep in zip(counts, native, strict=True)])
            native = [self._likeliest(rows, own) == own for own, rows in enumerate(counts)]

    def identify(self, lines: Sequence[str], language: str) -> np.ndarray:
        """The language of each line of a text in `language`. A line in doubt is given to `language`."""
        if language not in self.languages:
            return np.full(len(lines), language)
        return np.array(self.languages)[self._likeliest(_ngrams(lines), self.languages.index(language))]

    def alike(self) -> list[tuple[str, str]]:
        """The pairs whose texts cannot be told apart."""
        margins = (self.usual_margin + self.usual_margin.T) / 2
        return [(a, b) for (i, a), (j, b) in combinations(enumerate(self.languages), 2) if margins[i, j] < ALIKE]

    def _learn(self, counts: Sequence[sparse.csr_array]) -> None:
        for i, rows in enumerate(counts):
            totals = rows.sum(0)
            size = max(totals.sum(), 1)
            shares = np.maximum(totals - 1, 0) / size  # less one, so that a line cannot vouch for itself
            self.log_shares[:, i] = np.log(shares + SMOOTHING)
            self.lenient_log_shares[:, i] = np.log(shares + max(SMOOTHING, 1 / size))
        for i, rows in enumerate(counts):
            means = rows @ self.log_shares / _lengths(rows)
            self.usual_margin[:, i] = np.median(means[:, [i]] - means, axis=0)

    def _likeliest(self, rows: sparse.csr_array, own: int) -> np.ndarray:
        scores = rows @ self.log_shares  # [lines, languages]
        margins = scores - rows @ self.lenient_log_shares[:, [own]]
        least_mean = np.maximum(MIN_MEAN, MIN_SHARE * self.usual_margin[own])
        convincing = (margins > MIN_TOTAL) & (margins / _lengths(rows) > least_mean)
        return np.where(convincing.any(1), scores.argmax(1), own)


def _lengths(rows: sparse.csr_array) -> np.ndarray:
    """[lines, 1]: how many n-grams each has."""
    return np.maximum(rows.sum(1), 1)[:, None]


def _ngrams(lines: Sequence[str]) -> sparse.csr_array:
    """[lines, hashes]: counts of n-grams in lower case. All but letters read as spaces."""
    margin = " " * (max(ORDERS) - 1)  # so that no n-gram takes letters from the next line
    padded = [margin + line.lower() + margin for line in lines]
    points = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32)
    is_letter = _letters()[points]
    points = np.where(is_letter, points, np.uint32(_SPACE))
    size = max(len(points) - max(ORDERS) + 1, 0)
    hashes, letters = np.zeros(size, np.uint32), np.zeros(size, np.uint8)
    columns, wanted = [], []
    for order in range(1, max(ORDERS) + 1):
        hashes = (hashes + points[order - 1 :][:size]) * _HASH
        letters = letters + is_letter[order - 1 :][:size]
        if order in ORDERS:
            columns.append(hashes >> (32 - BITS))
            wanted.append(2 * letters >= order)
    keep = np.stack(wanted, 1)  # [positions, orders]
    line_starts = np.cumsum([0, *map(len, padded)]).clip(max=size)
    offsets = np.concatenate([[0], np.cumsum(keep.sum(1))])[line_starts]
    indices = np.stack(columns, 1)[keep]
    return sparse.csr_array((np.ones(len(indices), np.float32), indices, offsets), shape=(len(lines), 1 << BITS))


@cache
def _letters() -> np.ndarray:
    """For each code point, whether it is a letter or a mark on one."""
    everything = np.arange(0x110000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    table = np.zeros(len(everything), bool)
    for run in regex.finditer(r"[\p{L}\p{M}]+", everything):
        table[run.start() : run.end()] = True
    return table
