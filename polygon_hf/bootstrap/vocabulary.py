"""A language's frequent words, and counts of what stands near them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy import sparse

from polygon_hf.text.words import split_words

BOUNDARY = "\n"  # word 0, between sentences
CONTEXTS = 2000  # the most frequent words serve as contexts
NEAR, WINDOW = 3, 14
STEM, ENDING = 4, 4  # words are akin if they share their first letters, and differ in few last ones
BORROWED = (5, 5, 40)  # occurrences that each view borrows from such words
SMOOTH = 0.4  # added to seen and expected counts, so that one chance meeting counts for little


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

    @cached_property
    def _sentence_numbers(self) -> np.ndarray:
        return np.cumsum(self.stream == 0, dtype=np.int32)

    def pairs(self, distance: int) -> sparse.csr_array:
        """[words, words]: how often the column follows the row at this distance, within a sentence."""
        first, second, sentence = self.stream[:-distance], self.stream[distance:], self._sentence_numbers
        keep = (first >= 0) & (second >= 0) & (sentence[:-distance] == sentence[distance - 1 : -1][: len(first)])
        size = len(self.words)
        return sparse.csr_array((np.ones(keep.sum(), np.float32), (first[keep], second[keep])), shape=(size, size))

    @cached_property
    def profiles(self) -> list[sparse.csr_array]:
        """Positive PMI of each word with its left neighbours, right neighbours and window: 3 x [words, contexts]."""
        pairs = [self.pairs(distance) for distance in range(1, WINDOW + 1)]
        right = sum((pairs[d] / (d + 1) for d in range(1, NEAR)), pairs[0])
        window = sum(pairs[1:], pairs[0])
        views, relatives = (
            [view.tocsr()[:, :CONTEXTS] for view in (right.T, right, window + window.T)],
            self._relatives(),
        )
        shares = (sparse.diags_array(np.minimum(1, n / np.maximum(relatives @ self.counts, 1))) for n in BORROWED)
        return [_positive_pmi(view + share @ relatives @ view) for view, share in zip(views, shares, strict=True)]

    def _relatives(self) -> sparse.csr_array:
        """[words, words]: 1 for likely forms of one word. A rare form leans on the contexts of the others."""
        by_stem: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for i, word in enumerate(self.words):
            if len(word) >= STEM and word[0].isalpha():
                by_stem[word[:STEM]].append((i, word))
        pairs = [
            (i, j)
            for group in by_stem.values()
            for (i, a), (j, b) in permutations(group, 2)
            if a[: (shared := max(STEM, len(a) - ENDING, len(b) - ENDING))] == b[:shared]
        ]
        return sparse.csr_array(
            (np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), shape=(len(self.words),) * 2
        )


def _positive_pmi(counts: sparse.csr_array) -> sparse.csr_array:
    table = counts.tocoo()
    contexts = counts.sum(0) ** 0.75
    expected = counts.sum(1)[table.row] * (contexts / contexts.sum())[table.col]
    values = np.log((table.data + SMOOTH) / (expected + SMOOTH)).clip(min=0) ** 0.8
    return sparse.csr_array((values.astype(np.float32), (table.row, table.col)), shape=counts.shape)
