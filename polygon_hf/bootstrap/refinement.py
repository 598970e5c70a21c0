"""Weighs a word's translations again by how well they stand beside the translations of its neighbours.

This is expectation maximisation on the text's pairs of neighbours, under a bigram model of the other language.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from polygon_hf.bootstrap.bigrams import Bigrams
from polygon_hf.bootstrap.lexicon import CANDIDATES
from polygon_hf.bootstrap.reordering import Swaps, learn_swaps
from polygon_hf.bootstrap.tables import conditional, scale_rows, strongest
from polygon_hf.bootstrap.vocabulary import Vocabulary

ITERATIONS = 2
OPTIONS = 16  # translations of a word that take part
UNLIKELY = 2e-3  # a translation of two neighbours below this is passed over, which saves most of the time
SELDOM_SWAPPED = 0.15  # and so is the other order of two neighbours that change places less often than this
PAIRS_AT_ONCE = 20_000


class Caution(NamedTuple):
    occurrences: float  # of a word, that the table to refine counts for
    power: float  # of the bigram model, against the table


def refine(
    joint: sparse.csr_array, sides: Sequence[Vocabulary], unspoken: Sequence[np.ndarray], caution: Caution
) -> sparse.csr_array:
    """`joint` is [forms, forms] of the two `sides`. `unspoken` has, for each, what a translation leaves out."""
    counts = [_neighbours(forms, chances) for forms, chances in zip(sides, unspoken, strict=True)]
    models = [Bigrams(own, forms.forms) for own, forms in zip(counts, sides, strict=True)]
    priors = [caution.occurrences * conditional(table) for table in (joint, joint.T)]
    swaps = [learn_swaps(priors[i], counts[i], models[i], models[1 - i]) for i in (0, 1)]
    for _ in range(ITERATIONS):
        shares = []
        for side, table in enumerate((joint, joint.T)):
            options = strongest(conditional(table), OPTIONS)
            expected = expected_counts(options, counts[side], models[1 - side], swaps[side], caution.power)
            frequencies = (expected.sum(1) + 0.1) / counts[side].sum()
            shares.append(scale_rows(conditional(expected + priors[side]), frequencies))
        joint = sparse.csr_array(shares[0] + shares[1].T)
    return strongest(joint, CANDIDATES, UNLIKELY).maximum(strongest(joint.T, CANDIDATES, UNLIKELY).T)


def _neighbours(forms: Vocabulary, unspoken: np.ndarray) -> sparse.csr_array:
    """[forms, forms]: counts of neighbours, once words are left out as often as the other language lacks them."""
    chances = np.pad(unspoken, (0, len(forms) + 1 - len(unspoken)))  # the last is for word -1
    stream = forms.stream[np.random.default_rng(0).random(len(forms.stream)) >= chances[forms.stream]]
    return replace(forms, stream=stream).pairs(1)


def expected_counts(
    table: sparse.csr_array, counts: sparse.csr_array, model: Bigrams, swaps: Swaps, power: float
) -> sparse.csr_array:
    """How often each word stands for each of its translations in `table`, judged from one neighbour at a time."""
    cells, pairs, totals = table.tocoo(), counts.tocoo(), np.zeros(table.nnz)
    order = np.lexsort((-cells.data, cells.row))  # each word's likeliest first
    words, translations, chances = cells.row[order], cells.col[order], cells.data[order]
    rising = words + (1 - chances.astype(np.float64)) / 2  # so that one search finds where a word's likely ones end
    for start in range(0, pairs.nnz, PAIRS_AT_ONCE):
        first, second, times = (x[start : start + PAIRS_AT_ONCE] for x in (pairs.row, pairs.col, pairs.data))
        # Every likely way to translate each pair: `left` and `right` are places among the translations.
        pair, left = _ranges(table.indptr[first], table.indptr[first + 1])
        least = np.minimum(1, UNLIKELY / chances[left])
        way, right = _ranges(table.indptr[second[pair]], rising.searchsorted(second[pair] + (1 - least) / 2))
        pair, left = pair[way], left[way]
        fluency = _fluency(translations[left], translations[right], expit(swaps.odds(first, second))[pair], model)
        weights = chances[left] * chances[right] * fluency**power
        weights *= times[pair] / np.bincount(pair, weights)[pair]
        totals += np.bincount(left, weights, table.nnz) + np.bincount(right, weights, table.nnz)
    return sparse.csr_array((totals / 2, (words, translations)), shape=table.shape)


def _fluency(left: np.ndarray, right: np.ndarray, swapped: np.ndarray, model: Bigrams) -> np.ndarray:
    """How well each two words stand together. `swapped` is the chance that they do so in the other order."""
    ratios, often = model.ratio(left, right), swapped > SELDOM_SWAPPED
    ratios[often] += swapped[often] * (model.ratio(right[often], left[often]) - ratios[often])
    return ratios


def _ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number of each range, and which range it is from: (ranges, numbers)."""
    sizes = (ends - starts).clip(min=0)
    ranges = np.arange(len(sizes)).repeat(sizes)
    return ranges, np.arange(len(ranges)) + (starts + sizes - sizes.cumsum())[ranges]
