"""Words are alike if their vectors are near, once each language's are rotated onto the first's."""

from collections.abc import Callable, Mapping
from functools import cached_property

import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.embeddings import word_vectors
from polygon_hf.bootstrap.evidence.base import Evidence
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.mapping import learn_rotation, standardise
from polygon_hf.bootstrap.matching import SURE, csls
from polygon_hf.bootstrap.materials import Materials

WEIGHT = 0.7


class MappedVectors(Evidence):
    """The user's vectors. With `--lexicon vectors`, a language that has none gets them from fastText."""

    def __init__(
        self,
        materials: Materials,
        families: Mapping[str, Families],
        known_pairs: Callable[[str, str], sparse.csr_array | None],
    ) -> None:
        self.materials, self.families, self._known = materials, families, known_pairs
        options = self.options = materials.options
        self.languages = materials.languages if options.lexicon == "vectors" else list(materials.vectors)
        self.key = [materials.fingerprints["embeddings"], options.mapping_seed, options.embeddings_limit]

    @cached_property
    def spaces(self) -> dict[str, Tensor]:
        """[families, width] for each language, in the space of the first. Words without a vector are zero."""
        spaces: dict[str, Tensor] = {}
        for code in self.languages:
            heads = self.families[code].heads
            lines = (heads.split(sentence.lower()) for sentence in self.materials.sample(code))
            words, matrix = self.materials.vectors.get(code) or word_vectors(lines, self.options.seed)
            rows = {word: i for i, word in enumerate(words)}
            space = F.pad(standardise(torch.from_numpy(matrix)), (0, 0, 0, 1))
            space = space[[rows.get(word, -1) for word in heads.words]]
            if spaces:
                hub = self.languages[0]
                space = space @ learn_rotation(space, spaces[hub], self._seeds(code, hub), self.options.seed)
            spaces[code] = space
        return spaces

    def _seeds(self, a: str, b: str) -> list[tuple[int, int]]:
        first, second = self.families[a], self.families[b]
        if (known := self._known(a, b)) is not None:
            rows, columns = (first.members.T @ (known > SURE) @ second.members).nonzero()
            return list(zip(rows.tolist(), columns.tolist(), strict=True))
        identical = [(i, second.heads.index[w]) for w, i in first.heads.index.items() if w in second.heads.index]
        return identical if self.options.mapping_seed == "identical" else []

    def nearness(self, first: str, second: str) -> Tensor:
        return csls(self.spaces[first] @ self.spaces[second].T)

    def similarities(self, first: str, second: str) -> Tensor | None:
        return WEIGHT * self.nearness(first, second) if {first, second} <= set(self.languages) else None
