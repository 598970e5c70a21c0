"""Words are alike if they stand near words that are already matched."""

from collections import defaultdict
from itertools import permutations

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.tables import membership, numbered, scale_rows
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.model.device import resolve_precision

CONTEXTS = 2000  # the most frequent words serve as contexts
NEAR, WINDOW = 3, 14
WINDOW_WEIGHT = 1.7  # against the left and the right neighbours, which weigh 1 each
LEAST_FOR_NEIGHBOURS = 0.3  # and this, where two languages order their words quite differently
UNLIKE_ORDER, LIKE_ORDER = 0.3, 0.45  # the ends of the range of `likeness_of_order`, before it is scaled
JUDGED = 600  # the commonest words show that
KINSHIP = 0.2  # weight of resembling the same words, which holds whatever the word order
STEM, ENDING = 4, 4  # words are akin if they share their first letters, and differ in few last ones
BORROWED = (5, 5, 40)  # occurrences that each view borrows from such words
SMOOTH = 0.4  # added to seen and expected counts, so that one chance meeting counts for little
FROM_ENDING = 8  # occurrences that a form borrows from all forms with its last letters
FROM_ALL = 10  # and those from all words
FUNCTION_WORDS = 200


def profiles(vocabulary: Vocabulary) -> list[sparse.csr_array]:
    """Positive PMI of each word with its left neighbours, right neighbours and window: 3 x [words, contexts]."""
    pairs = [vocabulary.pairs(distance) for distance in range(1, WINDOW + 1)]
    right = sum((pairs[d] / (d + 1) for d in range(1, NEAR)), pairs[0])
    window = sum(pairs[1:], pairs[0])
    views = [view.tocsr()[:, :CONTEXTS] for view in (right.T, right, window + window.T)]
    relatives = _relatives(vocabulary.words)
    their_counts = np.maximum(relatives @ vocabulary.counts, 1)
    borrowed = (scale_rows(relatives, np.minimum(1, count / their_counts)) for count in BORROWED)
    return [positive_pmi(view + share @ view) for view, share in zip(views, borrowed, strict=True)]


def _relatives(words: list[str]) -> sparse.csr_array:
    """[words, words]: 1 for words that may have one root. A rare word leans on the contexts of the others."""
    by_stem: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for i, word in enumerate(words):
        if len(word) >= STEM and word[0].isalpha():
            by_stem[word[:STEM]].append((i, word))
    pairs = [
        (i, j)
        for group in by_stem.values()
        for (i, a), (j, b) in permutations(group, 2)
        if a[: (shared := max(STEM, len(a) - ENDING, len(b) - ENDING))] == b[:shared]
    ]
    return sparse.csr_array((np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), shape=(len(words),) * 2)


def positive_pmi(counts: sparse.csr_array) -> sparse.csr_array:
    table = counts.tocoo()
    contexts = counts.sum(0) ** 0.75
    expected = counts.sum(1)[table.row] * (contexts / contexts.sum())[table.col]
    values = np.log((table.data + SMOOTH) / (expected + SMOOTH)).clip(min=0) ** 0.8
    return sparse.csr_array((values.astype(np.float32), (table.row, table.col)), shape=counts.shape)


def _centred(rows: Tensor) -> Tensor:
    return F.normalize(rows.sub_(rows.mean(0)), out=rows).to(resolve_precision("auto", rows.device))


class Contexts:
    """One language's side of a match."""

    def __init__(self, word_profiles: list[sparse.csr_array]) -> None:
        self.views = [torch.from_numpy(view.toarray()) for view in word_profiles]
        own = _centred(torch.cat([F.normalize(view[:, : CONTEXTS // 2]) for view in self.views], 1))
        self.kin = (own @ own[:CONTEXTS].T).float().fill_diagonal_(0).clamp_(min=0).square_()

    def describe(self, words: int, columns: Tensor, weights: Tensor, order: float = 1.0) -> Tensor:
        """[words, features], such that a product of two is the weighted sum of the two cosines."""

        def pick(table: Tensor) -> Tensor:
            return table[:words].gather(1, columns.expand(min(words, len(table)), -1))

        near = max(LEAST_FOR_NEIGHBOURS, order)
        shares = (near, near, WINDOW_WEIGHT)
        views = [F.normalize(pick(view).mul_(weights)).mul_(w) for view, w in zip(self.views, shares, strict=True)]
        return torch.cat([_centred(torch.cat(views, 1)), _centred(F.normalize(pick(self.kin))) * KINSHIP**0.5], 1)


def likeness_of_order(sides: tuple[Contexts, Contexts], first: Tensor, second: Tensor) -> float:
    """From 0 to 1: how far the matched words `first` and `second` have their neighbours on the same side.

    That is how much better left fits left than right, as a share of how well the windows fit.
    """
    common = (first > 0) & (first < JUDGED) & (second < JUDGED)
    ours, theirs = (
        [_centred(F.normalize(view[words[common]][:, words[common]])).float() for view in side.views]
        for side, words in zip(sides, (first, second), strict=True)
    )

    def fit(own: int, other: int) -> float:
        return float((ours[own] * theirs[other]).sum())

    gain = (fit(0, 0) + fit(1, 1) - fit(0, 1) - fit(1, 0)) / 2
    return float(np.interp(gain / max(fit(2, 2), 1e-6), (UNLIKE_ORDER, LIKE_ORDER), (0, 1)))


def grammar(families: Families, anchors: np.ndarray) -> Tensor:
    """[forms, 2 * anchors]: unit vectors of which `anchors` stand beside each form more often than beside others.

    The anchors are frequent families, so this tells case, number and part of speech apart within a family.
    """
    forms = families.forms
    neighbours, is_anchor = forms.pairs(1), families.members[:, anchors]
    seen = sparse.hstack([neighbours.T @ is_anchor, neighbours @ is_anchor]).tocsr()
    usual = seen[min(FUNCTION_WORDS, len(forms) // 4) :].sum(0) + 1
    usual *= 2 / usual.sum()
    endings = numbered([(form[0].isupper(), form[-2:]) for form in forms.forms])
    by_ending = scale_rows(membership(endings), forms.counts**-0.5).T  # no one frequent form speaks for an ending
    of_ending = ((by_ending @ seen).toarray() + FROM_ALL * usual) / ((by_ending @ forms.counts)[:, None] + FROM_ALL)
    shares = torch.from_numpy(of_ending).float()[endings].mul_(FROM_ENDING).add_(torch.from_numpy(seen.toarray()))
    shares.div_(torch.from_numpy(forms.counts)[:, None] + FROM_ENDING)
    return F.normalize(shares.sqrt_().sub_(torch.from_numpy(usual).sqrt()), out=shares)
