"""Words translate each other if the user's word list says so."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.evidence.base import Evidence
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.bootstrap.word_lists import WordList
from polygon_hf.storage import digest


class ListedPairs(Evidence):
    def __init__(self, word_list: WordList, vocabularies: Mapping[str, Vocabulary]) -> None:
        self.key, self.word_list, self.vocabularies = digest(word_list.origin), word_list, vocabularies

    def known_pairs(self, first: str, second: str) -> sparse.csr_array | None:
        left, right, entries = self.word_list.origin
        if {left, right} != {first, second}:
            return None
        x, y = self.vocabularies[left].index, self.vocabularies[right].index
        self.word_list.check({left: x, right: y})
        rows, columns = np.array([(x[a], y[b]) for a, b in entries if a in x and b in y], int).reshape(-1, 2).T
        table = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(len(x), len(y)))
        return table if left == first else table.T.tocsr()
