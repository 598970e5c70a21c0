"""An XML file as a tree of `Node`s, named without their prefixes."""

import re

from polygon_hf.documents import MAX_DEPTH
from polygon_hf.documents.job import Job
from polygon_hf.documents.nodes import Node, Text
from polygon_hf.documents.xml_parser import XmlParser

_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ENCODING = re.compile(r"""\A(<\?xml[^>]*?encoding\s*=\s*["'])(?![uU][tT][fF]-8)[^"']*""")


def parse(text: str, job: Job) -> Node:
    """A node that holds the whole file, which then says that it is UTF-8."""
    job.check_markup(text.count("<"))
    return _Builder(_ENCODING.sub(r"\1UTF-8", text).encode(), job.name).build()


def prefix(node: Node) -> str:
    """Of the element's name, with its colon, for new elements beside it."""
    return node.opening[1 : node.opening.index(node.name, node.opening.split()[0].find(":") + 1)]


class _Builder(XmlParser):
    def __init__(self, data: bytes, name: str) -> None:
        super().__init__(name, "UTF-8")
        self.data, self.done = data, 0
        self.unclosed = [Node("", {}, "")]
        self.pending: list[str] = []

    def build(self) -> Node:
        self.parse(self.data, last=True)
        self._take_text(len(self.data))
        return self.unclosed[0]

    def _take_text(self, end: int) -> None:
        if end > self.done:
            self.unclosed[-1].children.append(Text("".join(self.pending), self.data[self.done : end].decode()))
        self.pending = []

    def _take_tag(self) -> str:
        self._take_text(self.parser.CurrentByteIndex)
        tag = _TAG.match(self.data, self.parser.CurrentByteIndex)
        assert tag
        self.done = tag.end()
        return tag[0].decode()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.unclosed) > MAX_DEPTH:
            raise self.error(f"elements nest deeper than the limit of {MAX_DEPTH}")
        node = Node(tag.rpartition(":")[2], attributes, self._take_tag())
        self.unclosed[-1].children.append(node)
        self.unclosed.append(node)

    def _text(self, text: str) -> None:
        self.pending.append(text)

    def _end(self, tag: str) -> None:
        if not self.unclosed[-1].opening.endswith("/>"):
            self.unclosed[-1].closing = self._take_tag()
        self.unclosed.pop()
