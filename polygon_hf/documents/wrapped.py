"""Plain text whose paragraphs are wrapped by hand, as in an e-mail or a README."""

import re
import textwrap
from collections.abc import Iterator

from polygon_hf.documents.job import Job
from polygon_hf.documents.prose import Translate, has_letters, translate_plain

NARROWEST = 40  # characters. A paragraph is wrapped to its own longest line, or to this.
_MARGIN = re.compile(r"(?P<indent>[ \t>]*)(?P<bullet>(?:[-*+•#]+|\d{1,3}[.)]|[a-z]\))[ \t]+)?")


def rewrite(text: str, job: Job, translate: Translate) -> str:
    return "\n".join(line for lines in _paragraphs(text.split("\n")) for line in _rewrapped(lines, job, translate))


def _margin(line: str) -> re.Match[str]:
    margin = _MARGIN.match(line)
    assert margin
    return margin


def _paragraphs(lines: list[str]) -> Iterator[list[str]]:
    paragraph: list[str] = []
    for line in lines:
        if paragraph and not _goes_on(paragraph, line):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    yield paragraph


def _goes_on(paragraph: list[str], line: str) -> bool:
    """A blank line, a rule, a heading, a list mark or another margin ends a paragraph."""
    above, margin = _margin(paragraph[-1]), _margin(line)
    if margin["bullet"] or "#" in above[0] or not all(re.search(r"[^\W_]", text) for text in (line, paragraph[-1])):
        return False
    return margin[0] == above[0] or (len(paragraph) == 1 and margin[0].count(">") == above[0].count(">"))


def _rewrapped(lines: list[str], job: Job, translate: Translate) -> list[str]:
    parts = [line[_margin(line).end() :].rstrip() for line in lines]
    prose = "".join(part if re.search(r"\w-$", part[-2:]) else part + job.space for part in parts).rstrip()
    translation = translate_plain(prose, translate) if has_letters(prose) else prose
    if translation == prose:
        return lines
    first, later = _margin(lines[0])[0], _margin(lines[-1])[0]
    if len(lines) == 1:
        return [first + translation]
    width = max(NARROWEST, len(first) + 1, *map(len, lines))
    wrapper = textwrap.TextWrapper(width, first, later, expand_tabs=False, replace_whitespace=False)
    wrapper.break_on_hyphens, wrapper.break_long_words = False, " " not in translation and not translation.isascii()
    return wrapper.wrap(translation)
