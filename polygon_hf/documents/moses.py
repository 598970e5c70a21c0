"""Plain lines, as the Moses tokenizer escapes them."""

import html
import re
from collections.abc import Iterable, Iterator

_ESCAPE = re.compile(r"&(amp|lt|gt|apos|quot|#124|#91|#93);")
# Text that held HTML's escapes when it was tokenised: &quot; became "&amp; quot ;".
_ESCAPED_TWICE = re.compile(r"&amp; ?(amp|lt|gt|apos|quot) ?;")


def read(lines: Iterable[str]) -> Iterator[str]:
    """The lines with their escapes and split hyphens undone. Other spaces between tokens stay."""
    for line in lines:
        if "&" in line:
            line = _ESCAPE.sub(lambda escape: html.unescape(escape[0]), _ESCAPED_TWICE.sub(r"&\1;", line))
        yield line.replace(" @-@ ", "-")
