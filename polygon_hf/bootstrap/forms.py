"""From the scores of families to translations for every form of a word."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.evidence import contexts, spelling
from polygon_hf.bootstrap.evidence.spelling import Respeller
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.lexicon import CANDIDATES, Match
from polygon_hf.bootstrap.matching import Matching
from polygon_hf.bootstrap.refinement import Caution, refine
from polygon_hf.bootstrap.tables import best_in_rows, scale_both
from polygon_hf.bootstrap.vocabulary import Vocabulary

UNMATCHED = -0.15  # score of two forms if the family of one is too rare to have been matched
GRAMMAR, LEAST_GRAMMAR = 0.45, 0.1  # weights of like neighbours, where word order is alike and where it is not
SPELLING, SPELLING_OF_RELATIVES = 0.15, 0.3  # the second is scaled by how close the languages are
FREQUENCY = 0.035
KNOWN = 3.0  # bonus for a pair that a word list gives, above all other evidence together
ROUTE = 0.15  # and for one that the routes give. More would only repeat their errors.
LIKE_ORDER = 0.5  # above this, a word's neighbours in a translation tell whether it is right
NEGLIGIBLE = 1e-3
FUNCTION_WORDS = 80
BAD_FIT, GOOD_FIT = 0.55, 0.9  # against the median of those words
MOST_UNSPOKEN = 0.9
ANCHORS = 200
JUDGED = 500  # the commonest matches show how close two languages are
RELATIVES = 0.6  # if so many of those are spelt alike, an unknown word is respelt and not copied
LIKE_SPELT = 0.8  # such forms are candidates whatever their families
LESSONS = 20_000  # pairs that changes of letters are learnt from
PAIRS_AT_ONCE = 4096


class Breadth(NamedTuple):
    families: int  # a family's best partners,
    margin: float  # and how far they may be behind the very best
    forms: int  # translations of a form
    temperature: float  # higher gives the later ones more weight
    caution: Caution


WIDE = Breadth(8, 0.2, 24, 0.06, Caution(5, 1.0))  # leaves the choice among many to the refinement
NARROW = Breadth(4, 0.12, CANDIDATES, 0.04, Caution(30, 0.5))  # where spelling knows better, or neighbours nothing


class Candidates(NamedTuple):
    first: np.ndarray  # numbers of forms
    second: np.ndarray


def best_partners(scores: Tensor, count: int, margin: float = np.inf) -> Candidates:
    """Each row's best columns, and each column's best rows."""

    def of_rows(table: Tensor) -> Tensor:
        found = [part.contiguous().topk(min(count, table.shape[1])) for part in table.split(512)]
        values, columns = torch.cat([f.values for f in found]), torch.cat([f.indices for f in found])
        rows, ranks = (values > values[:, :1] - margin).nonzero().T
        return torch.stack([rows, columns[rows, ranks]])

    return _distinct(*torch.cat([of_rows(scores), of_rows(scores.T).flip(0)], 1).numpy())


def _distinct(first: np.ndarray, second: np.ndarray) -> Candidates:
    table = sparse.csr_array((np.ones(len(first), bool), (first, second))).tocoo()
    return Candidates(table.row, table.col)


def shared_out(
    words: np.ndarray, scores: np.ndarray, frequencies: np.ndarray, temperature: float, count: int = CANDIDATES
) -> np.ndarray:
    """[pairs]: each word shares its frequency among its best partners."""
    places, _, best = best_in_rows(words, scores, count)
    odds, owner = np.exp((scores[places] - best) / temperature), words[places]
    weights = np.zeros(len(scores), np.float32)
    weights[places] = (odds > NEGLIGIBLE) * odds / np.bincount(owner, odds)[owner] * frequencies[owner]
    return weights


def joint_table(pairs: Candidates, weights: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """`weights` are both languages' shares, added. So "a" gives "un" and "une" about as often as French uses them."""
    kept = weights > 0
    return sparse.csr_array((weights[kept], (pairs.first[kept], pairs.second[kept])), shape=shape)


def as_spoken(joint: sparse.csr_array, unspoken: Sequence[np.ndarray]) -> sparse.csr_array:
    """`joint` less the occurrences of each side's words that have no word in their place."""
    rows, columns = (1 - np.pad(own, (0, size - len(own))) for own, size in zip(unspoken, joint.shape, strict=True))
    return scale_both(joint, rows, columns)


def _unspoken(forms: Vocabulary, words: np.ndarray, fit: np.ndarray, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each of the commonest words, the chance that the other language has no word in its place, as for an article.

    Such a word fits even its best partner badly, and its partners give their own frequency to others.
    The last four arguments are [pairs]: the word, how well the pair's contexts fit, and each side's share.
    """
    size, common = min(FUNCTION_WORDS, len(forms)), words < FUNCTION_WORDS
    returned = np.bincount(words[common], np.minimum(own, 2 * theirs)[common], size) / forms.frequencies[:size]
    best = np.zeros(size)
    np.maximum.at(best, words[common], fit[common])
    badness = np.interp(best / max(float(np.median(best)), 0.01), (BAD_FIT, GOOD_FIT), (MOST_UNSPOKEN, 0))
    return (badness * (1 - returned).clip(min=0) * [word.isalpha() for word in forms.words[:size]]).astype(np.float32)


class FormMatcher:
    """A form's candidates are the forms of its family's partners, and forms that are spelt like it."""

    def __init__(self, first: Families, second: Families, matching: Matching) -> None:
        self.sides, self.matching = (first, second), matching
        words = first.forms.words, second.forms.words
        self.same_script = spelling.share_a_script(words[0][:JUDGED], words[1][:JUDGED])
        self.spellings = [np.array(side if self.same_script else spelling.romanise(side), object) for side in words]

    def match(self, known: sparse.csr_array | None, by_route: sparse.csr_array | None = None) -> Match:
        """Both are [forms, forms]: how sure of a pair the user's lists and texts are, and the routes."""
        first, second = self.sides
        closeness, order = self._closeness(), self.matching.order
        related = self.same_script and closeness > RELATIVES
        breadth = WIDE if order > LIKE_ORDER and not related else NARROW
        partners = best_partners(self.matching.scores, breadth.families, breadth.margin)
        linked = sparse.csr_array((np.ones(len(partners.first)), partners), shape=self.matching.scores.shape)
        pairs = Candidates(*(first.members @ linked @ second.members.T).nonzero())
        respellers = self._learn_changes(pairs)
        respelt = [np.array(list(map(r, words)), object) for r, words in zip(respellers, self.spellings, strict=True)]
        pairs = self._widen(pairs, respelt, [table for table in (known, by_route) if table is not None])

        alike = (self._likeness(pairs, respelt) - spelling.CHANCE).clip(min=0) / (1 - spelling.CHANCE)
        frequencies = first.forms.frequencies, second.forms.frequencies
        fit = self._family_scores(pairs) + max(LEAST_GRAMMAR, GRAMMAR * order) * self._grammar(pairs)
        if known is not None:
            fit += KNOWN * known[pairs] ** 2
        scores = fit + (SPELLING + SPELLING_OF_RELATIVES * closeness) * alike**2
        scores -= FREQUENCY * abs(np.log(frequencies[0][pairs.first] / frequencies[1][pairs.second]))
        if by_route is not None:
            scores += ROUTE * np.sqrt(by_route[pairs])

        there, back = (shared_out(pairs[i], scores, frequencies[i], breadth.temperature, breadth.forms) for i in (0, 1))
        unspoken = (
            _unspoken(first.forms, pairs.first, fit, there, back),
            _unspoken(second.forms, pairs.second, fit, back, there),
        )
        joint = as_spoken(joint_table(pairs, there + back, (len(first.forms), len(second.forms))), unspoken)
        if order > LIKE_ORDER:
            joint = refine(joint, (first.forms, second.forms), unspoken, breadth.caution)
        rules = (respellers[0].rules, respellers[1].rules) if related else None
        return Match(joint, unspoken, rules, order, self.matching.strength)

    def _family_scores(self, pairs: Candidates) -> np.ndarray:
        rows, columns = (side.of_form[forms] for side, forms in zip(self.sides, pairs, strict=True))
        return np.where((rows >= 0) & (columns >= 0), self.matching.scores.numpy()[rows, columns], UNMATCHED)

    def _closeness(self) -> float:
        """The share of frequent matches that are spelt alike."""
        heads = (
            spelling.romanise(side.heads.words[i] for i in numbers[:JUDGED].tolist())
            for side, numbers in zip(self.sides, self.matching.matches, strict=False)
        )
        return float(np.mean(spelling.likeness(*heads) >= spelling.RELATED))

    def _learn_changes(self, pairs: Candidates) -> tuple[Respeller, Respeller]:
        """From the forms that are each other's best by family and plain spelling together."""
        plain = [np.array(spelling.romanise(words), object) for words in self.spellings]
        alike = spelling.likeness(plain[0][pairs.first], plain[1][pairs.second])
        pairs = Candidates(*(forms[alike >= spelling.RELATED] for forms in pairs))
        scores = self._family_scores(pairs) + alike[alike >= spelling.RELATED] / 2
        mutual = np.intersect1d(best_in_rows(pairs.first, scores, 1)[0], best_in_rows(pairs.second, scores, 1)[0])
        first, second = (words[forms[mutual]] for words, forms in zip(self.spellings, pairs, strict=True))
        lessons = [(a, b) for a, b in zip(first, second, strict=True) if len(a) > 2 and a.isalpha()][:LESSONS]
        return Respeller.learn(lessons), Respeller.learn((b, a) for a, b in lessons)

    def _widen(self, pairs: Candidates, respelt: list[np.ndarray], given: list[sparse.csr_array]) -> Candidates:
        words, index = self.sides[0].forms.words, self.sides[1].forms.index
        found: list[Iterable[np.ndarray]] = [
            pairs,
            np.array([(i, index[word]) for i, word in enumerate(words) if word in index]).T,
            spelling.like_words(respelt[0].tolist(), self.spellings[1].tolist(), LIKE_SPELT),
            spelling.like_words(respelt[1].tolist(), self.spellings[0].tolist(), LIKE_SPELT)[::-1],
            *(table.nonzero() for table in given),
        ]
        return _distinct(*np.concatenate([np.stack(list(part)) for part in found], 1))

    def _likeness(self, pairs: Candidates, respelt: list[np.ndarray]) -> np.ndarray:
        first, second = self.spellings[0][pairs.first], self.spellings[1][pairs.second]
        changed = spelling.likeness(respelt[0][pairs.first], second) + spelling.likeness(
            first, respelt[1][pairs.second]
        )
        return np.where(first == second, 1, changed / 2)

    def _grammar(self, pairs: Candidates) -> np.ndarray:
        matches = self.matching.matches
        frequent = (matches.first < ANCHORS) & (matches.second < ANCHORS)
        x, y = (contexts.grammar(side, matches[i][frequent].numpy()) for i, side in enumerate(self.sides))
        rows, columns = (torch.from_numpy(forms).split(PAIRS_AT_ONCE) for forms in pairs)
        products = (x.index_select(0, i).mul_(y.index_select(0, j)).sum(1) for i, j in zip(rows, columns, strict=True))
        return torch.cat(list(products)).numpy()
