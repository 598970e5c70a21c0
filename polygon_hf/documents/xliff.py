"""XLIFF 1.2 and 2. Segments that have no translation get one, in a state that asks for a review."""

import re

from polygon_hf.documents import xml_tree
from polygon_hf.documents.job import Job
from polygon_hf.documents.nodes import Node, Text, escape, with_attributes
from polygon_hf.documents.prose import ANCHOR, BREAK, WORD, Prose, Translate
from polygon_hf.errors import PolygonError

_UNTRANSLATED = ("new", "needs-translation", "initial")
_STARTS, _ENDS, _ANCHORS = ("bpt", "bx", "sc"), ("ept", "ex", "ec"), ("it", "sm", "em")
_DRAFT = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_WRAP = re.compile(r"(?<=\S)[ \t]*+\n\s*+(?=\S)")


def rewrite(text: str, job: Job, translate: Translate) -> str:
    file = xml_tree.parse(text, job)
    if not file.first("xliff"):
        raise job.error(1, "not XLIFF, whose root is <xliff>")
    return _File(job, translate).element(file, wanted=True, exact=False)


class _File:
    def __init__(self, job: Job, translate: Translate) -> None:
        self.job, self.translate = job, translate

    def element(self, node: Node, wanted: bool, exact: bool) -> str:
        """`wanted` and `exact` are what the elements round it say of translating and of spaces."""
        wanted = node.attributes.get("translate", "yes" if wanted else "no") != "no"
        exact = node.attributes.get("xml:space", "preserve" if exact else "default") == "preserve"
        if node.name in ("trans-unit", "segment"):
            return self._segment(node, exact) if wanted else node.raw
        for source, target in (("source-language", "target-language"), ("srcLang", "trgLang")):
            if source in node.attributes and node.name in ("xliff", "file"):
                self._name_target(node, target)
        return node.around(lambda child: self.element(child, wanted, exact))

    def _name_target(self, node: Node, attribute: str) -> None:
        named = node.attributes.get(attribute)
        if not named:
            node.opening = with_attributes(node.opening, {attribute: self.job.target})
        elif not self.job.is_target(named):
            raise PolygonError(f"{self.job.name} asks for {named} in its {attribute}, not for {self.job.target}.")

    def _segment(self, unit: Node, exact: bool) -> str:
        source, target = unit.first("seg-source") or unit.first("source"), unit.first("target")
        if source is None or not source.children or (target and not _awaits_translation(unit, source, target)):
            return unit.raw
        prose = Prose()
        _add_all(prose, source, exact or source.attributes.get("xml:space") == "preserve")
        name = xml_tree.prefix(source) + "target"
        opening = re.sub(r"\s*/>\Z", ">", target.opening) if target else f"<{name}>"
        if unit.name == "segment":
            unit.opening = with_attributes(unit.opening, {"state": "translated"})
        else:
            opening = with_attributes(opening, _DRAFT)
        written = f"{opening}{prose.rewrite(self.translate, escape)}</{name}>"
        if target:
            return unit.around(lambda child: written if child is target else child.raw)
        first = unit.children[0]
        indent = first.raw if isinstance(first, Text) and first.raw.isspace() else ""
        return unit.around(lambda child: child.raw + indent + written if child is source else child.raw)


def _awaits_translation(unit: Node, source: Node, target: Node) -> bool:
    """Tools fill a new target with nothing, with empty segments or with a copy of the source."""
    state = target.attributes.get("state") or unit.attributes.get("state") or "new"
    if not target.text.strip():
        return unit.attributes.get("approved") != "yes" and state not in ("final", "signed-off")
    return state in _UNTRANSLATED and target.text == source.text and unit.attributes.get("approved") != "yes"


def _add_all(prose: Prose, node: Node, exact: bool) -> None:
    for child in node.children:
        if isinstance(child, Text):
            prose.add(child.text if exact else _WRAP.sub(" ", child.text), child.raw)
            continue
        given = child.attributes
        code = given.get("rid") or given.get("startRef") or given.get("id")
        if child.name in _STARTS:
            prose.open(code, child.raw, ANCHOR)
        elif child.name in _ENDS:
            prose.close(code, child.raw, ANCHOR)
        elif child.name in _ANCHORS:
            prose.mark(ANCHOR, child.raw)
        elif given.get("ctype") in ("lb", "x-br") or given.get("subType") == "xlf:lb":
            prose.mark(BREAK, child.raw)
        elif (
            child.name not in ("g", "pc", "mrk") or given.get("translate") == "no" or given.get("mtype") == "protected"
        ):
            prose.mark(WORD, child.raw)
        elif given.get("mtype") == "seg":
            prose.mark(BREAK, child.opening)
            _add_all(prose, child, exact)
            prose.mark(BREAK, child.closing)
        else:
            prose.open(id(child), child.opening)
            _add_all(prose, child, exact)
            prose.close(id(child), child.closing)
