"""Finds a glossary's terms in a text, and sees that their translations are used."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from polygon_hf.documents.prose import UNSEEN_MARK, WORD, Prose, bare
from polygon_hf.inference.segments import standard
from polygon_hf.inference.split_words import among_marks
from polygon_hf.text import words

Key = tuple[str, ...]


class Term(NamedTuple):
    source: str  # as the text has it
    targets: list[str]  # any will do, and the first is put in if none is there

    @property
    def is_left_alone(self) -> bool:
        return _key(self.source) == _key(self.targets[0])


def _key(text: str) -> Key:
    return tuple(_fold(word) for word in words.split_words(standard(text)))


def _fold(word: str) -> str:
    return word.casefold().replace("’", "'")


class Terms:
    """The terms of one direction."""

    def __init__(self, entries: Sequence[tuple[str, str]]) -> None:
        self._targets: dict[Key, list[str]] = {}
        self._lengths: dict[str, set[int]] = {}  # of the terms that start with each word
        for source, target in entries:
            if key := _key(source):
                self._targets.setdefault(key, []).append(target)
                self._lengths.setdefault(key[0], set()).add(len(key))

    def mark(self, sentence: str, prose: Prose) -> tuple[str, dict[str, Term]]:
        """The text with a mark for each term, the longest first, and what the marks stand for."""
        places = [place for place, character in enumerate(sentence) if not UNSEEN_MARK.match(character)]
        found = list(words.WORD.finditer(bare(sentence)))
        folded = [_fold(standard(word[0])) for word in found]
        parts: list[str] = []
        terms, done = {}, 0
        for first, word in enumerate(folded):
            start = places[found[first].start()]
            for length in sorted(self._lengths.get(word, ()), reverse=True) if start >= done else ():
                key = tuple(folded[first : first + length])
                end = places[found[first + len(key) - 1].end() - 1] + 1
                if key in self._targets and "\t" not in sentence[start:end]:
                    source = bare(sentence[start:end])
                    mark = prose.new_mark(WORD, source)
                    terms[mark] = Term(source, self._targets[key])
                    parts += sentence[done:start], among_marks(mark, sentence[start:end])
                    done = end
                    break
        return "".join(parts) + sentence[done:], terms


def uses_terms(translation: str, terms: Sequence[Term]) -> bool:
    """Whether each term's translation is there, as often as the term was."""
    text = f" {' '.join(words.split_words(bare(translation)))} "

    def count(target: str) -> int:
        spaced = " ".join(words.split_words(target))
        return sum(text.count(f" {form} ") for form in {spaced, spaced.upper(), spaced[:1].upper() + spaced[1:]})

    wanted = Counter(tuple(term.targets) for term in terms)
    return all(sum(map(count, targets)) >= times for targets, times in wanted.items())


def put_terms(translation: str, sentence: str, terms: Mapping[str, Term]) -> str:
    """Each term's translation for its mark: in capitals if the sentence is, and with a capital at its start."""
    source = bare(sentence).translate({ord(mark): term.source for mark, term in terms.items()})
    table, first = {}, bare(translation)[:1]
    for mark, term in terms.items():
        target = term.targets[0]
        if source.isupper() and len(source) > max(len(term.source), 5):
            target = target.upper()
        elif mark == first and source[0].isupper() and target.split()[0].islower():
            target = target[0].upper() + target[1:]
        table[ord(mark)] = target
    return translation.translate(table)
