"""The facts of a run, kept in RUN/polygon.json. The card and the report are made from them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from polygon_hf.errors import PolygonError
from polygon_hf.storage import read_json, write_json

RECORD = "polygon.json"
RECORD_FORMAT = 2  # format 1 lacks some fields, which take their defaults
OUTPUTS = "test_translations"
DirectionScores = dict[str, dict[str, Any]]  # by "en>fr": bleu, chrf, their signatures, sentences


def direction(source: str, target: str) -> str:
    return f"{source}>{target}"


def outputs_path(folder: Path, name: str) -> Path:
    """Where a run keeps its translations of --test in one direction."""
    return folder / OUTPUTS / f"{name.replace('>', '.')}.txt"


@dataclass
class Record:
    languages: list[str]
    settings: dict[str, Any] = field(default_factory=dict)  # before any was chosen; no paths
    given: list[str] | None = None  # the settings that the user gave; format 1 does not say
    data: dict[str, str] = field(default_factory=dict)  # fingerprints
    chosen: dict[str, Any] = field(default_factory=dict)  # the settings that were left to us
    corpora: dict[str, dict[str, Any]] = field(default_factory=dict)  # sentences, dropped
    supervision: list[str] = field(default_factory=list)  # whatever was used besides monolingual text
    lineage: list[dict[str, Any]] = field(default_factory=list)  # the runs behind --init_from, oldest first
    finished: bool = False
    training: dict[str, Any] = field(default_factory=dict)  # steps, minutes, hardware, parameters, shape
    history: list[dict[str, float]] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # titles of the losses in the history
    check: dict[str, Any] = field(default_factory=dict)  # of the kept checkpoint: step, round trip, rates, dev
    samples: list[list[str]] = field(default_factory=list)  # direction, source, translation; only if asked for
    notes: list[str] = field(default_factory=list)
    card: str = ""  # digests of the last two README.md that we wrote, to tell them from the user's
    test_name: str = ""
    test_data: str = ""  # fingerprint of the --test that training scored
    test: DirectionScores = field(default_factory=dict)
    word_by_word: DirectionScores = field(default_factory=dict)  # the lexicon alone, on the same test set

    def set_test(self, name: str, scores: DirectionScores, beams: int | None) -> None:
        self.test_name, self.test_data, self.word_by_word = name, "", {}
        self.test = {key: values | {"num_beams": beams} for key, values in scores.items()}

    def save(self, folder: Path) -> None:
        write_json(folder / RECORD, asdict(self), RECORD_FORMAT)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / RECORD).is_file():
            raise PolygonError(f"{folder} is not a run: it has no {RECORD}.")
        try:
            return cls(**read_json(folder / RECORD, RECORD_FORMAT))
        except TypeError as error:
            raise PolygonError(f"{folder / RECORD} is damaged: {error}") from None


def mean_score(scores: DirectionScores, metric: str = "bleu") -> float:
    return sum(score[metric] for score in scores.values()) / len(scores)
