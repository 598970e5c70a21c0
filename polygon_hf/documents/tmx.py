"""Translation memories (.tmx)."""

import re
from collections.abc import Iterable, Iterator

from polygon_hf.documents import MAX_RECORD
from polygon_hf.documents.xml_parser import XmlParser

INLINE_CODES = {"bpt", "ept", "it", "ph", "ut"}  # they hold the markup of the document that was translated
_GAP = "\0"  # where a placeholder stood. XML cannot hold this character.
_GAP_BETWEEN_WORDS = re.compile(rf"(?<=[\w.,;:!?]){_GAP}+(?=\w)")


def read(chunks: Iterable[bytes], name: str) -> Iterator[dict[str, str]]:
    """Each translation unit, as its segments by language tag. The file names its own encoding.

    The last chunk must be empty.
    """
    units = _Units(name)
    unfinished = 0  # bytes since a unit ended
    for chunk in chunks:
        finished = units.feed(chunk)
        unfinished = 0 if finished else unfinished + len(chunk)
        if unfinished > MAX_RECORD:
            raise units.error(f"no translation unit ends within the limit of {MAX_RECORD:,} bytes")
        yield from finished


class _Units(XmlParser):
    """Builds units from the events of an Expat parser."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.finished: list[dict[str, str]] = []
        self.unit: dict[str, str] = {}
        self.language = ""
        self.segment: list[str] | None = None
        self.open_codes = 0

    def feed(self, chunk: bytes) -> list[dict[str, str]]:
        """The units that end in this chunk."""
        self.finished = []
        self.parse(chunk, last=not chunk)
        return self.finished

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "tuv":
            self.language = attributes.get("xml:lang") or attributes.get("lang", "")  # the second is TMX 1.1's
        elif tag == "seg":
            self.segment = []
        elif tag in INLINE_CODES:
            if tag == "ph":
                self._text(_GAP)
            self.open_codes += 1

    def _text(self, text: str) -> None:
        if self.segment is not None and not self.open_codes:
            self.segment.append(text)

    def _end(self, tag: str) -> None:
        if tag in INLINE_CODES:
            self.open_codes -= 1
        elif tag == "seg" and self.segment is not None:
            text = _GAP_BETWEEN_WORDS.sub(" ", "".join(self.segment)).replace(_GAP, "")
            self.unit.setdefault(self.language.strip(), " ".join(text.split()))
            self.segment = None
        elif tag == "tu":
            self.finished.append(self.unit)
            self.unit = {}
