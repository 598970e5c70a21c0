"""Learns which neighbours change places in translation, as adjective and noun do between English and French."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.bigrams import Bigrams
from polygon_hf.bootstrap.tables import membership, ranked

OPTIONS = 2  # translations of a word that give evidence
PAIRS = 200_000  # the commonest pairs of neighbours are judged
ITERATIONS = 10
# Two translations may stand together in neither order, as when one is wrong. That is taken to be the case unless
# they meet this many times as often as by chance. Without it, a poor lexicon would look like a free word order.
APART = 3.0
FROM_ALL, FROM_CLASS = 20, 10  # pairs that a class of words borrows from all words, and a word from its class
POWER = 0.7  # of each word's own habit, since those of two neighbours partly say the same


class Swaps(NamedTuple):
    """The log odds that two neighbours change places are the sum of the first's and the second's.

    Each is [words + 1]. Punctuation stays in its place, and so does word -1.
    """

    first: np.ndarray
    second: np.ndarray

    def odds(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.first[first] + self.second[second]


def learn_swaps(table: sparse.csr_array, counts: sparse.csr_array, source: Bigrams, target: Bigrams) -> Swaps:
    """By expectation maximisation: each pair of neighbours stays in order, changes places or comes apart.

    `table` is P(translation | word). `counts` is [words, words], of neighbours in the source language.
    """
    options, chances = ranked(table, OPTIONS)
    movable, classes = source.is_word & (options[:, 0] > 0), source.classes
    pairs = counts.tocoo()
    (usable,) = (movable[pairs.row] & movable[pairs.col]).nonzero()
    judged = np.sort(usable[np.argsort(-pairs.data[usable], kind="stable")[:PAIRS]])
    sides = first, second = pairs.row[judged], pairs.col[judged]
    left, right = options[first, :, None], options[second, None]
    weights = chances[first, :, None] * chances[second, None]
    weights /= weights.sum((1, 2), keepdims=True)
    in_order, swapped = ((weights * np.exp(target(*words))).sum((1, 2)) for words in ((left, right), (right, left)))
    likelihoods = np.stack([in_order, swapped, np.full(len(judged), APART)], 1)

    by_word, by_class = [membership(side, len(classes)).T for side in sides], membership(classes).T
    prior = np.ones(3)
    for _ in range(ITERATIONS):
        posterior = _shares(likelihoods * prior)
        usual, habits = _shares(posterior.sum(0) + 1), []
        for members in by_word:
            own = members @ posterior
            of_class = _shares(by_class @ own + FROM_ALL * usual)
            habits.append((_shares(own + FROM_CLASS * of_class[classes]) / usual) ** POWER)
        prior = usual * habits[0][first] * habits[1][second]
    odds = [np.log(own[:, 1] / own[:, 0]) for own in (usual * habits[0], habits[1])]
    return Swaps(*(np.append(np.where(movable, own, -np.inf), -np.inf) for own in odds))


def _shares(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(-1, keepdims=True)
