"""Markdown as a tree of places in the file, from pulldown-cmark's events: CommonMark with GitHub's extensions."""

from dataclasses import dataclass, field
from typing import Any

import pyromark

from polygon_hf.documents import MAX_DEPTH, MAX_MARKUP
from polygon_hf.documents.job import Job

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
    job.check_markup(
        sum(map(data.count, b"\n*_[<>|`\\&")) + sum(map(data.count, (b"- ", b"+ ", b". "))), MAX_MARKUP // 2
    )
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
                line = first_line + data.count(b"\n", 0, part.start)
                raise job.error(line, f"lists, quotations or marks nest deeper than the limit of {MAX_DEPTH}")
    return unclosed[0]


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
