"""Tells a file's format from its name, or else from how it starts."""

import re
from pathlib import PurePath

from polygon_hf.errors import PolygonError

NAMES = ("text", "moses", "leipzig", "wikiextractor", "srt", "vtt", "tmx", "jsonl", "csv", "tsv", "parquet")
COMPRESSED = {".gz", ".xz", ".bz2", ".zst"}
BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **{f".{name}": name for name in ("srt", "vtt", "tmx", "csv", "tsv", "parquet")},
}
_PROLOGUE = r"(<[?!][^<>]*>\s*)*"  # of XML: its declaration, document type and comments
_HEADER = r'(?i)(?=.*{0})("?[\w-]*"? ?{0} ?)*"?(text|sentence)"?( ?{0} ?"?[\w-]*"?)* ?\n'
BY_START = {
    "wikiextractor": re.compile(r"<doc id="),
    # Also an array, or objects under a comment or a code fence, so that the reader can say what is wrong.
    "jsonl": re.compile(r'((//|#|```).*\n)*\[?\s*\{\s*"[^"\n]*"\s*:'),
    "vtt": re.compile(r"WEBVTT\b"),
    "srt": re.compile(r"\d+\s+\d+:\d+:\d+[,.]\d+ *-->"),
    "tmx": re.compile(rf"{_PROLOGUE}<(!DOCTYPE )?tmx\b"),
    "tsv": re.compile(_HEADER.format("\t")),
    "csv": re.compile(_HEADER.format("[,;]")),
}
_MARKUP = re.compile(r"<\?xml\b|<!doctype\b|<html\b|<mediawiki\b", re.IGNORECASE)
_ARCHIVES = {".zip", ".tar", ".tgz", ".7z", ".rar"}
_LEIPZIG_ROW = re.compile(r"\d+\t[^\t]*")
_NUMBERED_ROW = re.compile(r'^"?\d[\d.E+]*"? ?(\t|[,;](?!\d))|\t"?\d+"?$')
START = 1000  # characters, and lines, that are looked at


def suffix(path: PurePath) -> str:
    """The suffix under any compression: `.csv` for `a.CSV.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def recognise(path: PurePath, head: str) -> str:
    """One of NAMES, for the file that starts with `head`."""
    if suffix(path) in _ARCHIVES:
        raise PolygonError(f"{path} is an archive. Unpack it, and give the file or the folder that comes out.")
    if suffix(path) in BY_SUFFIX:
        return BY_SUFFIX[suffix(path)]
    lines = [line.strip() for line in re.split(r"[\r\n]+", head, maxsplit=START)[:START] if line.strip()]
    start = "\n".join(lines)[:START]
    for name, pattern in BY_START.items():
        if pattern.match(start):
            return name
    if _MARKUP.match(start):
        raise PolygonError(
            f"{path} is XML or HTML, and its markup would be learnt as words. Extract its text (WikiExtractor does "
            "so for a Wikipedia dump), or add ?format=text to the path."
        )
    if 2 * sum(bool(_NUMBERED_ROW.search(line)) for line in lines) > max(len(lines), 2):
        return "leipzig" if all(map(_LEIPZIG_ROW.fullmatch, lines[:-1])) else "csv"  # the last may be cut short
    return "moses"  # the first escape may come at any line, and a line without one is read as it stands
