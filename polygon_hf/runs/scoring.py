"""Scores a finished run on --test."""

from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.evaluation.metrics import Translate, score_directions
from polygon_hf.record import direction, outputs_path
from polygon_hf.runs.opening import Run
from polygon_hf.storage import write_text


def score_test(run: Run, translate: Translate, beams: int | None, word_by_word: WordByWord | None) -> None:
    test, recipe = run.inputs.test, run.recipe

    def translate_and_keep(sentences: list[str], source: str, target: str) -> list[str]:
        outputs = translate(sentences, source, target)
        if run.main:
            write_text(outputs_path(run.folder, direction(source, target)), "".join(f"{line}\n" for line in outputs))
        return outputs

    if test:
        run.record.set_test(recipe.test_name, score_directions(translate_and_keep, test, recipe.lowercase), beams)
        if word_by_word:
            run.record.word_by_word = score_directions(word_by_word.translate, test, recipe.lowercase)
