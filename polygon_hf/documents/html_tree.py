"""A page of HTML as a tree of `Node`s. Nothing is added or mended, so the tree spells the page as it was."""

import html
import re
from collections import Counter
from html.parser import HTMLParser

from polygon_hf.documents import MAX_DEPTH
from polygon_hf.documents.html_names import BLOCKS, ENDED_BY, VOID
from polygon_hf.documents.job import Job
from polygon_hf.documents.nodes import Node, Text

STRAY = "/"  # the name of an end tag that ends nothing
MAX_TAG = 100_000  # characters outside its quotation marks
_QUOTED = re.compile(r"""'[^']*+'|"[^"]*+\"""")
_START_TAG = re.compile(rf"<[a-zA-Z](?:=\s*+(?:{_QUOTED.pattern})|[^>])*+")


def parse(text: str, job: Job) -> Node:
    job.check_markup(text.count("<"))
    for tag in _START_TAG.finditer(text):  # the parser's memory grows by a kilobyte for each attribute
        if tag.end() - tag.start() > MAX_TAG and len(_QUOTED.sub("", tag[0])) > MAX_TAG:
            line = text.count("\n", 0, tag.start()) + 1
            raise job.error(line, f"a tag does not end within the limit of {MAX_TAG:,} characters")
    return _Builder(text, job).build()


class _Builder(HTMLParser):
    """The parser tells where each token starts, so a token's spelling is known when the next one comes."""

    def __init__(self, text: str, job: Job) -> None:
        super().__init__()
        self.text, self.job = text, job
        self.line_starts = [0, *(feed.end() for feed in re.finditer("\n", text))]
        self.unclosed = [Node("", {}, "")]
        self.unclosed_names: Counter[str] = Counter()
        self.token: tuple[str, str, dict[str, str]] = ("text", "", {})
        self.done = 0

    def build(self) -> Node:
        try:
            self.feed(self.text)  # `close` would try an unfinished tag again from each character
        except AssertionError:
            raise self.job.error(self.getpos()[0], "a broken declaration") from None
        self._next("text")
        if self.unclosed[-1].name not in self.CDATA_CONTENT_ELEMENTS and re.match(
            "<[!/?a-zA-Z]", self.text[self.done :]
        ):
            raise self.job.error(self.getpos()[0], "a tag, a quotation mark in it, or a comment is never closed")
        self._add(self.text[self.done :])
        return self.unclosed[0]

    def _next(self, kind: str, name: str = "", attributes: dict[str, str] | None = None) -> None:
        line, column = self.getpos()
        start = self.line_starts[line - 1] + column
        self._add(self.text[self.done : start])
        self.done, self.token = start, (kind, name, attributes or {})

    def _add(self, raw: str) -> None:
        kind, name, attributes = self.token
        if kind == "text":
            self.unclosed[-1].children += [Text(html.unescape(raw), raw)] if raw else []
        elif kind == "end" and self.unclosed_names[name]:
            while (node := self._pop()).name != name:
                pass
            node.closing = raw
        elif kind in ("start", "empty"):
            self._end_implied(name)
            self.unclosed[-1].children.append(node := Node(name, attributes, raw))
            if kind == "start" and name not in VOID:
                self._push(node)
        else:
            self.unclosed[-1].children.append(Node(STRAY if kind == "end" else "", {}, raw))

    def _end_implied(self, name: str) -> None:
        """As <li> ends the item before it, with any paragraph in that."""
        depth = len(self.unclosed)
        for place in range(depth - 1, 0, -1) if name in BLOCKS else ():
            outer = self.unclosed[place].name
            if name in ENDED_BY.get(outer, ()):
                depth = place
            elif outer in BLOCKS and outer != "p":
                break
        while len(self.unclosed) > depth:
            self._pop()

    def _push(self, node: Node) -> None:
        if len(self.unclosed) > MAX_DEPTH:
            raise self.job.error(self.getpos()[0], f"elements nest deeper than the limit of {MAX_DEPTH}")
        self.unclosed.append(node)
        self.unclosed_names[node.name] += 1

    def _pop(self) -> Node:
        self.unclosed_names[self.unclosed[-1].name] -= 1
        return self.unclosed.pop()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._next("start", tag, {name: value or "" for name, value in reversed(attrs)})

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._next("empty", tag, {name: value or "" for name, value in reversed(attrs)})

    def handle_endtag(self, tag: str) -> None:
        self._next("end", tag)

    def handle_data(self, data: str) -> None:
        self._next("text")

    def handle_comment(self, data: str) -> None:
        self._next("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]
