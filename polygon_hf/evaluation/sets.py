"""Named test sets, and their scores beside those of copying and of word-by-word translation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, permutations
from typing import Any, NamedTuple

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import Translate, score
from polygon_hf.record import DirectionScores, direction
from polygon_hf.settings import UNNAMED
from polygon_hf.storage import digest
from polygon_hf.text.sources import Files, parse_sets, read_aligned


class Result(NamedTuple):
    scores: DirectionScores
    translations: dict[str, list[str]]  # by direction


@dataclass
class AlignedSet:
    name: str
    texts: dict[str, list[str]]  # by language
    in_training: dict[str, int] = field(default_factory=dict)  # by language: lines that stand in the training text

    def fingerprints(self, lowercase: bool) -> dict[str, str]:
        """By direction. Two scores with one fingerprint can be compared."""
        pairs = permutations(self.texts, 2)
        return {direction(a, b): digest([self.texts[a], self.texts[b], lowercase]) for a, b in pairs}

    def score(self, translate: Translate, beams: int | None, word_by_word: Translate | None, lowercase: bool) -> Result:
        result, fingerprints = Result({}, {}), self.fingerprints(lowercase)
        for a, b in permutations(self.texts, 2):
            key, sources, references = direction(a, b), self.texts[a], self.texts[b]
            result.translations[key] = translate(sources, a, b)
            scores = result.scores[key] = score(result.translations[key], references, b, lowercase)
            scores |= {"num_beams": beams, "text": fingerprints[key]}
            scores["copying"] = _brief(score(sources, references, b, lowercase))
            if word_by_word:
                scores["word_by_word"] = _brief(score(word_by_word(sources, a, b), references, b, lowercase))
            if self.in_training:
                scores["in_training"] = {"sources": self.in_training[a], "references": self.in_training[b]}
        return result


def _brief(scores: dict[str, Any]) -> dict[str, float]:
    return {metric: scores[metric] for metric in ("bleu", "chrf")}


def directions(languages: Iterable[str]) -> list[str]:
    return [direction(a, b) for a, b in permutations(languages, 2)]


def name_sets(items: Sequence[str], names: Sequence[str]) -> list[tuple[str, Files]]:
    """The sets of --test with their names. Sets may share a name; one that repeats a direction gets a number too."""
    sets = parse_sets(items, "test")
    if len(names) > 1 and len(names) != len(sets):
        raise PolygonError(
            f"--test_name has {len(names)} names, and --test has {len(sets)} sets. "
            "Give one name for all, or one for each. Quote a name that has spaces."
        )
    taken: set[tuple[str, str]] = set()
    named = []
    for given, files in zip(names if len(names) > 1 else [*names, UNNAMED][:1] * len(sets), sets, strict=True):
        keys = directions(dict(files))
        numbered = (f"{given} {number}" if number > 1 else given for number in count(1))
        name = next(name for name in numbered if taken.isdisjoint((name, key) for key in keys))
        taken.update((name, key) for key in keys)
        named.append((name, files))
    return named


def read_test_sets(items: Sequence[str], names: Sequence[str], encoding: str, known: list[str]) -> list[AlignedSet]:
    return [AlignedSet(name, read_aligned(files, "test", encoding, known)) for name, files in name_sets(items, names)]
