"""Expat, for every XML format. No entity is ever expanded, and no other file is opened."""

from xml.parsers import expat

from polygon_hf.errors import PolygonError


class XmlParser:
    """A subclass takes the events."""

    def __init__(self, name: str, encoding: str | None = None) -> None:
        self.name = name
        self.parser = expat.ParserCreate(encoding)
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text
        self.parser.EntityDeclHandler = self._refuse_entity
        self.parser.SkippedEntityHandler = self._refuse_entity

    def parse(self, chunk: bytes, last: bool) -> None:
        try:
            self.parser.Parse(chunk, last)
        except expat.ExpatError as error:
            raise self.error(f"broken XML ({expat.ErrorString(error.code)})") from None
        except PolygonError:
            raise
        except (LookupError, ValueError):  # Expat lacks encodings such as Shift JIS
            raise self.error("its encoding cannot be read. Save it as UTF-8") from None

    def error(self, problem: str) -> PolygonError:
        return PolygonError(f"{self.name}, line {self.parser.CurrentLineNumber}: {problem}.")

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise self.error(f"the XML entity {entity[:30]} is not expanded. Put its text in its place")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def _text(self, text: str) -> None:
        raise NotImplementedError

    def _end(self, tag: str) -> None:
        raise NotImplementedError
