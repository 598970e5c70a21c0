"""Scores a finished run on --test, and says beforehand how long that will take."""

import logging
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.evaluation.metrics import Translate
from polygon_hf.evaluation.outputs import forget_scores, write_translations
from polygon_hf.evaluation.sets import AlignedSet, Result, directions, name_sets
from polygon_hf.record import OUTPUTS, DirectionScores, Record
from polygon_hf.runs.opening import Run
from polygon_hf.settings import PolygonOptions
from polygon_hf.training.pacing import Pacing
from polygon_hf.training.ranks import highest, together

logger = logging.getLogger(__name__)

# Lines that a process translates between two looks at the clock. More are faster, and stop later.
CHUNK = {"cpu": 256, "gpu": 2048}
REHEARSAL_SHARE = 0.03  # of the time limit, for the largest sample that is timed
REHEARSED_LINES = 1 / 8  # of the lines of all directions, at most, in any sample but the first


class _Stopped(Exception):
    """By a signal, or by the time limit."""


def unscored(run: Run) -> list[AlignedSet]:
    """The sets of --test whose text the record has no scores of, or whose translations are cut short."""

    def is_scored(name: str, key: str, fingerprint: str) -> bool:
        scores = run.record.tests.get(name, {}).get(key, {})
        if scores.get("text") != fingerprint:
            return False
        kept = "outputs" in scores and _count_lines(run.folder / OUTPUTS / scores["outputs"]) == scores["sentences"]
        return kept or not run.recipe.keep_samples

    return [
        test
        for test in run.inputs.tests
        if not all(is_scored(test.name, *item) for item in test.fingerprints(run.recipe.lowercase).items())
    ]


def asked_scores(options: PolygonOptions, record: Record) -> dict[str, DirectionScores]:
    """The record's scores of --test, without those of other sets."""
    asked: dict[str, DirectionScores] = {}
    for name, files in name_sets(options.test, options.test_name):
        for key in directions(dict(files)):
            if scores := record.tests.get(name, {}).get(key):
                asked.setdefault(name, {})[key] = scores
    return asked


def score_tests(
    run: Run,
    sets: list[AlignedSet],
    translate: Translate,
    beams: int | None,
    baseline: WordByWord | None,
    pacing: Pacing,
) -> None:
    """Put the scores in the record. If a signal or the time limit comes first, the sets that are left have none."""
    recipe, record, size = run.recipe, run.record, _chunk_size(run)
    last_chunk = pacing.scoring_seconds * min(1, size / len(_sources(sets)))  # in seconds; at first, as rehearsed

    def in_chunks(sentences: list[str], source: str, target: str) -> list[str]:
        nonlocal last_chunk
        done: list[str] = []
        for start in range(0, len(sentences), size):
            if any(highest([pacing.signal, pacing.seconds_to_finish() < last_chunk], recipe.device)):
                raise _Stopped
            began = time.time()
            done += translate(sentences[start : start + size], source, target)
            last_chunk = time.time() - began
        return done

    def forget_old_scores() -> None:
        for test in sets:
            forget_scores(run.folder, record, test.name, directions(test.texts))
        if run.main:
            record.save(run.folder)

    together(forget_old_scores)
    try:
        for test in sets:
            result = test.score(in_chunks, beams, baseline.translate if baseline else None, recipe.lowercase)
            together(partial(_keep, run, test.name, result))
    except _Stopped:
        logger.warning("The model is saved, but there was no time to score --test. Run the same command to score it.")


def _keep(run: Run, name: str, result: Result) -> None:
    taken = {scores.get("outputs", "") for test in run.record.tests.values() for scores in test.values()}
    for key, lines in result.translations.items() if run.main and run.recipe.keep_samples else ():
        result.scores[key]["outputs"] = write_translations(run.folder / OUTPUTS, key, lines, taken)
    run.record.tests.setdefault(name, {}).update(result.scores)


def seconds_to_score(run: Run, translate: Translate, baseline: WordByWord | None) -> float:
    """Timed on a sample of the first pair, whose scores are thrown away. A small batch overstates the time."""
    tests, recipe = run.inputs.tests, run.recipe
    first = dict(list(tests[0].texts.items())[:2])

    def rehearse(size: int) -> tuple[float, float]:
        """Seconds for the sample, and for the whole."""
        sample = AlignedSet("", {code: lines[:: -(-len(lines) // size)] for code, lines in first.items()})
        began = time.time()
        sample.score(translate, None, baseline.translate if baseline else None, recipe.lowercase)
        (seconds,) = highest([time.time() - began], recipe.device)
        return seconds, seconds * _characters(tests) / _characters([sample])

    assert recipe.max_minutes
    size, allowed = max(1, _chunk_size(run) // 16), REHEARSAL_SHARE * 60 * recipe.max_minutes
    largest = REHEARSED_LINES * len(_sources(tests)) / len(first)
    seconds, whole = rehearse(size)
    while size < _chunk_size(run) and 4 * size <= largest and 2 * seconds < allowed:
        size *= 4  # which takes about twice as long
        seconds, whole = rehearse(size)
    return whole


def _count_lines(path: Path) -> int:
    return path.read_bytes().count(b"\n") if path.exists() else 0


def _sources(sets: Iterable[AlignedSet]) -> list[str]:
    """The lines that are translated, once for each direction."""
    return [line for test in sets for lines in test.texts.values() for line in lines * (len(test.texts) - 1)]


def _characters(sets: Iterable[AlignedSet]) -> int:
    """With the ends of the lines."""
    return sum(len(line) + 1 for line in _sources(sets))


def _chunk_size(run: Run) -> int:
    return CHUNK["cpu" if run.recipe.device.type == "cpu" else "gpu"] * run.recipe.world_size
