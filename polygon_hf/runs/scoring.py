"""Scores a finished run on --test, and says beforehand how long that will take."""

import logging
import time
from collections.abc import Mapping
from itertools import permutations
from pathlib import Path

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.evaluation.metrics import Translate, score_directions
from polygon_hf.record import OUTPUTS, direction, outputs_path
from polygon_hf.runs.opening import Run
from polygon_hf.storage import digest, remove, write_text
from polygon_hf.training.pacing import Pacing
from polygon_hf.training.ranks import highest, together

logger = logging.getLogger(__name__)

# Lines that a process translates between two looks at the clock. More are faster, and stop later.
CHUNK = {"cpu": 256, "gpu": 2048}
REHEARSAL_SHARE = 0.03  # of the time limit, for the largest sample that is timed


class _Stopped(Exception):
    """By a signal, or by the time limit."""


def needs_scoring(run: Run) -> bool:
    """Whether --test differs from the text that the record's scores are of, or its translations are cut short."""
    record = run.record
    kept = all(_count_lines(outputs_path(run.folder, name)) == s["sentences"] for name, s in record.test.items())
    return bool(run.inputs.test) and (record.test_data != _fingerprint(run) or (run.recipe.keep_samples and not kept))


def score_test(run: Run, translate: Translate, beams: int | None, baseline: WordByWord | None, pacing: Pacing) -> None:
    """Put the scores in the record. If a signal or the time limit comes first, it is left with none."""
    recipe, record, size = run.recipe, run.record, _chunk_size(run)
    outputs: dict[str, list[str]] = {}
    lines = sum(len(run.inputs.test[source]) for source, _ in permutations(run.inputs.test, 2))
    last_chunk = pacing.scoring_seconds * min(1, size / lines)  # in seconds; at first, as rehearsed

    def in_chunks(sentences: list[str], source: str, target: str) -> list[str]:
        nonlocal last_chunk
        done = outputs[direction(source, target)] = []
        for start in range(0, len(sentences), size):
            if any(highest([pacing.signal, pacing.seconds_to_finish() < last_chunk], recipe.device)):
                raise _Stopped
            began = time.time()
            done += translate(sentences[start : start + size], source, target)
            last_chunk = time.time() - began
        return done

    def forget_old_scores() -> None:
        record.set_test("", {}, None)
        if run.main:
            record.save(run.folder)
            remove(run.folder / OUTPUTS)

    def keep_outputs() -> None:
        for name, done in outputs.items() if run.main and recipe.keep_samples else ():
            write_text(outputs_path(run.folder, name), "".join(f"{line}\n" for line in done))

    together(forget_old_scores)
    try:
        scores = score_directions(in_chunks, run.inputs.test, recipe.lowercase)
    except _Stopped:
        logger.warning("The model is saved, but there was no time to score --test. Run the same command to score it.")
        return
    together(keep_outputs)
    record.set_test(recipe.test_name, scores, beams)
    record.test_data = _fingerprint(run)
    if baseline:
        record.word_by_word = score_directions(baseline.translate, run.inputs.test, recipe.lowercase)


def seconds_to_score(run: Run, translate: Translate, baseline: WordByWord | None) -> float:
    """Timed on a sample of the first pair, whose scores are thrown away. A small batch overstates the time."""
    test, recipe = run.inputs.test, run.recipe

    def rehearse(size: int) -> tuple[float, float]:
        """Seconds for the sample, and for the whole."""
        sample = {code: lines[:: -(-len(lines) // size)] for code, lines in list(test.items())[:2]}
        began = time.time()
        for system in [translate, *([baseline.translate] if baseline else [])]:
            score_directions(system, sample, recipe.lowercase)
        (seconds,) = highest([time.time() - began], recipe.device)
        return seconds, seconds * _characters(test) / _characters(sample)

    assert recipe.max_minutes
    size, allowed = max(1, _chunk_size(run) // 16), REHEARSAL_SHARE * 60 * recipe.max_minutes
    seconds, whole = rehearse(size)
    while size < min(_chunk_size(run), len(next(iter(test.values())))) and 2 * seconds < allowed:
        size *= 4  # which takes about twice as long
        seconds, whole = rehearse(size)
    return whole


def _count_lines(path: Path) -> int:
    return path.read_bytes().count(b"\n") if path.exists() else 0


def _characters(texts: Mapping[str, list[str]]) -> int:
    """Of the sources of all directions, with the ends of their lines."""
    return sum(len(line) + 1 for source, _ in permutations(texts, 2) for line in texts[source])


def _chunk_size(run: Run) -> int:
    return CHUNK["cpu" if run.recipe.device.type == "cpu" else "gpu"] * run.recipe.world_size


def _fingerprint(run: Run) -> str:
    return digest([run.recipe.test_name, run.inputs.test])
