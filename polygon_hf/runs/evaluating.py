"""Scores a finished model or word-by-word run on test sets, and adds the scores to its record."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from polygon_hf.bootstrap.stored import open_word_by_word
from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import Translate
from polygon_hf.evaluation.outputs import forget_scores, write_translations
from polygon_hf.evaluation.prepared import cached_tables, cached_word_by_word
from polygon_hf.evaluation.sets import AlignedSet
from polygon_hf.hub.card import save_with_card
from polygon_hf.inference.translator import Translator
from polygon_hf.record import RECORD, DirectionScores, Record, is_word_by_word
from polygon_hf.settings import EngineOptions
from polygon_hf.storage import digest
from polygon_hf.text.screening import lines_in_training

logger = logging.getLogger(__name__)


class Evaluator:
    def __init__(self, model: str, engine: EngineOptions, beams: int, cache_dir: str | None) -> None:
        self.folder, self.cache_dir = Path(model).expanduser(), cache_dir
        self.translate: Translate
        self.beams: int | None = None
        if is_word_by_word(model):
            word_by_word = open_word_by_word(model)
            self.translate, self.languages = word_by_word.translate, list(word_by_word.lexicon.words)
        else:
            translator = Translator(model, **asdict(engine))
            self.translate = lambda lines, source, target: translator.translate(lines, source, target, num_beams=beams)
            self.languages, self.beams = translator.languages, beams

    def evaluate(
        self, sets: Sequence[AlignedSet], lowercase: bool, save: bool, output_dir: Path | None
    ) -> dict[str, DirectionScores]:
        """The scores by the sets' names. A model on the Hub has no record, and so no lexicon to compare with."""
        record = Record.load(self.folder) if save or (self.folder / RECORD).exists() else Record(self.languages)
        if save:
            _refuse_dev_sets(record, sets)
        if output_dir:
            output_dir.mkdir(parents=True, exist_ok=True)
        baseline, tables = self._baseline(record), cached_tables(record, self.cache_dir)
        written: set[str] = set()
        tests: dict[str, DirectionScores] = {}
        for test in sets:
            test.in_training = lines_in_training("test", test.texts, tables) if tables else {}
            scores, translations = test.score(self.translate, self.beams, baseline, lowercase)
            tests.setdefault(test.name, {}).update(_with_known_facts(scores, record))
            if output_dir:
                for key, lines in translations.items():
                    written.add(write_translations(output_dir, key, lines, written))
        if save:
            self._save(tests)
        return tests

    def _baseline(self, record: Record) -> Translate | None:
        if record.word_by_word_only or not record.prepared.get("lexicon"):
            return None
        if word_by_word := cached_word_by_word(record, self.cache_dir):
            return word_by_word.translate
        logger.warning("The run's lexicon is not in the cache. For word-by-word scores, name its --cache_dir.")
        return None

    def _save(self, tests: dict[str, DirectionScores]) -> None:
        record = Record.load(self.folder)  # again, since another command may have added scores meanwhile
        for name, scores in tests.items():
            forget_scores(self.folder, record, name, scores)
            record.tests.setdefault(name, {}).update(scores)
        save_with_card(self.folder, record)


def _refuse_dev_sets(record: Record, sets: Sequence[AlignedSet]) -> None:
    dev = {fingerprint for name, fingerprint in record.data.items() if name.startswith("dev ")}
    if any(digest(lines) in dev for test in sets for lines in test.texts.values()):
        raise PolygonError(
            "This text was the run's --dev set, which picked the checkpoint. It cannot be saved as a test."
        )


def _with_known_facts(scores: DirectionScores, record: Record) -> DirectionScores:
    """Where the cache is gone, the record may still have the baseline and the overlap of the same text."""
    earlier = {old.get("text"): old for test in record.tests.values() for old in test.values()}
    for new in scores.values():
        for fact in earlier.get(new["text"], {}).keys() & {"word_by_word", "in_training"}:
            new.setdefault(fact, earlier[new["text"]][fact])
    return scores
