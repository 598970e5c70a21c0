"""The `SentenceModel` of a word-by-word run."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.errors import PolygonError
from polygon_hf.inference.sentence_model import Sentence, Translation
from polygon_hf.settings import SearchOptions
from polygon_hf.text.tokenizer import Codec
from polygon_hf.text.words import split_words

KNOWN_WORDS = 20_000  # of each language, for the rules of letter case
UNSEEN = 0.1  # the count of a word that a language lacks
UNLINKED = 0.01  # weight in an alignment of two words that the lexicon does not link
NEARNESS = 8.0  # how fast a weight falls with the distance of two words, as a share of their sentences


class LexicalModel:
    def __init__(self, word_by_word: WordByWord) -> None:
        self.word_by_word, self.lexicon = word_by_word, word_by_word.lexicon
        self.index = {code: words.index() for code, words in self.lexicon.words.items()}

    def codec(self) -> Codec:
        """Tokens that show which letters and words the lexicon knows."""
        forms = [form for words in self.lexicon.words.values() for form in words.forms[1:KNOWN_WORDS]]
        letters = sorted(set("".join(forms)))
        return Codec.train(letters, self.index, 2 * len(letters), whole_words=True).with_words(forms)

    def translate(
        self, sentences: Sequence[Sentence], source: str | None, target: str, n: int, search: SearchOptions
    ) -> list[list[Translation]]:
        if source is None:
            raise PolygonError("A word-by-word run needs the source language.")
        texts = self.word_by_word.translate([sentence.text for sentence in sentences], source, target)
        return [[Translation(text, 0.0)] for text in texts]

    def align(self, pairs: Sequence[tuple[str, str]], target: str) -> list[np.ndarray]:
        return [self._align(split_words(ours.lower()), split_words(theirs.lower()), target) for ours, theirs in pairs]

    def _align(self, ours: list[str], theirs: list[str], target: str) -> np.ndarray:
        """Words keep their order, so nearness decides wherever the lexicon does not."""
        weights = UNLINKED + np.equal.outer(np.array(theirs, object), np.array(ours, object))
        columns = np.array([self.index[target].get(word, 0) for word in theirs], int)
        for code in self.index.keys() - {target}:
            rows = np.array([self.index[code].get(word, 0) for word in ours], int)
            links = self.lexicon.tables[code, target][rows][:, columns].toarray()
            weights += (links * (rows[:, None] > 0)).T
        distances = np.subtract.outer(np.linspace(0, 1, len(theirs)), np.linspace(0, 1, len(ours)))
        return softmax(np.log(weights) - NEARNESS * abs(distances), 1)

    def identify(self, sentence: Sentence) -> dict[str, float]:
        """Naive Bayes over words."""
        scores = []
        for code, words in self.lexicon.words.items():
            numbers = map(self.index[code].get, self.word_by_word.splitters[code](sentence.text.lower()))
            counts = np.array([UNSEEN if number is None else words.counts[number] for number in numbers])
            scores.append(np.log(counts / words.counts.sum()).sum())
        return dict(zip(self.index, softmax(scores).tolist(), strict=True))
