"""SubRip subtitles (.srt)."""

import re
from collections.abc import Iterable, Iterator

from polygon_hf.documents import cue_text, cues
from polygon_hf.documents.job import Job
from polygon_hf.documents.prose import Translate
from polygon_hf.errors import PolygonError

_TIMING = re.compile(r"^\d+:\d\S* *-+>", re.MULTILINE)


def read(lines: Iterable[str], name: str) -> Iterator[list[str]]:
    """The lines of each cue."""
    import srt

    def broken(first: int, text: str, place: int) -> PolygonError:
        line = first + text.count("\n", 0, place)
        return PolygonError(f"{name}, line {line}: not a SubRip cue, whose times read 00:00:01,000 --> 00:00:02,000.")

    for first, text in cues.batches(map(str.strip, lines), name, _before_the_last_cue):
        try:
            for cue in srt.parse(text):
                if timing := _TIMING.search(cue.content):  # the parser takes a cue that it cannot read for text
                    raise broken(first, text, text.find(cue.content) + timing.start())
                yield cues.shown_lines(cue.content)
        except srt.SRTParseError as error:
            raise broken(first, text, error.expected_start) from None
        except (ValueError, OverflowError):  # a number or a time that is out of range
            raise broken(first, text, 0) from None


def rewrite(text: str, job: Job, translate: Translate) -> str:
    lines = text.split("\n")
    list(read(lines, job.name))  # refuses a broken cue
    return cue_text.rewrite(lines, _spoken_lines(lines), job, translate, escaped=False)


def _spoken_lines(lines: list[str]) -> Iterator[bool]:
    """All but the times and the numbers above them, since a cue's text may go on after a blank line."""
    import srt

    timing = re.compile(srt.RGX_TIMESTAMP + " *-[ -] *>")
    timings = [bool(timing.match(line.strip())) for line in lines]
    for line, is_timing, above_timing in zip(lines, timings, [*timings[1:], False], strict=True):
        yield bool(line.strip()) and not is_timing and not (above_timing and line.strip().isdigit())


def _before_the_last_cue(lines: list[str]) -> int:
    if len(lines) < 2 or not _TIMING.match(lines[-1]):
        return 0
    return len(lines) - (2 if lines[-2].isdigit() else 1)
