"""Word lexicons between every two languages, and their files."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.bootstrap.evidence.spelling import Rules
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.tables import best_in_rows, conditional
from polygon_hf.bootstrap.vocabulary import MOST_WORDS
from polygon_hf.bootstrap.word_lists import Entry
from polygon_hf.storage import atomic, read_json, write_json
from polygon_hf.text.pieces import Pieces

CANDIDATES = 6  # translations of a word that are weighed against each other
FEW_SINGLES = 0.01  # of the running words


class Match(NamedTuple):
    joint: sparse.csr_array  # [forms, forms] of two languages: how often each pair translate each other
    unspoken: tuple[np.ndarray, np.ndarray] = (np.zeros(0), np.zeros(0))  # as in `Lexicon`, there and back
    respelling: tuple[Rules, Rules] | None = None  # there and back, if they are close relatives
    order: float = 1.0
    strength: float = 0.0  # from 0 to 1, judged without references

    def turned(self) -> "Match":
        """From the second language to the first."""
        respelling = self.respelling and self.respelling[::-1]
        return self._replace(joint=self.joint.T.tocsr(), unspoken=self.unspoken[::-1], respelling=respelling)


@dataclass
class Words:
    """One language's side of a lexicon."""

    forms: list[str]  # as usually written, commonest first
    counts: np.ndarray
    families: np.ndarray  # a number for each form, or -1
    bigrams: sparse.csr_array  # counts of neighbours
    pieces: Pieces = field(default_factory=dict)  # the words of a script without spaces

    def index(self) -> dict[str, int]:
        """The number of each word in lower case. Of two that differ only in case, the commoner."""
        return {form.lower(): number for number, form in reversed(list(enumerate(self.forms)))}

    def well_attested(self) -> bool:
        """Whether hardly any of the text is words that it has only once. A list that was cut short lacks those."""
        singles = np.count_nonzero(self.counts == 1)
        return len(self.forms) < MOST_WORDS and bool(singles < FEW_SINGLES * self.counts.sum())


@dataclass
class Lexicon:
    words: dict[str, Words]  # by language
    tables: dict[Pair, sparse.csr_array]  # by direction: P(translation | word)
    # By direction, for the commonest words: the chance that the translation has no word in its place.
    unspoken: dict[Pair, np.ndarray] = field(default_factory=dict)
    respelling: dict[Pair, Rules] = field(default_factory=dict)  # by direction, between close relatives
    order: dict[Pair, float] = field(default_factory=dict)  # by direction, from 0 to 1: how alike word order is
    listed: dict[Pair, list[Entry]] = field(default_factory=dict)  # by direction: what word lists put in the tables

    @classmethod
    def assemble(cls, families: Mapping[str, Families], matches: Mapping[Pair, Match], bigrams: bool = True) -> Self:
        lexicon = cls({}, {})
        for code, side in families.items():
            forms = side.forms
            neighbours = forms.pairs(1) if bigrams else sparse.csr_array((len(forms), len(forms)))
            lexicon.words[code] = Words(forms.forms, forms.counts, side.of_form, neighbours, forms.split.pieces)
        for (a, b), (joint, unspoken, respelling, order, _) in matches.items():
            lexicon.tables[a, b], lexicon.tables[b, a] = conditional(joint), conditional(joint.T)
            lexicon.unspoken[a, b], lexicon.unspoken[b, a] = unspoken
            lexicon.order[a, b] = lexicon.order[b, a] = order
            if respelling:
                lexicon.respelling[a, b], lexicon.respelling[b, a] = respelling
        return lexicon

    @cached_property
    def attested(self) -> frozenset[str]:
        """The languages with few rare words."""
        return frozenset(code for code, words in self.words.items() if words.well_attested())

    def best(self, source: str, target: str) -> np.ndarray:
        """[forms]: the number of each word's likeliest translation, or -1."""
        cells = self.tables[source, target].tocoo()
        places, _, _ = best_in_rows(cells.row, cells.data, 1)
        best = np.full(cells.shape[0], -1)
        best[cells.row[places]] = cells.col[places]
        return best

    def save(self, folder: Path) -> None:
        languages = {code: {"forms": words.forms, "pieces": words.pieces} for code, words in self.words.items()}
        directions = [
            [*pair, self.unspoken[pair].tolist(), self.respelling.get(pair), self.order[pair]] for pair in self.tables
        ]
        listed = [[*pair, entries] for pair, entries in self.listed.items()]
        write_json(folder / "words.json", {"languages": languages, "directions": directions, "listed": listed})
        for i, words in enumerate(self.words.values()):
            np.save(folder / f"words-{i}.npy", np.stack([words.counts, words.families]))
            sparse.save_npz(folder / f"bigrams-{i}.npz", words.bigrams, compressed=False)
        for i, table in enumerate(self.tables.values()):
            sparse.save_npz(folder / f"table-{i}.npz", table, compressed=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        index, lexicon = read_json(folder / "words.json"), cls({}, {})
        for i, (code, listed) in enumerate(index["languages"].items()):
            counts, families = np.load(folder / f"words-{i}.npy")
            bigrams = sparse.load_npz(folder / f"bigrams-{i}.npz")
            lexicon.words[code] = Words(listed["forms"], counts, families, bigrams, listed["pieces"])
        for i, (a, b, unspoken, rules, order) in enumerate(index["directions"]):
            lexicon.tables[a, b] = sparse.load_npz(folder / f"table-{i}.npz")
            lexicon.unspoken[a, b], lexicon.order[a, b] = np.array(unspoken, np.float32), order
            if rules is not None:
                lexicon.respelling[a, b] = rules
        for a, b, entries in index.get("listed", ()):
            lexicon.listed[a, b] = [(word, translation) for word, translation in entries]
        return lexicon

    def write_tables(self, folder: Path) -> None:
        """folder/en-fr.tsv for each direction: word, best translation, probability; frequent words first.

        Words are in lower case, but for those of a word list.
        """
        for (source, target), table in self.tables.items():
            cells, words, translations = table.tocoo(), self.words[source].forms, self.words[target].forms
            best, _, _ = best_in_rows(cells.row, cells.data, 1)
            listed = {word.lower(): word for word, _ in self.listed.get((source, target), ())}
            with (
                atomic(folder / f"{source}-{target}.tsv") as staged,
                staged.open("w", encoding="utf-8", newline="") as file,
            ):
                csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
                    (*_as_shown(words[i], translations[j], listed), f"{score:.3f}")
                    for i, j, score in zip(cells.row[best], cells.col[best], cells.data[best], strict=True)
                    if words[i].strip()
                )
        write_json(folder / "lexicon.json", {"columns": ["word", "translation", "score"]})


def _as_shown(word: str, translation: str, listed: Mapping[str, str]) -> Entry:
    return (listed[word.lower()], translation) if word.lower() in listed else (word.lower(), translation.lower())
