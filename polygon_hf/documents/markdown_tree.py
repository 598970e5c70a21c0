"""Markdown as a tree of places in the file, from pulldown-cmark's events: CommonMark with GitHub's extensions."""

import re
from dataclasses import dataclass, field
from typing import Any

import pyromark

from polygon_hf.documents import MAX_DEPTH
from polygon_hf.documents.job import Job
from polygon_hf.errors import PolygonError

MAX_MARKS = 500_000  # each takes up to two kilobytes of memory
_MARKS = [b"\n", b"*", b"_", b"~", b"[", b"<", b">", b"|", b"`", b"$", b"\\", b"&", b"- ", b"+ "]
_PLAINLY_DEEP = re.compile(rb"^(?:[ \t]*+(?:>|[-*+] |\d{1,9}[.)] )){%d}" % (2 * MAX_DEPTH), re.MULTILINE)
_EXTENSIONS = ("TABLES", "FOOTNOTES", "STRIKETHROUGH", "TASKLISTS", "HEADING_ATTRIBUTES", "MATH", "GFM")
OPTIONS = pyromark.Options(sum(pyromark.Options[f"ENABLE_{name}"] for name in _EXTENSIONS))


@dataclass(slots=True)
class Part:
    kind: str
    detail: Any
    start: int  # bytes
    end: int
    children: list["Part"] = field(default_factory=list)


def parse(data: bytes, job: Job, first_line: int) -> Part:
    def too_deep(place: int) -> PolygonError:
        line = first_line + data.count(b"\n", 0, place)
        return job.error(line, f"lists, quotations or marks nest deeper than the limit of {MAX_DEPTH}")

    # The parser gives all its events at once, so what can be seen without it is refused first.
    if deep := _PLAINLY_DEEP.search(data):
        raise too_deep(deep.start())
    job.check_markup(sum(map(data.count, _MARKS)), MAX_MARKS)
    unclosed = [Part("Document", None, 0, len(data))]
    for event, place in pyromark.events_with_range(data.decode(), options=OPTIONS):
        kind, detail = _named(event)
        if kind == "End":
            unclosed.pop()
            continue
        part = Part(*(_named(detail) if kind == "Start" else (kind, detail)), place["start"], place["end"])
        siblings = unclosed[-1].children
        if kind == "Text" and siblings and siblings[-1].kind == "Text":
            siblings[-1].detail.append(detail)
            siblings[-1].end = part.end
            continue
        if kind == "Text":
            part.detail = [detail]
            if data[part.start - 1 : part.start] == b"\\" and not (siblings and siblings[-1].end == part.start):
                part.start -= 1  # the parser leaves out the backslash of an escape
        siblings.append(part)
        if kind == "Start":
            unclosed.append(part)
            if len(unclosed) > MAX_DEPTH:
                raise too_deep(part.start)
    return unclosed[0]


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
