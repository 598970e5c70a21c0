"""Words are alike if a pretrained multilingual encoder's table of input embeddings has them close together."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.evidence.base import Evidence
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.matching import csls
from polygon_hf.bootstrap.tables import conditional, scale_rows
from polygon_hf.errors import PolygonError
from polygon_hf.storage import digest, file_digest
from polygon_hf.text.splitting import UNSPACED_RUN
from polygon_hf.text.words import has_content

WEIGHT = 1.0  # against contexts. More helps distant languages, and costs those with many forms of a word.
JUDGED = 1000  # a language's commonest words show whether the teacher knows it
LONG = 5  # letters. Any tokenizer has shorter words whole, by chance.
UNKNOWN, KNOWN = 0.2, 0.4  # shares of those words that are one token, between which trust rises from 0 to 1


class Teacher:
    """A model on the Hub or in a folder. None of its own code is run."""

    def __init__(self, place: str) -> None:
        folder = Path(place).expanduser()
        self._place = str(folder) if folder.is_dir() else place
        self.name = folder.resolve().name if folder.is_dir() else place  # a card must hold no path
        config = self._load("AutoConfig")
        files = sorted(path for path in folder.glob("*") if path.is_file())
        self.fingerprint = digest(
            [file_digest(path) for path in files] or [place, config.to_diff_dict() | {"transformers_version": None}]
        )

    def _load(self, kind: str) -> Any:
        import transformers

        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # else it lists the heads that the encoder alone has no use for
        try:
            return getattr(transformers, kind).from_pretrained(self._place, trust_remote_code=False)
        except Exception as error:  # of transformers, tokenizers, safetensors or the Hub's client
            cause = " ".join(str(error).split())[:300]
            raise PolygonError(f"--teacher {self._place} cannot be loaded: {cause}") from None
        finally:
            transformers.logging.set_verbosity(verbosity)

    @cached_property
    def _tokenizer(self) -> Any:
        return self._load("AutoTokenizer")

    @cached_property
    def _table(self) -> np.ndarray:
        return self._load("AutoModel").get_input_embeddings().weight.detach().float().numpy()

    def _spell(self, words: list[str]) -> sparse.csr_array:
        """[words, tokens]: the length of each token of each word. Marks of a word's start and <unk> are left out."""
        tokenizer, vocabulary = self._tokenizer, self._tokenizer.get_vocab()
        names = {number: token for token, number in vocabulary.items()}
        cells = []
        for row, (word, ids) in enumerate(
            zip(words, tokenizer(words, add_special_tokens=False).input_ids, strict=True)
        ):
            if UNSPACED_RUN.match(word) and word in vocabulary:  # alone, it would be taken to follow a space
                ids = [vocabulary[word]]
            kept = [i for i in ids if i != tokenizer.unk_token_id and has_content(names[i]) == has_content(word)]
            cells += [(len(names[i]), row, i) for i in kept]
        lengths, rows, columns = np.array(cells, int).reshape(-1, 3).T
        return sparse.csr_array((lengths.astype(np.float32), (rows, columns)), shape=(len(words), len(self._table)))

    def vectors(self, families: Families) -> np.ndarray:
        """[families, width], as long as our trust that the teacher knows the language: between 0 and 1."""
        (members,) = (families.of_form >= 0).nonzero()
        words = [families.forms.forms[i] for i in members]
        spelling = self._spell(words)
        tokens = np.diff(spelling.indptr)
        # A form that the teacher has whole speaks for its family more than one that it has in pieces.
        votes = scale_rows(families.members[members], families.forms.counts[members] ** 0.5 / tokens.clip(min=1))
        vectors = F.normalize(torch.from_numpy(conditional(votes.T @ conditional(spelling)) @ self._table))
        vectors = F.normalize(vectors - vectors.mean(0)) * vectors.any(1, keepdim=True)
        telling = [i for i, word in enumerate(words) if len(word) >= LONG or UNSPACED_RUN.match(word[1:])][:JUDGED]
        whole = float(np.mean(tokens[telling] == 1)) if telling else 0.0
        return vectors.numpy() * np.float32(np.interp(whole, (UNKNOWN, KNOWN), (0, 1)))


class TeacherEvidence(Evidence):
    def __init__(
        self,
        teacher: Teacher,
        families: Mapping[str, Families],
        cached: Callable[[str, object, Callable[[], np.ndarray]], np.ndarray],
    ) -> None:
        self.key, self.teacher, self.families, self.cached = teacher.fingerprint, teacher, families, cached

    def _vectors(self, code: str) -> Tensor:
        vectors = self.cached("teacher's vectors", [self.key, code], lambda: self.teacher.vectors(self.families[code]))
        return torch.from_numpy(vectors)

    def similarities(self, first: str, second: str) -> Tensor | None:
        x, y = self._vectors(first), self._vectors(second)
        return csls(x @ y.T).mul_(WEIGHT) if x.any() and y.any() else None
