"""Word lexicons between every two languages, from monolingual text."""

import csv
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.matching import Matcher
from polygon_hf.bootstrap.vocabulary import Vocabulary
from polygon_hf.storage import atomic, read_json, write_json

Pair = tuple[str, str]
CANDIDATES = 6
TEMPERATURE = 0.06
LISTED = 1.0  # bonus for a pair in the user's word list
TRIANGLE = 0.3  # bonus for a pair on which the routes through other languages agree
ROUTES = 3


@dataclass
class Lexicon:
    words: dict[str, list[str]]  # by language, as usually written
    bigrams: dict[str, sparse.csr_array]  # by language: counts of neighbouring words
    tables: dict[Pair, sparse.csr_array]  # by direction: P(translation | word)

    def save(self, folder: Path) -> None:
        write_json(folder / "words.json", {"words": self.words, "directions": list(self.tables)})
        for i, matrix in enumerate([*self.bigrams.values(), *self.tables.values()]):
            sparse.save_npz(folder / f"{i}.npz", matrix, compressed=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        index = read_json(folder / "words.json")
        words, directions = index["words"], [(a, b) for a, b in index["directions"]]
        matrices = [sparse.load_npz(folder / f"{i}.npz") for i in range(len(words) + len(directions))]
        bigrams, tables = matrices[: len(words)], matrices[len(words) :]
        return cls(words, dict(zip(words, bigrams, strict=True)), dict(zip(directions, tables, strict=True)))

    def write_tables(self, folder: Path) -> None:
        """folder/en-fr.tsv for each direction: word, best translation, probability; frequent words first."""
        for (source, target), table in self.tables.items():
            best, scores = table.argmax(1), table.max(1).toarray()
            with (
                atomic(folder / f"{source}-{target}.tsv") as staged,
                staged.open("w", encoding="utf-8", newline="") as file,
            ):
                csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
                    (word.lower(), self.words[target][j].lower(), f"{score:.3f}")
                    for word, j, score in zip(self.words[source], best, scores, strict=True)
                    if score and word.strip()
                )
        write_json(folder / "lexicon.json", {"columns": ["word", "translation", "score"]})


def translation_table(scores: Tensor, first: Vocabulary, second: Vocabulary) -> sparse.csr_array:
    """A joint weight for each pair of words.

    Each word of both languages shares its frequency among its best partners. So "a" gives "un" and "une"
    about as often as French uses them.
    """

    def shares(scores: Tensor, vocabulary: Vocabulary) -> sparse.csr_array:
        found = [part.contiguous().topk(min(CANDIDATES, scores.shape[1])) for part in scores.split(512)]
        values, columns = torch.cat([f.values for f in found]), torch.cat([f.indices for f in found])
        mass = (values / TEMPERATURE).softmax(1).numpy() * vocabulary.frequencies[:, None]
        rows = np.arange(len(scores)).repeat(columns.shape[1])
        return sparse.csr_array((mass.ravel(), (rows, columns.numpy().ravel())), shape=scores.shape)

    scores[0], scores[:, 0] = -100, -100  # the sentence boundary matches only itself
    scores[0, 0] = 0
    return (shares(scores, first) + shares(scores.T, second).T).tocsr()


def conditional(joint: sparse.sparray) -> sparse.csr_array:
    """Rows that sum to one."""
    return sparse.csr_array(sparse.diags_array(1 / joint.sum(1).clip(min=1e-30)) @ joint, dtype=np.float32)


def listed_pairs(first: Vocabulary, second: Vocabulary, entries: Iterable[Pair]) -> sparse.csr_array:
    lowered = {(a.lower(), b.lower()) for a, b in entries}
    known = np.array([(first.index[a], second.index[b]) for a, b in lowered if a in first.index and b in second.index])
    rows, columns = known.reshape(-1, 2).astype(int).T
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(first.words), len(second.words)))


def assemble(
    vocabularies: Mapping[str, Vocabulary], joints: Mapping[Pair, sparse.csr_array], language_model: bool = True
) -> Lexicon:
    tables = {}
    for (a, b), joint in joints.items():
        tables[a, b], tables[b, a] = conditional(joint), conditional(joint.T)
    words = {code: vocabulary.forms for code, vocabulary in vocabularies.items()}
    bigrams = {
        c: v.pairs(1) if language_model else sparse.csr_array((len(v.words),) * 2) for c, v in vocabularies.items()
    }
    return Lexicon(words, bigrams, tables)


def induce(
    vocabularies: Mapping[str, Vocabulary],
    seed: int,
    hints: Mapping[Pair, sparse.csr_array],
    extra: Callable[[str, str], Tensor | float] = lambda a, b: 0.0,
    triangles: bool = True,
) -> Lexicon:
    """Match each pair of languages, then match again with the evidence of the routes through the others.

    `hints` and `extra` add to the scores of word pairs: the first from word lists, the second from vectors.
    """
    joints: dict[Pair, sparse.csr_array] = {}
    strength: dict[frozenset[str], float] = {}

    def match(a: str, b: str, via: sparse.csr_array | None = None) -> None:
        matcher = Matcher(vocabularies[a], vocabularies[b])
        matcher.prior += extra(a, b)
        if (a, b) in hints:
            matcher.favour(hints[a, b], LISTED)
        if via is not None:
            matcher.favour(via, TRIANGLE)
        scores, strength[frozenset((a, b))] = matcher.match(seed)
        joints[a, b] = translation_table(scores, vocabularies[a], vocabularies[b])

    for a, b in combinations(vocabularies, 2):
        match(a, b)
    if triangles and len(vocabularies) > 2:
        tables, first_strength = assemble(vocabularies, joints).tables, dict(strength)
        for a, b in combinations(vocabularies, 2):
            match(a, b, _by_way_of_others(a, b, tables, first_strength))
    return assemble(vocabularies, joints)


def _by_way_of_others(
    a: str, b: str, tables: Mapping[Pair, sparse.csr_array], strength: Mapping[frozenset[str], float]
) -> sparse.csr_array:
    """Mean P(b | a) and P(a | b) along the best routes. A route counts by its weaker leg, against the direct one."""
    others = [c for source, c in tables if source == a and c != b]
    legs = {c: min(strength[frozenset((a, c))], strength[frozenset((c, b))]) for c in others}
    routes = sorted(others, key=legs.__getitem__, reverse=True)[:ROUTES]
    direct = max(strength[frozenset((a, b))], 1e-6)
    return sparse.csr_array(
        sum(
            (tables[a, c] @ tables[c, b] + (tables[b, c] @ tables[c, a]).T) * min(legs[c] / direct, 1.2) ** 4
            for c in routes
        )
        / (2 * len(routes))
    )
