"""The terms that must be used, or left alone, in each direction."""

from collections.abc import Mapping, Sequence
from itertools import permutations, tee
from os import PathLike
from pathlib import Path

from polygon_hf.bootstrap.word_lists import parse_word_list
from polygon_hf.errors import PolygonError
from polygon_hf.inference.terms import Terms
from polygon_hf.text.reading import OpenFile

Lists = str | PathLike[str] | Sequence[str | PathLike[str]] | Mapping[str, str]


class Glossary:
    """Word lists, each as `en-fr=FILE` or as `FILE`; or a mapping from terms to their translations.

    A list whose languages are known, from its prefix or from a name such as terms.en-fr.tsv, serves both ways. Any
    other is read as from the source to the target of each call.
    """

    def __init__(self, lists: Lists, languages: list[str], encoding: str = "utf-8") -> None:
        self.languages, self.encoding = languages, encoding
        self.undirected: dict[Path, list[str]] = {}  # the lines of each such file, whose header may name languages
        self._given = list(lists.items()) if isinstance(lists, Mapping) else []
        self._directed: dict[tuple[str, str], list[tuple[str, str]]] = {}
        self._terms: dict[tuple[str | None, str], Terms] = {}
        if not all(isinstance(side, str) and side.strip() for entry in self._given for side in entry):
            raise PolygonError("A glossary maps each term to its translation, and neither may be empty.")
        if not isinstance(lists, Mapping):
            for item in [lists] if isinstance(lists, str | PathLike) else lists:
                self._add(str(item))

    def _add(self, item: str) -> None:
        pairs = {f"{a}-{b}": (a, b) for a, b in permutations(self.languages, 2)}
        prefix, _, path = item.partition("=")
        if not path or Path(item).expanduser().exists():
            prefix, path = "", item
        elif prefix not in pairs:
            raise PolygonError(
                f"--glossary takes a file, or two of {', '.join(self.languages)} and a file: got {item}."
            )
        prefix = prefix or next((pair for pair in pairs if pair in Path(path).name.split(".")[:-1]), "")
        file = Path(path).expanduser()
        lines, kept = tee(OpenFile(file, self.encoding).lines())
        listed = parse_word_list(lines, pairs[prefix or next(iter(pairs))], file)
        if prefix:
            self._directed.setdefault((listed.first, listed.second), []).extend(listed.entries)
        else:
            self.undirected[file] = list(kept)

    def terms(self, source: str | None, target: str) -> Terms:
        if (source, target) not in self._terms:
            sources = [source] if source else [code for code in self.languages if code != target]
            self._terms[source, target] = Terms([entry for code in sources for entry in self._entries(code, target)])
        return self._terms[source, target]

    def _entries(self, source: str, target: str) -> list[tuple[str, str]]:
        entries = self._given + self._directed.get((source, target), [])
        for path, lines in self.undirected.items():
            entries += parse_word_list(lines, (source, target), path).entries
        return entries + [(b, a) for a, b in self._directed.get((target, source), [])]
