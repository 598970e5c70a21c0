"""Word-by-word translation, with a bigram model of the target language to choose among a word's translations."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.lexicon import CANDIDATES, Lexicon
from polygon_hf.text.words import join_words, split_words

LANGUAGE_MODEL = 0.8  # its weight against the lexicon
DISCOUNT = 0.75
BATCH = 1024


class _Bigrams:
    """log P(next | word) / P(next), by absolute discounting. Word -1 is unknown, and scores 0."""

    def __init__(self, counts: sparse.csr_array) -> None:
        counts = counts.sorted_indices()
        table, totals = counts.tocoo(), counts.sum(1).clip(min=1)
        unigram = counts.sum(0).clip(min=1) / totals.sum()
        unseen = DISCOUNT * np.diff(counts.indptr).clip(min=1) / totals
        self.size, self.unseen = len(totals), np.log(unseen)
        self.keys = np.append(table.row.astype(np.int64) * self.size + table.col, self.size**2)
        seen = (table.data - DISCOUNT) / totals[table.row] / unigram[table.col] + unseen[table.row]
        self.seen = np.append(np.log(seen), 0)

    def __call__(self, word: np.ndarray, following: np.ndarray) -> np.ndarray:
        keys = word * self.size + following
        place = np.searchsorted(self.keys, keys)
        return np.where(self.keys[place] == keys, self.seen[place], self.unseen[word]) * (
            (word >= 0) & (following >= 0)
        )


class WordByWord:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.index = {code: {w.lower(): i for i, w in enumerate(words)} for code, words in lexicon.words.items()}
        self.bigrams = {code: _Bigrams(counts) for code, counts in lexicon.bigrams.items()}
        self.options = {direction: _options(table) for direction, table in lexicon.tables.items()}

    def translate(self, sentences: Sequence[str], source: str, target: str) -> list[str]:
        return [join_words(words) for words in self.words(sentences, [source] * len(sentences), target)]

    def words(
        self, sentences: Sequence[str], sources: Sequence[str], target: str, random: np.random.Generator | None = None
    ) -> list[list[str]]:
        """The best translation of each sentence, or with `random` a sampled one. Unknown words are copied."""
        results = []
        forms = self.lexicon.words[target]
        for start in range(0, len(sentences), BATCH):
            batch = [split_words(sentence) for sentence in sentences[start : start + BATCH]]
            chosen = self._choose(batch, sources[start : start + BATCH], target, random)
            for words, numbers in zip(batch, chosen.tolist(), strict=True):
                result = [forms[n] if n > 0 else word for word, n in zip(words, numbers, strict=False)]
                if result and not words[0][0].islower():
                    result[0] = result[0][0].upper() + result[0][1:]
                results.append(result)
        return results

    def _choose(
        self, batch: list[list[str]], sources: Sequence[str], target: str, random: np.random.Generator | None
    ) -> np.ndarray:
        """[sentences, words]: Viterbi's path, or one drawn by forward filtering and backward sampling."""
        lengths = np.array([len(words) for words in batch]) + 1  # with the boundary
        options = np.zeros((len(batch), lengths.max() + 1, CANDIDATES), np.int64)
        scores = np.zeros(options.shape)
        for row, (words, source) in enumerate(zip(batch, sources, strict=True)):
            numbers = [0, *(self.index[source].get(word.lower(), -1) for word in words), 0]
            options[row, : len(numbers)], scores[row, : len(numbers)] = (
                x[numbers] for x in self.options[source, target]
            )
        links = []
        for t in range(1, options.shape[1]):
            live = lengths >= t
            link = np.zeros((len(batch), CANDIDATES, CANDIDATES))
            link[live] = LANGUAGE_MODEL * self.bigrams[target](options[live, t - 1, :, None], options[live, t, None])
            link += scores[:, t - 1, :, None]
            best = link.max(1)
            scores[:, t] += best + np.log(np.exp(link - best[:, None]).sum(1)) if random else best
            links.append(link)
        rows, choice = np.arange(len(batch)), np.zeros(len(batch), int)
        chosen = np.zeros(options.shape[:2], np.int64)
        for t in reversed(range(len(links))):
            earlier = links[t][rows, :, choice]
            choice = (earlier + random.gumbel(size=earlier.shape) if random else earlier).argmax(1)
            chosen[:, t] = options[rows, t, choice]
        return chosen[:, 1:]


def _options(table: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each word's best translations and their log-probabilities, and a last row for unknown words."""
    entries = table.tocoo()
    order = np.lexsort((-entries.data, entries.row))
    row, column, probability = entries.row[order], entries.col[order], entries.data[order]
    rank = np.arange(len(row)) - table.indptr[row]
    keep = rank < CANDIDATES
    options = np.full((table.shape[0] + 1, CANDIDATES), -1, np.int32)
    scores = np.full(options.shape, -100.0, np.float32)
    options[row[keep], rank[keep]], scores[row[keep], rank[keep]] = (
        column[keep],
        np.log(probability[keep].clip(min=1e-30)),
    )
    return options, scores
