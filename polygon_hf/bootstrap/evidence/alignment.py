"""Word translations from parallel sentences, by IBM Model 1."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.evidence.base import Evidence
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.text.corpus import Corpus

ITERATIONS = 8
SAMPLE = 50_000  # pairs read of each corpus


class AlignedText(Evidence):
    def __init__(self, text: Corpus, vocabularies: Mapping[str, Vocabulary]) -> None:
        self.key, self.text, self.vocabularies = text.fingerprint, text, vocabularies

    def known_pairs(self, first: str, second: str) -> sparse.csr_array | None:
        if not {first, second} <= set(self.text.table.column_names):
            return None
        pairs = zip(self.text.sample(first, SAMPLE), self.text.sample(second, SAMPLE), strict=True)
        return aligned_words(self.vocabularies[first], self.vocabularies[second], pairs)


def aligned_words(first: Vocabulary, second: Vocabulary, pairs: Iterable[tuple[str, str]]) -> sparse.csr_array:
    """Evidence between 0 and 1 that two words translate each other: high if both directions agree, and often."""
    rows, columns, first_tokens, second_tokens = [], [], [], []
    done = np.zeros(2, int)
    for pair in pairs:
        # Word 0 stands for the empty word.
        x, y = (
            [0, *(v.index[w] for w in v.split(s.lower()) if w in v.index)]
            for v, s in zip((first, second), pair, strict=True)
        )
        i, j = np.indices((len(x), len(y))).reshape(2, -1)
        rows.append(np.take(x, i))
        columns.append(np.take(y, j))
        first_tokens.append(done[0] + i)
        second_tokens.append(done[1] + j)
        done += len(x), len(y)
    cells, cell = np.unique(np.concatenate(rows) * len(second.words) + np.concatenate(columns), return_inverse=True)
    row, column = np.divmod(cells, len(second.words))
    forward = _model_one(cell, row, np.concatenate(second_tokens))
    backward = _model_one(cell, column, np.concatenate(first_tokens))
    counts = np.sqrt(forward * backward)
    totals = np.minimum(np.bincount(row, forward)[row], np.bincount(column, backward)[column])
    evidence = counts / (totals + 1)
    keep = (evidence > 0.05) & (row > 0) & (column > 0)
    return sparse.csr_array((evidence[keep], (row[keep], column[keep])), shape=(len(first.words), len(second.words)))


def _model_one(cell: np.ndarray, given: np.ndarray, token: np.ndarray) -> np.ndarray:
    """Expected links for each word pair. A link has a `cell` and explains a `token`; a cell has a `given` word."""
    counts: np.ndarray = np.ones(len(given))
    for _ in range(ITERATIONS):
        link = (counts / np.bincount(given, counts)[given])[cell]
        counts = np.bincount(cell, link / np.bincount(token, link)[token]) + 1e-12
    return counts
