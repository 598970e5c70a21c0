"""The paragraphs of a Word document.

Word cuts text into runs wherever it was edited. Runs that look alike are joined. The commonest look is the paragraph's
own, and each other one is a pair of marks, as a link is.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from polygon_hf.documents import xml_tree
from polygon_hf.documents.nodes import Node, escape, with_attributes
from polygon_hf.documents.prose import (
    ANCHOR,
    BREAK,
    CLOSE,
    MARK,
    OPEN,
    WORD,
    Prose,
    Translate,
    kind_of,
    number_of,
    translate_plain,
)

_HOLDERS = {"hyperlink", "smartTag", "ins", "moveTo", "sdt", "sdtContent", "customXml", "dir", "bdo"}
_PROPERTIES = {"pPr", "rPr", "sdtPr", "sdtEndPr", "smartTagPr", "customXmlPr"}
_WORDS = {"drawing", "pict", "object", "sym", "fldSimple", "oMath", "ruby", "pgNum"}
_BREAKS = {"tab", "ptab", "br", "cr", "oMathPara", "fldChar", "instrText"}
_TRACES = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # of the old text's spelling and line breaks
_NOT_A_LOOK = re.compile(r"<\w+:(?:lang|noProof)\b[^<>]*/>|</?\w+:rPr/?>|<\w+:rFonts \w+:hint=\"\w+\"/>")


class _Item(NamedTuple):
    node: Node
    style: str | None = None  # the properties of its run, if it is in one

    @property
    def text(self) -> str:
        return self.node.text if self.node.name == "t" else "-" if self.node.name == "noBreakHyphen" else ""

    @property
    def look(self) -> str | None:
        return _NOT_A_LOOK.sub("", self.style or "") if self.text else None

    @property
    def field_part(self) -> str:
        """begin, separate or end"""
        return next((value for name, value in self.node.attributes.items() if name.endswith("fldCharType")), "")


def rewrite_element(node: Node, translate: Translate) -> str:
    if node.name == "p" and node.closing:
        return _Paragraph(xml_tree.prefix(node), translate).rewrite(node)
    if node.name == "docPr" and (description := node.attributes.get("descr")):
        node.opening = with_attributes(node.opening, {"descr": translate_plain(description, translate)})
    return node.around(lambda child: rewrite_element(child, translate))


class _Paragraph:
    def __init__(self, prefix: str, translate: Translate) -> None:
        self.w, self.translate, self.prose = prefix, translate, Prose()
        self.styles: dict[int, str] = {}  # of the text within each pair, by its first mark's number
        self.kept: dict[int, str] = {}  # the markup of what is not text, by its node's id

    def rewrite(self, paragraph: Node) -> str:
        styles = [self._add_all(list(_items(paragraph)))]
        translation = self.prose.translation(self.translate)
        if translation is None:
            return self._unchanged(paragraph)
        parts = [_opening(paragraph)]
        for i, piece in enumerate(MARK.split(translation)):
            if i % 2 == 0 and piece:
                parts.append(self._run(styles[-1], f'<{self.w}t xml:space="preserve">{escape(piece)}</{self.w}t>'))
            elif piece:
                parts.append(self.prose.markup[number_of(piece)])
                if kind_of(piece) == OPEN:
                    styles.append(self.styles[number_of(piece)])
                elif kind_of(piece) == CLOSE:
                    styles.pop()
        return "".join(parts) + paragraph.closing

    def _unchanged(self, node: Node) -> str:
        """Its own text stays, though a text box within it may have been translated."""
        return self.kept.get(id(node)) or node.around(self._unchanged)

    def _run(self, style: str, content: str) -> str:
        return f"<{self.w}r>{style}{content}</{self.w}r>"

    def _markup(self, items: list[_Item]) -> str:
        for node, _ in items:
            self.kept[id(node)] = rewrite_element(node, self.translate)
        return "".join(self.kept[id(n)] if style is None else self._run(style, self.kept[id(n)]) for n, style in items)

    def _add_all(self, items: list[_Item]) -> str:
        """Add what one element holds, and return its commonest style."""
        groups = list(_with_fields_whole(items))
        letters: Counter[str | None] = Counter()
        styles: dict[str | None, str | None] = {}
        for first, *_ in groups:
            letters[first.look] += len(first.text)
            styles.setdefault(first.look, first.style if first.text else "")
        usual = max(letters, key=letters.__getitem__, default=None)
        for look, alike in groupby(groups, lambda group: group[0].look):
            if look is None:
                for group in alike:
                    self._add_other(group)
            else:
                self._add_text("".join(group[0].text for group in alike), None if look == usual else styles[look])
        return styles.get(usual) or ""

    def _add_text(self, text: str, style: str | None) -> None:
        if style is None or text.isspace():
            self.prose.add(text)
            return
        self.styles[number_of(self.prose.open("style", ""))] = style
        self.prose.add(text)
        self.prose.close("style", "")

    def _add_pair(self, opening: str, inner: list[_Item], closing: str) -> None:
        number = len(self.prose.markup)
        self.prose.open(number, opening)
        self.styles[number] = self._add_all(inner)
        self.prose.close(number, closing)

    def _add_other(self, group: list[_Item]) -> None:
        node = group[0].node
        if len(group) > 1:
            middle = next((i + 1 for i, item in enumerate(group) if item.field_part == "separate"), 0)
            is_flat = sum(item.field_part == "begin" for item in group) <= 2  # a contents line holds its page number
            if is_flat and "HYPERLINK" in "".join(item.node.text for item in group[:middle]):
                self._add_pair(self._markup(group[:middle]), group[middle:-1], self._markup(group[-1:]))
            else:
                self.prose.mark(WORD, self._markup(group))
        elif node.name in _HOLDERS and node.closing:
            self._add_pair(_opening(node), list(_items(node)), node.closing)
        else:
            self.prose.mark(
                WORD if node.name in _WORDS else BREAK if node.name in _BREAKS else ANCHOR, self._markup(group)
            )


def _opening(node: Node) -> str:
    """The start tag, with the properties that must follow it."""
    return node.opening + "".join(child.raw for child in node.elements(*_PROPERTIES))


def _items(holder: Node) -> Iterator[_Item]:
    for child in holder.elements():
        if child.name == "r":
            style = "".join(properties.raw for properties in child.elements("rPr"))
            inner = (node for node in child.elements() if node.name not in ("rPr", *_TRACES))
            yield from (_Item(node, style) for node in inner if node.name != "t" or node.text)
        elif child.name not in _PROPERTIES | _TRACES:
            yield _Item(child)


def _with_fields_whole(items: list[_Item]) -> Iterator[list[_Item]]:
    """Each item alone, but those of a field together, such as a page number or a citation."""
    ends, unclosed = {}, []
    for place, item in enumerate(items):
        if item.field_part == "begin":
            unclosed.append(place)
        elif item.field_part == "end" and unclosed:
            ends[unclosed.pop()] = place
    place = 0
    while place < len(items):
        yield items[place : ends.get(place, place) + 1]
        place = ends.get(place, place) + 1
