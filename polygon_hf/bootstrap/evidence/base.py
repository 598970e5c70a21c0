"""What a source of evidence from outside the monolingual text gives to the lexicon."""

from scipy import sparse
from torch import Tensor

Pair = tuple[str, str]


class Evidence:
    key: object  # changes whenever the evidence does, given the same text. It is part of the lexicon's cache key.

    def similarities(self, first: str, second: str) -> Tensor | None:
        """[families, families] of two languages, to add to their scores."""
        return None

    def known_pairs(self, first: str, second: str) -> sparse.csr_array | None:
        """[forms, forms] of two languages: how sure, between 0 and 1."""
        return None
