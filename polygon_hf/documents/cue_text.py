"""Rewrites the text of subtitle cues. A speaker's lines are one text, which is broken into as many lines again."""

import html
import re
from collections.abc import Iterable
from itertools import groupby

from polygon_hf.documents import cues
from polygon_hf.documents.job import Job
from polygon_hf.documents.nodes import escape
from polygon_hf.documents.prose import ANCHOR, BREAK, MARKS, Prose, Translate
from polygon_hf.errors import PolygonError

MAX_LINES = 100
_MARKUP = re.compile(rf"({cues.RUBY.pattern}(?:</rt>)?|{cues.STYLE.pattern}|\\N)")
_TAG = re.compile(r"[<{](/?)(b|c|i|u|s|v|font|lang|ruby)\b", re.IGNORECASE)
_VISIBLE = re.compile(rf"[^\s{MARKS}]")


def rewrite(lines: list[str], spoken: Iterable[bool], job: Job, translate: Translate, escaped: bool) -> str:
    """`spoken` tells which lines are a cue's text. If `escaped`, the format writes < and & as HTML does."""
    written = []
    for is_spoken, group in groupby(zip(lines, spoken, strict=True), lambda entry: entry[1]):
        block = [line for line, _ in group]
        written.append(_cue(block, job, translate, escaped) if is_spoken else "\n".join(block))
    return "\n".join(written)


def _cue(lines: list[str], job: Job, translate: Translate, escaped: bool) -> str:
    if len(lines) > MAX_LINES:
        raise PolygonError(f"{job.name}: the cue that starts {lines[0][:30]!r} has more than {MAX_LINES} lines.")
    prose = Prose()
    heights = {"": 1}  # how many lines follow the start, and each break, up to the next
    turn = ""
    for number, line in enumerate(lines):
        if number and (line.startswith("<v") or cues.SPEAKER.match(cues.STYLE.sub("", line).lstrip())):
            heights[turn := prose.mark(BREAK, "\n")] = 1
        elif number:
            prose.add(job.space)
            heights[turn] += 1
        for i, part in enumerate(_MARKUP.split(line.strip())):
            if i % 2:
                _add_markup(prose, part)
            else:
                prose.add(html.unescape(part) if escaped else part)
    translation = prose.translation(translate)
    if translation is None:
        return "\n".join(lines)
    starts = [0, *(translation.index(mark) for mark in heights if mark)]
    turns = [translation[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    return prose.render("".join(map(_broken, turns, heights.values())), escape if escaped else str)


def _add_markup(prose: Prose, markup: str) -> None:
    tag = _TAG.match(markup)
    if tag is None:
        prose.mark(BREAK if markup == "\\N" else ANCHOR, markup)
    elif tag[1]:
        prose.close(tag[2].lower(), markup, ANCHOR)
    else:
        prose.open(tag[2].lower(), markup, ANCHOR)


def _broken(text: str, height: int) -> str:
    """In up to `height` lines of about one length. None is empty, and none starts with a speaker's dash."""
    lines = []
    while height > 1:
        shown = [letter.start() for letter in _VISIBLE.finditer(text)]
        gaps = [gap.span() for gap in re.finditer(r"(?<![-–—]) +(?![-–—?!:;»])|(?<=[、。，！？])", text)]
        gaps = [gap for gap in gaps if shown and shown[0] < gap[0] and gap[1] <= shown[-1]]
        if not gaps:
            break
        start, end = min(gaps, key=lambda gap: abs(gap[0] - len(text) / height))
        lines.append(text[:start])
        text, height = text[end:], height - 1
    return "\n".join([*lines, text])
