"""A bigram model of one language's words, which falls back on their endings."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.tables import membership, numbered

DISCOUNT = 0.75
ALONE = 200  # the commonest words are each a class of their own
ENDING = 2  # letters. The others are classed by these, and by their case.
CLASSES = 1000  # at most. Rarer endings share the last.
SMOOTH = 2.0  # added to the seen and expected counts of two classes


class Bigrams:
    """log P(next | word) / P(next), by absolute discounting. Word -1 is unknown, and scores 0.

    `counts` is [words, words], and `forms` has the words as they are written, the commonest first.
    """

    def __init__(self, counts: sparse.csr_array, forms: Sequence[str]) -> None:
        table, totals = counts.tocoo(), counts.sum(1).clip(min=1)
        unigram = counts.sum(0).clip(min=1) / totals.sum()
        self.unseen = (DISCOUNT * np.diff(counts.indptr).clip(min=1) / totals).astype(np.float32)
        seen = (table.data - DISCOUNT) / totals[table.row] / unigram[table.col]
        self.seen = sparse.csr_array((seen.astype(np.float32), (table.row, table.col)), shape=counts.shape)
        keys = [i if i < ALONE else (form[0].isupper(), form[-ENDING:]) for i, form in enumerate(forms)]
        self.is_word = np.array([form[-1].isalpha() for form in forms])
        self.classes = numbered(keys).clip(max=CLASSES - 1)
        members = membership(self.classes)
        together = (members.T @ counts @ members).toarray()
        expected = np.outer(together.sum(1), together.sum(0)) / max(together.sum(), 1)
        self.of_classes = (together + SMOOTH) / (expected + SMOOTH)

    def ratio(self, words: np.ndarray, following: np.ndarray) -> np.ndarray:
        """Not its logarithm, for pairs of known words."""
        by_class = self.unseen[words] * self.of_classes[self.classes[words], self.classes[following]]
        return self.seen[words, following] + by_class if len(words) else by_class

    def __call__(self, words: np.ndarray, following: np.ndarray) -> np.ndarray:
        words, following = np.broadcast_arrays(words, following)
        known, scores = (words >= 0) & (following >= 0), np.zeros(words.shape)
        scores[known] = np.log(self.ratio(words[known], following[known]))
        return scores
