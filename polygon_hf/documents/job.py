"""What a format is told of the document that it rewrites."""

from collections.abc import Callable
from dataclasses import dataclass

import webencodings

from polygon_hf.documents import MAX_MARKUP
from polygon_hf.errors import PolygonError


@dataclass(frozen=True)
class Job:
    name: str  # of the file, for messages
    format: str
    source: str  # the languages, as tags such as pt-BR
    target: str
    base_code: Callable[[str], str]  # gives `de` for `deu` and `de-AT`
    column: str | None = None
    unspaced_source: bool = False

    @property
    def space(self) -> str:
        """What joins two lines of one sentence."""
        return "" if self.unspaced_source else " "

    def is_source(self, tag: str) -> bool:
        return self.base_code(tag) == self.base_code(self.source)

    def is_target(self, tag: str) -> bool:
        return self.base_code(tag) == self.base_code(self.target)

    def error(self, line: int, problem: str) -> PolygonError:
        return PolygonError(f"{self.name}, line {line}: {problem}.")

    def check_markup(self, count: int, limit: int = MAX_MARKUP) -> None:
        if count > limit:
            raise PolygonError(f"{self.name} has more than the limit of {limit:,} tags and marks. Split it.")


def decode(data: bytes, name: str, encoding: webencodings.Encoding = webencodings.UTF8) -> str:
    """A byte-order mark overrides `encoding`."""
    try:
        return webencodings.decode(data, encoding, "strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PolygonError(
            f"{name}, line {line}: not {encoding.name} text. Save it as UTF-8, or name its encoding with --encoding."
        ) from None
