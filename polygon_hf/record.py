"""The facts of a run, kept in RUN/polygon.json. The card and the report are made from them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from polygon_hf.errors import PolygonError
from polygon_hf.storage import read_json, write_json

RECORD = "polygon.json"
RECORD_FORMAT = 2  # format 1 lacks some fields, which take their defaults, and has room for one test set
WORD_BY_WORD = "word_by_word"  # the folder with the whole lexicon of a run that has no model
OUTPUTS = "test_translations"
# By "en>fr": bleu, chrf, their signatures and sentences. In a record also num_beams, the fingerprint of the text,
# the baselines copying and word_by_word, in_training, and the file of its outputs, as far as each is known.
DirectionScores = dict[str, dict[str, Any]]


def direction(source: str, target: str) -> str:
    return f"{source}>{target}"


def edge_key(*languages: str) -> str:
    """In the history: two languages name an edge's strength, and a third says that its route taught the edge."""
    return "/".join(["edge", *languages])


def outputs_name(key: str, number: int = 1) -> str:
    """Of the file with the translations of one direction. The number tells test sets apart."""
    return key.replace(">", ".") + (f".{number}" if number > 1 else "") + ".txt"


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
    training: dict[str, Any] = field(default_factory=dict)  # steps, minutes, passes, hardware, parameters, shape
    history: list[dict[str, float]] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # titles of the losses in the history
    check: dict[str, Any] = field(default_factory=dict)  # of the kept checkpoint: step, round trip, rates, dev
    samples: list[list[str]] = field(default_factory=list)  # direction, source, translation; only if asked for
    notes: list[str] = field(default_factory=list)
    card: str = ""  # digests of the last two README.md that we wrote, to tell them from the user's
    verdicts: list[dict[str, Any]] = field(default_factory=list)  # on the lexicon of each pair
    prepared: dict[str, Any] = field(default_factory=dict)  # what the cache calls the run's lexicon and text
    tests: dict[str, DirectionScores] = field(default_factory=dict)  # by the name of the test set

    @property
    def test(self) -> DirectionScores:
        """Each direction's scores on the first set that has it."""
        first: DirectionScores = {}
        for test in self.tests.values():
            first |= {key: scores for key, scores in test.items() if key not in first}
        return first

    @property
    def word_by_word_only(self) -> bool:
        return bool(self.settings.get("word_by_word_only"))

    def save(self, folder: Path) -> None:
        write_json(folder / RECORD, asdict(self), RECORD_FORMAT)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / RECORD).is_file():
            raise PolygonError(f"{folder} is not a run: it has no {RECORD}.")
        try:
            return cls(**_with_named_sets(read_json(folder / RECORD, RECORD_FORMAT)))
        except (TypeError, KeyError, AttributeError) as error:
            raise PolygonError(f"{folder / RECORD} is damaged: {error}") from None


def is_word_by_word(run: str | Path) -> bool:
    """False for a model, and for an id on the Hub."""
    run = Path(run).expanduser()
    has_only_a_record = (run / RECORD).is_file() and not (run / "config.json").exists()
    return (run / WORD_BY_WORD).is_dir() or (has_only_a_record and Record.load(run).word_by_word_only)


def _with_named_sets(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has its one test set in fields of its own."""
    name, test, baseline = (stored.pop(key, {}) for key in ("test_name", "test", "word_by_word"))
    stored.pop("test_data", None)
    for key, scores in test.items():
        scores |= {"outputs": outputs_name(key)} | ({"word_by_word": baseline[key]} if baseline else {})
    return stored | {"tests": {name: test}} if test else stored


def mean_score(scores: DirectionScores, metric: str = "bleu") -> float:
    return sum(score[metric] for score in scores.values()) / len(scores)
