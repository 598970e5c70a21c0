"""HTML: a whole page or a fragment."""

import re
from contextlib import suppress
from itertools import groupby, islice

from polygon_hf.documents import html_names as names
from polygon_hf.documents import html_tree
from polygon_hf.documents.job import Job
from polygon_hf.documents.nodes import Node, Text, escape, with_attributes
from polygon_hf.documents.prose import ANCHOR, BREAK, WORD, Prose, Translate, has_letters, translate_plain
from polygon_hf.errors import PolygonError

SPACE = " \t\r\n\f"
_SPACES = re.compile(f"[{SPACE}]+")
_CHARSET = re.compile(r"(?i)(charset\s*=\s*)(?!utf-8)[\w-]+")


def rewrite(text: str, job: Job, translate: Translate) -> str:
    return _Page(job, translate).element(html_tree.parse(text, job), True)


def unwanted_name(fragment: str, job: Job) -> str:
    """The name of a fragment's first element, if that holds something, but nothing to translate."""
    with suppress(PolygonError):
        for node in islice(html_tree.parse(fragment, job).elements(), 1):
            is_empty = node.name in names.VOID or node.opening.endswith("/>")
            return "" if is_empty or _holds_prose(node, _is_wanted(node, True)) else node.name
    return ""


def _is_wanted(node: Node, inherited: bool) -> bool:
    """Whether the element is to be translated, given whether the one round it is."""
    asked = node.attributes.get("translate", "inherit").lower()
    if asked == "no" or "notranslate" in node.attributes.get("class", "").split():
        return False
    return asked in ("yes", "") or inherited


def _holds_prose(node: Node, wanted: bool) -> bool:
    asked = node.attributes.get("translate", "").lower() == "yes"
    return wanted and (asked or node.name not in names.CODE)


class _Page:
    def __init__(self, job: Job, translate: Translate) -> None:
        self.job, self.translate = job, translate

    def element(self, node: Node, inherited: bool) -> str:
        wanted = _is_wanted(node, inherited)
        translating, parts = _holds_prose(node, wanted), [self._opening(node, wanted)]
        for apart, group in groupby(node.children, lambda child: not translating or _is_block(child)):
            children = list(group)
            if apart or _is_menu(children):
                for child in children:
                    parts.append(child.raw if isinstance(child, Text) else self.element(child, translating))
            else:
                parts.append(self._paragraph(children))
        return "".join(parts) + node.closing

    def _paragraph(self, children: list[Node | Text]) -> str:
        prose = Prose()
        for child in children:
            self._add(prose, child)
        raw, text = prose.raw, _SPACES.sub(" ", prose.text).strip(" ")
        if not has_letters(text) or (translation := self.translate(text)) == text:
            return raw
        before, after = raw[: len(raw) - len(raw.lstrip(SPACE))], raw[len(raw.rstrip(SPACE)) :]
        return before + prose.render(translation, lambda text: escape(text).replace("\xa0", "&nbsp;")) + after

    def _add(self, prose: Prose, child: Node | Text) -> None:
        if isinstance(child, Text):
            prose.add(child.text, child.raw)
        elif _is_block(child):
            prose.mark(BREAK, self.element(child, True))
        elif child.name in names.OBJECTS or not _holds_prose(child, _is_wanted(child, True)):
            prose.mark(WORD if child.children or child.name in names.OBJECTS else ANCHOR, self.element(child, True))
        elif not child.children:
            prose.mark(WORD if child.opening.startswith("<?") else ANCHOR, self.element(child, True))
        else:
            prose.open(id(child), self._opening(child, True))
            for inner in child.children:
                self._add(prose, inner)
            if child.closing:
                prose.close(id(child), child.closing)

    def _opening(self, node: Node, wanted: bool) -> str:
        """The start tag, with its prose translated and its language and encoding brought up to date."""
        given = node.attributes
        if not given:
            return node.opening
        prose = set(given) & names.PROSE_ATTRIBUTES
        if node.name == "input" and given.get("type", "").lower() in names.BUTTONS:
            prose.add("value")
        if node.name == "meta" and given.get("name", given.get("property", "")).lower() in names.PROSE_METADATA:
            prose.add("content")
        texts = {name: _SPACES.sub(" ", value) for name, value in given.items() if name in prose and wanted}
        translations = {name: translate_plain(text, self.translate) for name, text in texts.items()}
        values = {name: text for name, text in translations.items() if text != texts[name]}
        for name in ("lang", "xml:lang"):
            if wanted and name in given and (node.name == "html" or self.job.is_source(given[name])):
                values[name] = self.job.target
        if node.name == "meta" and given.get("charset", "utf-8").lower() != "utf-8":
            values["charset"] = "utf-8"
        if node.name == "meta" and "http-equiv" in given and _CHARSET.search(given.get("content", "")):
            values["content"] = _CHARSET.sub(r"\1utf-8", given["content"])
        return with_attributes(node.opening, values)


def _is_block(child: Node | Text) -> bool:
    if isinstance(child, Text):
        return False
    return child.name == html_tree.STRAY or (child.name in names.BLOCKS and child.name not in ("rt", "rp"))


def _is_menu(children: list[Node | Text]) -> bool:
    """Links with no words between them are so many texts, not one sentence."""
    links = sum(isinstance(child, Node) and child.name in ("a", "label") for child in children)
    return links > 1 and not any(isinstance(child, Text) and has_letters(child.text) for child in children)
