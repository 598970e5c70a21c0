"""WebVTT subtitles (.vtt)."""

from collections.abc import Iterable, Iterator

from polygon_hf.documents import cue_text, cues
from polygon_hf.documents.job import Job
from polygon_hf.documents.prose import Translate
from polygon_hf.errors import PolygonError


def read(lines: Iterable[str], name: str) -> Iterator[list[str]]:
    """The lines of each cue."""
    from webvtt import WebVTT
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    for first, text in cues.batches(lines, name, lambda batch: 0 if batch[-1] else len(batch)):
        header = "" if text.startswith("WEBVTT") else "WEBVTT\n\n"  # only the first batch has the file's own
        try:
            captions = WebVTT.from_string(header + _with_cues_apart(text), strict=True).captions
        except (MalformedCaptionError, MalformedFileError) as error:
            raise PolygonError(f"{name}, after line {first}: not a WebVTT cue ({str(error)[:120]}).") from None
        for caption in captions:
            yield cues.shown_lines(caption.raw_text)


def rewrite(text: str, job: Job, translate: Translate) -> str:
    lines = text.split("\n")
    if not text.startswith("WEBVTT"):
        raise job.error(1, "a WebVTT file starts with WEBVTT")
    list(read((line.rstrip("\r") for line in lines), job.name))  # refuses a broken cue
    return cue_text.rewrite(lines, _spoken_lines(lines), job, translate, escaped=True)


def _spoken_lines(lines: list[str]) -> Iterator[bool]:
    """Those from under a cue's times to the next blank line. Names, notes and styles are not spoken."""
    in_cue = under_times = False
    for line in lines:
        in_cue = in_cue and bool(line.strip() or (under_times and line.rstrip("\r")))
        under_times = "-->" in line
        yield in_cue and not under_times and bool(line.strip())
        in_cue = in_cue or under_times


def _with_cues_apart(text: str) -> str:
    """Only an empty line ends a cue, but editors leave spaces on it. One right under the times is the cue's own."""
    lines = text.split("\n")
    above = ["", *lines]
    return "\n".join(line if line.strip() or "-->" in above[i] else "" for i, line in enumerate(lines))
