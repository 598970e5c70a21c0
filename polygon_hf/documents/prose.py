"""Prose with its inline marks, as one string.

Each mark is one character from Unicode's unassigned planes, so that marks move with the text when it is cut and
joined. The character tells the mark's kind and its number. A translator sees no markup: it must give back every mark
once, with pairs nested as they were.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable

from polygon_hf.documents import MAX_DEPTH
from polygon_hf.errors import PolygonError

MAX_MARKS = 0x20000  # in one paragraph
OPEN = 0x40000  # with the next CLOSE, it holds words: bold, a link
CLOSE = 0x60000
WORD = 0x80000  # stands for a word: code, an address, a field
ANCHOR = 0xA0000  # follows a word, and takes no room: a footnote's number, a bookmark
BREAK = 0xC0000  # parts two texts: a line break

Translate = Callable[[str], str]


def characters(*kinds: int) -> str:
    """The marks of these kinds, as the inside of a character class."""
    return "".join(f"{chr(kind)}-{chr(kind + MAX_MARKS - 1)}" for kind in kinds)


MARKS = characters(OPEN, CLOSE, WORD, ANCHOR, BREAK)
UNSEEN = characters(OPEN, CLOSE, ANCHOR)  # a sentence reads the same without these
MARK = re.compile(f"([{MARKS}])")
UNSEEN_MARK = re.compile(f"[{UNSEEN}]")
_LETTER = re.compile(r"[^\W\d_]")


def kind_of(character: str) -> int:
    return ord(character) - number_of(character)


def number_of(mark: str) -> int:
    return ord(mark) % MAX_MARKS


def bare(text: str) -> str:
    return UNSEEN_MARK.sub("", text)


def has_letters(text: str) -> bool:
    return _LETTER.search(text) is not None


class Prose:
    """Collects a paragraph. Where `raw` is given, it is how the file spells the text or the markup."""

    def __init__(self) -> None:
        self.markup: list[str] = []  # by each mark's number
        self._parts: list[str] = []
        self._raw: list[str] = []
        self._unclosed: list[tuple[Hashable, int]] = []  # a name, and a place among the parts
        self._unclosed_names: Counter[Hashable] = Counter()

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @property
    def raw(self) -> str:
        return "".join(self._raw)

    def new_mark(self, kind: int, markup: str) -> str:
        """A mark that has no place in the text yet."""
        if len(self.markup) == MAX_MARKS:
            raise PolygonError(f"A paragraph has more than the limit of {MAX_MARKS:,} tags and fields.")
        self.markup.append(markup)
        return chr(kind + len(self.markup) - 1)

    def add(self, text: str, raw: str | None = None) -> None:
        self._parts.append(MARK.sub(lambda lookalike: self.new_mark(WORD, lookalike[0]), text))
        self._raw.append(text if raw is None else raw)

    def mark(self, kind: int, markup: str, raw: str | None = None) -> str:
        self._parts.append(self.new_mark(kind, markup))
        self._raw.append(markup if raw is None else raw)
        return self._parts[-1]

    def open(self, name: Hashable, markup: str, alone: int = BREAK) -> str:
        """Start a pair. If nothing closes it in good order, it stays a mark of the kind `alone`."""
        self._unclosed.append((name, len(self._parts)))
        self._unclosed_names[name] += 1
        return self.mark(alone, markup)

    def close(self, name: Hashable, markup: str, alone: int = BREAK, raw: str | None = None) -> None:
        while self._unclosed_names[name]:
            innermost, place = self._unclosed.pop()
            self._unclosed_names[innermost] -= 1
            if innermost == name:
                if len(self._unclosed) < MAX_DEPTH:
                    self._parts[place], alone = chr(OPEN + number_of(self._parts[place])), CLOSE
                break
        self.mark(alone, markup, raw)

    def render(self, translation: str, escape: Callable[[str], str] = str) -> str:
        """The text escaped, and each mark as its markup."""
        parts = MARK.split(translation)
        return "".join(self.markup[number_of(part)] if i % 2 else escape(part) for i, part in enumerate(parts))

    def translation(self, translate: Translate) -> str | None:
        """None if there is nothing to change."""
        text = self.text
        translation = translate(text) if has_letters(text) else text
        return None if translation == text else translation

    def rewrite(self, translate: Translate, escape: Callable[[str], str] = str) -> str:
        """The translated markup. What does not change keeps the file's own spelling."""
        translation = self.translation(translate)
        return self.raw if translation is None else self.render(translation, escape)


def translate_plain(text: str, translate: Translate) -> str:
    """For a text that has no marks of its own, such as a cell or an attribute."""
    prose = Prose()
    prose.add(text)
    return prose.rewrite(translate)
