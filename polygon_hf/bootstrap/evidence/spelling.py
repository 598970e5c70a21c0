"""Words are alike if they are spelt alike, once the regular changes of letters between two languages are made."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

Rules = dict[str, str]  # a letter among its neighbours, and what it becomes
CHANCE = 0.3  # unrelated words are about this alike
RELATED = 0.5
FEWEST_CASES = 3
NEIGHBOURS = 3
BLOCK = 2  # like words are looked for among those with the same first letters
QUERIES_AT_ONCE = 1024
_EDGE = "\n"
# Letters before and after, from the most exact context to none.
_CONTEXTS = ((2, 2), (1, 2), (2, 1), (1, 1), (0, 2), (2, 0), (0, 1), (1, 0), (0, 0))
_SPANS = [(str(before), 2 - before, 3 + after) for before, after in _CONTEXTS]


def romanise(words: Iterable[str]) -> list[str]:
    return [anyascii(word).lower() or word for word in words]


def likeness(first: Sequence[str] | np.ndarray, second: Sequence[str] | np.ndarray) -> np.ndarray:
    """[pairs]: 1 less the share of letters to change."""
    return process.cpdist(first, second, scorer=Levenshtein.normalized_similarity, dtype=np.float32)


def likeness_of_all(first: Sequence[str], second: Sequence[str]) -> torch.Tensor:
    return torch.from_numpy(process.cdist(first, second, scorer=Levenshtein.normalized_similarity, dtype=np.float32))


def share_a_script(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether most letters of each list's words are among the other's."""
    letters = [Counter("".join(words)) for words in (first, second)]
    shared = (letters[0] & letters[1]).total()
    return 2 * shared > min(counts.total() for counts in letters)


def like_words(queries: Sequence[str], words: Sequence[str], least: float) -> tuple[np.ndarray, np.ndarray]:
    """Numbers of queries, and of the few words that are most like each."""
    blocks: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, strings in enumerate((queries, words)):
        for number, string in enumerate(strings):
            if string[:BLOCK].isalpha():
                blocks[anyascii(string[:BLOCK])][side].append(number)
    found = [np.zeros((2, 0), int)]
    for asking, offered in blocks.values():
        choices = [words[j] for j in offered]
        for start in range(0, len(asking) if offered else 0, QUERIES_AT_ONCE):
            part = asking[start : start + QUERIES_AT_ONCE]
            values, places = likeness_of_all([queries[i] for i in part], choices).topk(min(NEIGHBOURS, len(choices)))
            row, rank = (values.numpy() >= least).nonzero()
            found.append(np.stack([np.take(part, row), np.take(offered, places.numpy()[row, rank])]))
    rows, columns = np.concatenate(found, 1)
    return rows, columns


class Respeller:
    """Writes a word as a related language would. Each letter follows the most exact rule for its neighbours."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._outcome = lru_cache(1 << 19)(self._apply)

    @classmethod
    def learn(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        cases: Counter[tuple[str, str]] = Counter()
        for word, relative in pairs:
            cases.update(zip(_windows(word), _outcomes(word, relative), strict=True))
        outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        for (window, outcome), count in cases.items():
            for context in _contexts(window):
                outcomes[context][outcome] += count
        rules = {}
        for context, counts in outcomes.items():
            ((outcome, count),) = counts.most_common(1)
            if count >= FEWEST_CASES and 2 * count > counts.total():
                rules[context] = outcome
        return cls(rules)

    def __call__(self, word: str) -> str:
        return "".join(map(self._outcome, _windows(word))) or word

    def _apply(self, window: str) -> str:
        for label, start, end in _SPANS:
            if (outcome := self.rules.get(label + window[start:end])) is not None:
                return outcome
        return window[2].strip(_EDGE)


def _windows(word: str) -> list[str]:
    """Each letter, and then the end of the word, with two neighbours on either side."""
    padded = 2 * _EDGE + word + 3 * _EDGE
    return [padded[start : start + 5] for start in range(len(word) + 1)]


def _contexts(window: str) -> list[str]:
    return [label + window[start:end] for label, start, end in _SPANS]


def _outcomes(word: str, relative: str) -> list[str]:
    """What each letter and the end of `word` become, with whatever is inserted before them."""
    inserted, letters = [""] * (len(word) + 1), [*word, ""]
    for edit in Levenshtein.editops(word, relative):
        if edit.tag == "insert":
            inserted[edit.src_pos] += relative[edit.dest_pos]
        else:
            letters[edit.src_pos] = relative[edit.dest_pos] if edit.tag == "replace" else ""
    return [before + letter for before, letter in zip(inserted, letters, strict=True)]
