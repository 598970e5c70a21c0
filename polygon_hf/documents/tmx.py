"""Translation memories (.tmx). No entity is ever expanded, and no other file is opened."""

import re
from collections.abc import Iterable, Iterator
from xml.parsers import expat

from polygon_hf.documents import MAX_RECORD
from polygon_hf.errors import PolygonError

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


class _Units:
    """Builds units from the events of an Expat parser."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.finished: list[dict[str, str]] = []
        self.unit: dict[str, str] = {}
        self.language = ""
        self.segment: list[str] | None = None
        self.open_codes = 0
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text
        self.parser.EntityDeclHandler = self._refuse_entity
        self.parser.SkippedEntityHandler = self._refuse_entity

    def feed(self, chunk: bytes) -> list[dict[str, str]]:
        """The units that end in this chunk."""
        self.finished = []
        try:
            self.parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            raise self.error(f"broken XML ({expat.ErrorString(error.code)})") from None
        except PolygonError:
            raise
        except (LookupError, ValueError):  # Expat lacks encodings such as Shift JIS
            raise self.error("its encoding cannot be read. Save it as UTF-8") from None
        return self.finished

    def error(self, problem: str) -> PolygonError:
        return PolygonError(f"{self.name}, line {self.parser.CurrentLineNumber}: {problem}.")

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise self.error(f"the XML entity {entity[:30]} is not expanded. Put its text in its place")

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
