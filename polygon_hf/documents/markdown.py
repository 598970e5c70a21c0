"""Markdown. Each paragraph is replaced where it stands, so the rest of the file keeps every byte."""

import re
from collections.abc import Iterator
from contextlib import suppress

from polygon_hf.documents import front_matter, html_page, markdown_tree
from polygon_hf.documents.job import Job
from polygon_hf.documents.markdown_inline import INLINE, Paragraph
from polygon_hf.documents.markdown_tree import Part
from polygon_hf.documents.prose import Translate
from polygon_hf.errors import PolygonError

Edit = tuple[int, int, str]
# Lines that CommonMark takes for text, and site generators for markup.
_DIRECTIVE = re.compile(rb":::|!!! |\?\?\?\+? |=== \"|--8<--|\[!\w+\]|\{%[^\n]*%\}\s*$|\{:", re.MULTILINE)


def rewrite(text: str, job: Job, translate: Translate) -> str:
    head = found[0] if (found := front_matter.FRONT_MATTER.match(text)) else ""
    data = text[len(head) :].encode()
    parts, done = [front_matter.rewrite(head, translate)], 0
    for start, end, written in _edits(markdown_tree.parse(data, job, head.count("\n") + 1), data, job, translate):
        parts += data[done:start].decode(), written
        done = end
    return "".join(parts) + data[done:].decode()


def _edits(block: Part, data: bytes, job: Job, translate: Translate) -> Iterator[Edit]:
    if block.kind == "HtmlBlock":
        yield from _html_edit(block.children, data, job, translate)
    elif block.kind != "CodeBlock":
        for run in _runs(list(_wanted(block.children, data, job)), data):
            if run[0].kind not in INLINE:
                yield from _edits(run[0], data, job, translate)
            elif not _DIRECTIVE.match(data, run[0].start):
                paragraph = Paragraph(data, job, translate, in_table=block.kind == "TableCell")
                yield run[0].start, run[-1].end, paragraph.rewrite(run)


def _wanted(parts: list[Part], data: bytes, job: Job) -> Iterator[Part]:
    """Without the blocks between <div translate="no"> and its end tag."""
    name, depth = b"", 0
    for part in parts:
        raw = data[part.start : part.end] if part.kind == "HtmlBlock" else b""
        if not depth:
            yield part
            name = html_page.unwanted_name(raw.decode(), job).encode() if raw else b""
        if name:
            slashes = re.findall(rb"(?i)<(/?)%s\b" % re.escape(name), raw)
            depth = max(depth + slashes.count(b"") - slashes.count(b"/"), 0)


def _runs(parts: list[Part], data: bytes) -> Iterator[list[Part]]:
    """Each block alone, and the inline parts of one paragraph together."""
    run: list[Part] = []
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        beside = (run[0], following) if part.kind == "SoftBreak" and run and following else ()
        ends_directive = any(_DIRECTIVE.match(data, other.start) for other in beside)
        if part.kind in INLINE and not ends_directive:
            run.append(part)
            continue
        if run:
            yield run
        if not ends_directive:
            yield [part]
        run = []
    if run:
        yield run


def _html_edit(parts: list[Part], data: bytes, job: Job, translate: Translate) -> Iterator[Edit]:
    """The lines of a block of HTML, without the margin that a list or a quotation gives them."""
    lines = [part for part in parts if part.kind == "Html"]
    pairs = zip(lines, lines[1:], strict=False)
    margin = next((data[above.end : line.start] for above, line in pairs if data[above.end - 1] == ord("\n")), b"")
    text = "".join(line.detail for line in lines)
    with suppress(PolygonError):  # a blank line may cut a tag in two, and such a block stays as it is
        written = html_page.rewrite(text, job, translate)
        if written != text:
            yield lines[0].start, lines[-1].end, re.sub(r"\n(?=.)", "\n" + margin.decode(), written, flags=re.DOTALL)
