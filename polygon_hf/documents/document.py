"""A document that gives out its prose, and takes the translations back."""

import codecs
from collections.abc import Sequence
from importlib import import_module
from pathlib import PurePath

import webencodings

from polygon_hf.documents import MAX_DOCUMENT, formats
from polygon_hf.documents.job import Job, decode
from polygon_hf.documents.prose import Translate
from polygon_hf.errors import PolygonError, suggest

# Each format's module, which is imported only for a file of its kind.
MODULES = {
    "text": "plain",
    "wrapped": "wrapped",
    "html": "html_page",
    "markdown": "markdown",
    "srt": "subrip",
    "vtt": "vtt",
    "po": "po",
    "xliff": "xliff",
    "docx": "docx",
    "csv": "spreadsheet",
    "tsv": "spreadsheet",
}
SUFFIXES = {
    **{f".{name}": name for name in ("html", "markdown", "srt", "vtt", "po", "xliff", "docx", "csv", "tsv")},
    ".htm": "html",
    ".xhtml": "html",
    ".md": "markdown",
    ".pot": "po",
    ".xlf": "xliff",
    ".txt": "text",
}
REFUSED = {
    "Save it as DOCX.": ".doc .docm .dotx .odt .pages .pdf .rtf",
    "Save it as CSV.": ".numbers .ods .parquet .xls .xlsx",
    "Convert it to SRT or VTT.": ".ass .dfxp .sbv .ssa .sub .ttml",
    "Convert it to Markdown or HTML.": ".adoc .epub .ipynb .mdx .org .rst .tex",
    "Extract its text as XLIFF or PO.": ".arb .idml .ini .json .jsonl .mo .mqxliff .odp .ppt .pptx .properties .resx "
    ".sdlxliff .strings .svg .tmx .toml .ts .xml .yaml .yml",
    "Unpack it.": ".7z .rar .tar .tgz .zip",
}
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def choose_format(name: str, given: str | None, language: str) -> str:
    """The `given` format, or else the one that the file's extension names. In train.ts, that may be its language."""
    if given is not None:
        found = given.lower() if given.lower() in MODULES else SUFFIXES.get(f".{given.lower()}")
        if found is None:
            raise PolygonError(f"Cannot keep the format {given}.{suggest(given, MODULES)} Use {', '.join(MODULES)}.")
        return found
    suffix = formats.suffix(PurePath(name))
    if suffix == f".{language}":
        return "text"
    for advice, suffixes in REFUSED.items():
        if suffix in suffixes.split():
            raise PolygonError(
                f"{name}: the format {suffix[1:].upper()} cannot be kept. {advice} For bare lines, use --format text."
            )
    return SUFFIXES.get(suffix, "text")


class Document:
    """The file is rewritten twice. The first time collects `texts`, and so finds any fault before the long work.

    It comes out as UTF-8, with its own line endings, and with a byte-order mark if it had one.
    """

    def __init__(self, data: bytes, job: Job, encoding: webencodings.Encoding = webencodings.UTF8) -> None:
        if len(data) > MAX_DOCUMENT:
            raise PolygonError(f"{job.name} is larger than the limit of {MAX_DOCUMENT:,} bytes. Split it.")
        self._job, self._module = job, import_module(f"{__package__}.{MODULES[job.format]}")
        self._mark = codecs.BOM_UTF8 if data.startswith(_BYTE_ORDER_MARKS) else b""
        self._content: bytes | str = data
        if job.format != "docx":
            self._content, self._newline = _lines(decode(data, job.name, encoding), job)
        found: dict[str, str] = {}
        self._rewrite(lambda text: found.setdefault(text, text))
        self.texts = list(found)  # each distinct paragraph, with its marks

    def write(self, translations: Sequence[str]) -> bytes:
        return self._rewrite(dict(zip(self.texts, translations, strict=True)).__getitem__)

    def _rewrite(self, translate: Translate) -> bytes:
        written = self._module.rewrite(self._content, self._job, translate)
        return written if isinstance(written, bytes) else self._mark + written.replace("\n", self._newline).encode()


def _lines(text: str, job: Job) -> tuple[str, str]:
    """The text with line feeds, and the ending that it had. Mixed endings stay as they are."""
    if "\0" in text:
        raise job.error(text.count("\n", 0, text.index("\0")) + 1, "binary data, not text")
    feeds = text.count("\n")
    newline = "\r\n" if 0 < feeds == text.count("\r\n") else "\r" if not feeds and "\r" in text else "\n"
    return text.replace(newline, "\n"), newline
