"""The whole lexicon in the folder of a word-by-word run, which can then translate with no cache and no text."""

from pathlib import Path

from polygon_hf.bootstrap.lexicon import Lexicon
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.errors import PolygonError
from polygon_hf.record import WORD_BY_WORD
from polygon_hf.storage import atomic, is_whole, remove, write_manifest


def store(lexicon: Lexicon, run: Path) -> None:
    remove(run / WORD_BY_WORD)
    with atomic(run / WORD_BY_WORD) as staged:
        staged.mkdir()
        lexicon.save(staged)
        write_manifest(staged)


def open_word_by_word(run: str | Path) -> WordByWord:
    folder = Path(run).expanduser() / WORD_BY_WORD
    if not is_whole(folder):
        raise PolygonError(f"{folder} is missing or damaged. Run its `polygon train` command again.")
    return WordByWord(Lexicon.load(folder))
