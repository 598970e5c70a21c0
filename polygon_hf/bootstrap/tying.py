"""Describes each token by features that it shares with its translations and with the other forms of its word.

A token's embedding is a weighted sum of its features' vectors. So what a model learns of one word holds for a
rare form of it, and for its translations.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.bootstrap.lexicon import Lexicon, Words
from polygon_hf.bootstrap.tables import best_in_rows, membership, numbered, scale_both, scale_rows, strongest
from polygon_hf.text.splitting import UNSPACED_RUN
from polygon_hf.text.tokenizer import Codec

# Weights of the features. The first three say which word it is, and are scaled to length 1 together.
OWN, TRANSLATIONS, FAMILY = 1.0, 1.0, 1.4
ENDING, SHAPE, LANGUAGE, FREQUENCY = 0.2, 0.2, 0.3, 0.06
LINKS = 3  # into each other language
WEAK = 0.15  # a link below this share of the token's strongest is dropped
RIVALS = 24
STRETCHES = 4  # a token is linked to those that spell the same quarter of its word's translation
LONG = 5  # letters. Such a piece means the same inside a compound as at the start of a word.
TYPICAL_LOG_COUNT = 3
FORM_BIAS, FAMILY_BIAS = 1.0, 0.4


@dataclass
class Ties:
    features: sparse.csr_array  # [tokens, features]
    rivals: np.ndarray  # [languages, tokens, RIVALS]: a token's likeliest translations into each language
    bias: np.ndarray  # [tokens]: for the logits

    def save(self, folder: Path) -> None:
        sparse.save_npz(folder / "features.npz", self.features, compressed=False)
        np.save(folder / "rivals.npy", self.rivals)
        np.save(folder / "bias.npy", self.bias)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            sparse.load_npz(folder / "features.npz"), np.load(folder / "rivals.npy"), np.load(folder / "bias.npy")
        )


class _Spelling:
    """Which units spell each word of one language. A unit is a token, whatever its letter case."""

    def __init__(self, words: Words, codec: Codec, units: np.ndarray) -> None:
        encoded = [ids[:-1] for ids in codec.encode(words.forms)]
        sizes = np.array([len(ids) for ids in encoded])
        self.word, tokens = np.arange(len(encoded)).repeat(sizes), np.concatenate(encoded).astype(int)
        self.unit, self.shape = units[tokens], (len(encoded), units.max() + 1)
        letters = np.array([len(token.strip()) for token in codec.tokens]).clip(min=0.01)[tokens]
        self.share = letters / np.bincount(self.word, letters)[self.word]
        self.end = self.share.cumsum() - (np.cumsum(sizes > 0) - 1)[self.word]  # each word's shares add up to 1
        self.frequencies = words.counts / words.counts.sum()
        self.families = membership(words.families)

    def table(self, values: np.ndarray) -> sparse.csr_array:
        """[words, units], from a value for each token of each word."""
        kept = values > 1e-3
        return sparse.csr_array((values[kept].astype(np.float32), (self.word[kept], self.unit[kept])), shape=self.shape)

    def stretch(self, number: int) -> sparse.csr_array:
        """How much of that stretch of each word each unit fills."""
        start, end = number / STRETCHES, (number + 1) / STRETCHES
        return self.table((np.minimum(self.end, end) - np.maximum(self.end - self.share, start)) * STRETCHES)


def tie_tokens(lexicon: Lexicon, codec: Codec, counts: Mapping[str, np.ndarray]) -> Ties:
    """`counts` is how often each language uses each token."""
    units = numbered([_unit(token) for token in codec.tokens])
    own = membership(units)
    spellings = {code: _Spelling(words, codec, units) for code, words in lexicon.words.items()}
    use = np.sum([s.table(np.ones(len(s.unit))).T @ s.frequencies for s in spellings.values()], 0) + 1e-9
    stretches = {code: [spelling.stretch(i) for i in range(STRETCHES)] for code, spelling in spellings.items()}
    links = sparse.csr_array((own.shape[1],) * 2, dtype=np.float32)
    into = dict.fromkeys(lexicon.words, links)
    joints = {}
    for (a, b), table in lexicon.tables.items():
        joint = joints[a, b] = scale_rows(table, spellings[a].frequencies)
        together = sum(x.T @ joint @ y for x, y in zip(stretches[a], stretches[b], strict=True)) / STRETCHES
        links = links + strongest(_cosines(together, use, use), LINKS, WEAK)
        into[b] = into[b] + strongest(together, RIVALS)
    families = own @ _families(spellings, use)
    meanings = families @ _meanings(spellings, joints)
    identity = sparse.hstack([OWN * own + TRANSLATIONS * own @ links, FAMILY * meanings])
    features = sparse.hstack([_unit_rows(identity), *_appearance(codec, counts)]).tocsr()
    features = scale_rows(features, np.arange(len(codec)) < len(codec) - 1)  # <pad> stays a zero row
    features.eliminate_zeros()
    rivals = [_rivals(own @ into[code] @ scale_rows(own, counts[code] > 0).T) for code in codec.languages]
    return Ties(features[:, np.unique(features.indices)].astype(np.float32), np.stack(rivals), _bias(families, counts))


def _bias(families: sparse.csr_array, counts: Mapping[str, np.ndarray]) -> np.ndarray:
    """The source tells a model which family comes next, so a form's share of its family counts more than that."""
    own = np.sum(list(counts.values()), 0) + 1.0
    main = strongest(families, 1)
    of_family = np.maximum(own, main @ (main.T @ own))
    return FORM_BIAS * np.log(own / of_family) + FAMILY_BIAS * np.log(of_family)


def _unit(token: str) -> str:
    letters = token.strip().lower()
    return letters if len(letters) >= LONG or UNSPACED_RUN.match(letters) else token.lower()


def _cosines(joint: sparse.sparray, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
    """Each joint frequency over the geometric mean of its row's and its column's own."""
    return scale_both(joint, rows.clip(min=1e-12) ** -0.5, columns.clip(min=1e-12) ** -0.5)


def _unit_rows(table: sparse.sparray) -> sparse.csr_array:
    return scale_rows(table, (table * table).sum(1).clip(min=1e-12) ** -0.5)


def _meanings(spellings: Mapping[str, _Spelling], joints: Mapping[Pair, sparse.csr_array]) -> sparse.csr_array:
    """[families, families] of all languages: each with its translations."""

    def linked(a: str, b: str) -> sparse.csr_array:
        if a == b:
            return sparse.eye_array(spellings[a].families.shape[1], format="csr")
        joint = spellings[a].families.T @ joints[a, b] @ spellings[b].families
        return strongest(_cosines(joint, joint.sum(1), joint.sum(0)), LINKS, WEAK)

    return _unit_rows(sparse.block_array([[linked(a, b) for b in spellings] for a in spellings]))


def _families(spellings: Mapping[str, _Spelling], use: np.ndarray) -> sparse.csr_array:
    """[units, families of all languages]: those whose words a unit mostly spells."""
    spelt = sparse.hstack([s.table(s.share**2).T @ scale_rows(s.families, s.frequencies) for s in spellings.values()])
    shares = strongest(scale_rows(spelt, 1 / use), 2, WEAK)
    shares.data = np.sqrt(shares.data) * (shares.data > 0.1)  # an ending is in too many families to mean any
    shares.eliminate_zeros()
    return shares


def _appearance(codec: Codec, counts: Mapping[str, np.ndarray]) -> list[sparse.csr_array]:
    """Features of the last letters, the letter case, the language and the frequency."""
    table = np.stack(list(counts.values()), 1)
    languages = table / table.sum(0)
    languages /= languages.sum(1, keepdims=True).clip(min=1e-12)
    words = list(zip(languages.argmax(1).tolist(), (token.strip().lower() for token in codec.tokens), strict=True))
    endings = [
        numbered([(home, word[-size:]) if word.isalpha() and len(word) > size else None for home, word in words])
        for size in (1, 2, 3)
    ]
    shapes = numbered([(token[:1] == " ", token.strip()[:1].isupper()) for token in codec.tokens])
    log_counts = np.log1p(table.sum(1, keepdims=True)) - TYPICAL_LOG_COUNT
    return [
        *(ENDING * membership(numbers) for numbers in endings),
        SHAPE * membership(shapes),
        sparse.csr_array(LANGUAGE * languages),
        sparse.csr_array(FREQUENCY * log_counts),
    ]


def _rivals(joint: sparse.csr_array) -> np.ndarray:
    """Unused places hold token 0."""
    cells, rivals = joint.tocoo(), np.zeros((joint.shape[0], RIVALS), np.int32)
    places, ranks, _ = best_in_rows(cells.row, cells.data, RIVALS)
    rivals[cells.row[places], ranks] = cells.col[places]
    return rivals
