"""Wikipedia as WikiExtractor writes it: articles between <doc> lines, or with --json one on each line.

The first form only looks like XML: it has no root, and its titles are not escaped.
"""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

_KEYS = {"id", "url", "title", "text"}
_DOC = re.compile(r"</?doc\b")
_TITLE = re.compile(r'title="(.*)"')
_BREAK = re.compile(r"<br ?/?>")
_LEFT_OVER = re.compile(r"</?[a-zA-Z][^<>]*>|^(Section|BULLET)::::-?|__[A-Z]+__")


def read(lines: Iterable[str]) -> Iterator[str]:
    """The paragraphs of the <doc> form, without the title that heads each article."""
    title = None
    for line in map(str.strip, lines):
        if _DOC.match(line):
            found = _TITLE.search(line)
            title = _prose(found[1]) if found else None
        elif paragraph := _prose(line):
            if paragraph != title:
                yield paragraph
            title = None


def clean_articles(records: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """JSON objects, with the text of those that are articles reduced to its paragraphs."""
    for record in records:
        if record.keys() >= _KEYS and isinstance(record["text"], str):
            paragraphs = [_prose(line) for line in record["text"].split("\n")]
            if len(paragraphs) > 1 and paragraphs[0] == record["title"]:
                del paragraphs[0]
            record["text"] = "\n".join(filter(None, paragraphs))
        yield record


def _prose(line: str) -> str:
    """WikiExtractor escapes its text for HTML, and with it the tags that it did not remove."""
    return _LEFT_OVER.sub("", _BREAK.sub(" ", html.unescape(line))).strip()
