"""A language's words, and its text as their numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from polygon_hf.text.splitting import WordSplitter

BOUNDARY = "\n"  # word 0, between sentences
MOST_WORDS = 150_000
SMALL = 2000  # a vocabulary below this keeps the words that were seen once


@dataclass
class Vocabulary:
    words: list[str]  # lower case, most frequent first
    forms: list[str]  # each word as it is usually written inside a sentence
    counts: np.ndarray  # [words]
    stream: np.ndarray  # the text as word numbers; -1 is a word outside the vocabulary
    split: WordSplitter = field(default_factory=WordSplitter)

    @classmethod
    def build(cls, sentences: Sequence[str]) -> "Vocabulary":
        split, numbers, written = WordSplitter.learn(sentences), {BOUNDARY: 0}, [0]
        for sentence in sentences:
            written += [numbers.setdefault(word, len(numbers)) for word in split(sentence)]
            written.append(0)
        text = np.array(written)
        everywhere = np.bincount(text).tolist()
        inside = np.bincount(text[1:][text[:-1] != 0], minlength=len(numbers)).tolist()
        counts: Counter[str] = Counter()
        forms: dict[str, str] = {}
        for form, number in numbers.items():
            word = form.lower()
            counts[word] += everywhere[number]
            if inside[number] > (inside[numbers[forms[word]]] if word in forms else 0):
                forms[word] = form
        words = [BOUNDARY, *[word for word, _ in counts.most_common(MOST_WORDS) if word != BOUNDARY]]
        index = {word: i for i, word in enumerate(words)}
        stream = np.array([index.get(form.lower(), -1) for form in numbers], dtype=np.int32)[text]
        return cls(words, [forms.get(w, w) for w in words], np.array([counts[w] for w in words]), stream, split)

    def merged(self, heads: np.ndarray, size: int) -> tuple["Vocabulary", np.ndarray]:
        """The `size` commonest groups of words with one head, and each word's number among them, or -1."""
        counts = np.bincount(heads, self.counts, len(heads)).astype(int)
        order = 1 + np.argsort(-counts[1:], kind="stable")[:size]
        fewest = 1 if np.count_nonzero(counts) < SMALL else 2
        kept = np.append(0, order[counts[order] >= fewest])
        numbers = np.full(len(heads), -1, np.int32)
        numbers[kept] = np.arange(len(kept))
        groups = numbers[heads]
        stream = np.where(self.stream >= 0, groups[self.stream], -1)
        words, forms = [self.words[i] for i in kept], [self.forms[i] for i in kept]
        return Vocabulary(words, forms, counts[kept], stream, self.split), groups

    def __len__(self) -> int:
        return len(self.words)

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
