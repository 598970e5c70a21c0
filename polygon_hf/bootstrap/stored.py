"""The whole lexicon in the folder of a word-by-word run, which can then translate with no cache and no text."""

from pathlib import Path

from polygon_hf.bootstrap.lexicon import Lexicon
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.errors import PolygonError
from polygon_hf.record import RECORD, Record
from polygon_hf.storage import atomic, is_whole, remove, write_manifest

WORD_BY_WORD = "word_by_word"


def store(lexicon: Lexicon, run: Path) -> None:
    remove(run / WORD_BY_WORD)
    with atomic(run / WORD_BY_WORD) as staged:
        staged.mkdir()
        lexicon.save(staged)
        write_manifest(staged)


def open_word_by_word(run: str | Path) -> WordByWord | None:
    """The translator of a word-by-word run. None for anything else, such as a model or an id on the Hub."""
    run = Path(run).expanduser()
    if is_whole(run / WORD_BY_WORD):
        return WordByWord(Lexicon.load(run / WORD_BY_WORD))
    if (run / WORD_BY_WORD).is_dir() or ((run / RECORD).is_file() and Record.load(run).word_by_word_only):
        raise PolygonError(f"{run / WORD_BY_WORD} is missing or damaged. Run its `polygon train` command again.")
    return None
