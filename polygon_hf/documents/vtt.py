"""WebVTT subtitles (.vtt)."""

from collections.abc import Iterable, Iterator

from polygon_hf.documents import cues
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


def _with_cues_apart(text: str) -> str:
    """Only an empty line ends a cue, but editors leave spaces on it. One right under the times is the cue's own."""
    lines = text.split("\n")
    above = ["", *lines]
    return "\n".join(line if line.strip() or "-->" in above[i] else "" for i, line in enumerate(lines))
