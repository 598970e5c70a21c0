"""A language's frequent words, and counts of what stands near them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from polygon_hf.text.words import split_words

BOUNDARY = "\n"  # word 0, between sentences
CONTEXTS = 2000  # the most frequent words serve as contexts
NEAR, WINDOW = 3, 8
SMOOTH = 0.3  # added to seen and expected counts, so that one chance meeting counts for little


@dataclass
class Vocabulary:
    words: list[str]  # lower case, most frequent first
    forms: list[str]  # each word as it is usually written inside a sentence
    counts: np.ndarray  # [words]
    stream: np.ndarray  # the text as word numbers; -1 is a word outside the vocabulary

    @classmethod
    def build(cls, sentences: Sequence[str], size: int) -> "Vocabulary":
        numbers = {BOUNDARY: 0}
        written = [0]
        for sentence in sentences:
            written += [numbers.setdefault(word, len(numbers)) for word in split_words(sentence)]
            written.append(0)
        text = np.array(written)
        everywhere = np.bincount(text)
        inside = np.bincount(text[1:][text[:-1] != 0], minlength=len(numbers))
        counts: Counter[str] = Counter()
        forms: dict[str, str] = {}
        for form, number in numbers.items():
            word = form.lower()
            counts[word] += everywhere[number]
            if inside[number] > (inside[numbers[forms[word]]] if word in forms else 0):
                forms[word] = form
        few = len(counts) < CONTEXTS  # else words seen once are left out
        words = [BOUNDARY, *[word for word, n in counts.most_common(size) if word != BOUNDARY and (n > 1 or few)]]
        index = {word: i for i, word in enumerate(words)}
        stream = np.array([index.get(form.lower(), -1) for form in numbers], dtype=np.int32)[text]
        return cls(words, [forms.get(w, w) for w in words], np.array([counts[w] for w in words]), stream)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    @cached_property
    def frequencies(self) -> np.ndarray:
        return (self.counts / len(self.stream)).astype(np.float32)

    def pairs(self, distance: int) -> sparse.csr_array:
        """[words, words]: how often the column follows the row at this distance, within a sentence."""
        first, second = self.stream[:-distance], self.stream[distance:]
        sentence = np.cumsum(self.stream == 0)
        keep = (first >= 0) & (second >= 0) & (sentence[:-distance] == sentence[distance - 1 : -1][: len(first)])
        size = len(self.words)
        return sparse.csr_array((np.ones(keep.sum(), np.float32), (first[keep], second[keep])), shape=(size, size))

    @cached_property
    def profiles(self) -> list[sparse.csr_array]:
        """Positive PMI of each word with its left neighbours, right neighbours and window: 3 x [words, contexts]."""
        pairs = [self.pairs(distance) for distance in range(1, WINDOW + 1)]
        right = sum(pairs[d] / (d + 1) for d in range(NEAR))
        window = sum(pairs)
        return [_positive_pmi(view.tocsr()[:, :CONTEXTS]) for view in (right.T, right, window + window.T)]


def _positive_pmi(counts: sparse.csr_array) -> sparse.csr_array:
    table = counts.tocoo()
    contexts = counts.sum(0) ** 0.75
    expected = counts.sum(1)[table.row] * (contexts / contexts.sum())[table.col]
    values = np.log((table.data + SMOOTH) / (expected + SMOOTH)).clip(min=0) ** 0.8
    return sparse.csr_array((values.astype(np.float32), (table.row, table.col)), shape=counts.shape)
