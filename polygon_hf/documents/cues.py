"""What subtitle formats share: the prose of a cue, and sentences that run over several."""

import html
import re
from collections.abc import Callable, Iterable, Iterator

from polygon_hf.documents import MAX_RECORD
from polygon_hf.errors import PolygonError

BATCH = 50_000  # characters given to a parser at once, since the parsers do not stream
LONGEST_JOIN = 200  # characters. Captions with no punctuation would otherwise join without end.

RUBY = re.compile(r"<rt\b[^<>]*>[^<]*")  # a reading aid above the text
STYLE = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}|\{/?[biu]\}")
SPEAKER = re.compile(r"^([-–—]\s*(?=[^\d\s])|[-–—]\s+|>>+\s*)")
_ENDED = re.compile(r"[.!?…][\"'»”’)\]]*$")


def batches(lines: Iterable[str], name: str, cut: Callable[[list[str]], int]) -> Iterator[tuple[int, str]]:
    """Whole cues as (number of the first line, text). `cut` says how many of the lines so far are whole cues."""
    first, size = 1, 0
    batch: list[str] = []
    for line in lines:
        batch.append(line)
        size += len(line) + 1
        if size > BATCH and (whole := cut(batch)):
            yield first, "\n".join(batch[:whole]) + "\n"
            first, size, batch = first + whole, 0, batch[whole:]
        elif size > MAX_RECORD:
            raise PolygonError(f"{name}, line {first}: no cue ends within the limit of {MAX_RECORD:,} characters.")
    yield first, "\n".join(batch) + "\n"


def shown_lines(content: str) -> list[str]:
    """A cue's lines as a viewer sees them."""
    plain = html.unescape(STYLE.sub("", RUBY.sub("", content)))
    return [line.strip() for line in re.split(r"\n|\\N", plain) if line.strip()]


def turns(lines: Iterable[str], space: str) -> list[str]:
    """A cue's lines joined by `space`, but for those that a dash gives to another speaker."""
    found: list[list[str]] = []
    for line in lines:
        if SPEAKER.match(line) or not found:
            found.append([])
        found[-1].append(SPEAKER.sub("", line))
    return [space.join(parts) for parts in found]


def sentences(cues: Iterable[list[str]], space: str) -> Iterator[str]:
    """The turns of all cues. One that stops short is joined to the next, if that starts in lower case."""
    pending, last_line = "", None
    for lines in filter(None, cues):
        new = lines[1:] if lines[0] == last_line else lines  # rolling captions show each line twice
        last_line = lines[-1]
        for i, turn in enumerate(turns(new, space)):
            same_speaker = i == 0 and not SPEAKER.match(new[0])
            if same_speaker and 0 < len(pending) < LONGEST_JOIN and turn[:1].islower() and not _ENDED.search(pending):
                pending += space + turn
                continue
            if pending:
                yield pending
            pending = turn
    if pending:
        yield pending
