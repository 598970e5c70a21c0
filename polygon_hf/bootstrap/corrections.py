"""Writes the entries of word lists into a finished lexicon, however rare their words are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from polygon_hf.bootstrap.evidence.base import Pair
from polygon_hf.bootstrap.lexicon import Lexicon, Words
from polygon_hf.bootstrap.tables import conditional, scale_rows
from polygon_hf.bootstrap.word_lists import Entry

UNSEEN_SHARE = 0.02  # weight of a listed translation that the lexicon did not have, beside those that it had


class _Forms:
    """One language's forms, which grow by the listed words that its text lacks."""

    def __init__(self, words: Words) -> None:
        self.words, self.forms = words, list(words.forms)
        self.as_written = {form: number for number, form in enumerate(self.forms)}
        self.in_any_case = {form.lower(): number for number, form in enumerate(self.forms)}

    def usual(self, word: str) -> str:
        return self.forms[self.in_any_case[word]] if word in self.in_any_case else word

    def to_read(self, word: str) -> int:
        """A source word is looked up in any letter case."""
        return self.in_any_case[word.lower()] if word.lower() in self.in_any_case else self.to_write(word)

    def to_write(self, word: str) -> int:
        if word not in self.as_written:
            self.as_written[word] = len(self.forms)
            self.in_any_case.setdefault(word.lower(), len(self.forms))
            self.forms.append(word)
        return self.as_written[word]

    def grown(self) -> Words:
        """A new form counts as seen once, with no family and no neighbours."""
        words, added = self.words, (0, len(self.forms) - len(self.words.forms))
        counts = np.pad(words.counts, added, constant_values=1)
        families = np.pad(words.families, added, constant_values=-1)
        bigrams = _resized(words.bigrams, len(self.forms), len(self.forms))
        return replace(words, forms=self.forms, counts=counts, families=families, bigrams=bigrams)


def corrected(lexicon: Lexicon, listed: Mapping[Pair, Sequence[Entry]]) -> Lexicon:
    """`lexicon`, in which each listed word has its listed translations and no others."""
    sides = {code: _Forms(words) for code, words in lexicon.words.items()}
    entries = {(a, b): _with_case(listed[a, b], sides[a], sides[b]) for a, b in listed}
    cells = {
        (a, b): np.array([(sides[a].to_read(word), sides[b].to_write(other)) for word, other in entries[a, b]]).T
        for a, b in entries
    }
    words = {code: side.grown() for code, side in sides.items()}
    tables = {(a, b): _resized(t, len(words[a].forms), len(words[b].forms)) for (a, b), t in lexicon.tables.items()}
    unspoken = dict(lexicon.unspoken)
    for pair, (rows, columns) in cells.items():
        table, is_listed = tables[pair], np.isin(np.arange(tables[pair].shape[0]), rows)
        given = sparse.csr_array((table[rows, columns] + UNSEEN_SHARE, (rows, columns)), shape=table.shape)
        tables[pair] = scale_rows(table, ~is_listed) + conditional(given)
        tables[pair].eliminate_zeros()
        unspoken[pair] = unspoken[pair] * ~is_listed[: len(unspoken[pair])]
    return replace(lexicon, words=words, tables=tables, unspoken=unspoken, listed=entries)


def _with_case(entries: Sequence[Entry], source: _Forms, target: _Forms) -> list[Entry]:
    """Entries with no capital among them say nothing of letter case, so their words take that of the text."""
    if any(word != word.lower() for entry in entries for word in entry):
        return list(entries)
    return [(source.usual(word), target.usual(translation)) for word, translation in entries]


def _resized(table: sparse.csr_array, rows: int, columns: int) -> sparse.csr_array:
    table = table.copy()
    table.resize(rows, columns)
    return table
