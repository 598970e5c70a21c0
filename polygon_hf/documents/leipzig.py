"""The Leipzig Corpora Collection: a number, a tab and a sentence on each line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_NUMBER = re.compile(r"^ *\d+ *\t")
_SENTENCES = "-sentences.txt"
_COMPANION = re.compile(r"-(words|sources|meta|co_[ns]|inv_(w|so))\.txt$|-import\.sql$")


def read(lines: Iterable[str]) -> Iterator[str]:
    return (_NUMBER.sub("", line) for line in lines)


def without_companions(files: Sequence[Path]) -> list[Path]:
    """The files of a folder, less the word counts and indexes that a download holds beside its sentences."""
    present = set(files)

    def is_companion(file: Path) -> bool:
        sentences = file.with_name(_COMPANION.sub(_SENTENCES, file.name))
        return sentences != file and sentences in present

    return [file for file in files if not is_companion(file)]
