"""The one error type that users are meant to read."""

import difflib
from collections.abc import Iterable


class PolygonError(ValueError):
    """Bad input or a failed run. The command line prints the message as one line."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest known word, if one is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""
