"""One paragraph of Markdown: its text, emphasis, links, images, code and tags."""

import re
from collections.abc import Iterator
from contextlib import suppress

from polygon_hf.documents import html_names, html_page
from polygon_hf.documents.job import Job
from polygon_hf.documents.markdown_spelling import spell
from polygon_hf.documents.markdown_tree import Part
from polygon_hf.documents.prose import ANCHOR, BREAK, WORD, Prose, Translate, translate_plain
from polygon_hf.errors import PolygonError

_EMPHASES = {"Emphasis", "Strong", "Strikethrough"}
_KEPT = {"Code": WORD, "InlineMath": WORD, "DisplayMath": BREAK, "FootnoteReference": ANCHOR, "HardBreak": BREAK}
INLINE = {"Text", "SoftBreak", "Link", "Image", "InlineHtml", *_EMPHASES, *_KEPT}
# Text to CommonMark, which an escape would damage: bare addresses, template fields, wiki links, citations, emoji.
_VERBATIM = re.compile(
    r"(\b(?:https?://|www\.)[^\s<]*[^\s<.,:;!?)\"']|\{[{%][^{}]{0,500}+\}\}?|!?\[\[[^\[\]]{1,200}+\]\]"
    r"|\[[@^][^\[\]]{1,200}+\]|\[[A-Z_]{2,20}+\]|(?<!\w):[a-z][a-z0-9_+-]{1,40}+:)"
)
_TITLE = re.compile(r'(?<=\s")([^"\\&]++)(?="\s*\)\Z)')
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")


class Paragraph:
    def __init__(self, data: bytes, job: Job, translate: Translate, in_table: bool) -> None:
        self.data, self.job, self.translate, self.in_table = data, job, translate, in_table
        self.prose = Prose()

    def rewrite(self, parts: list[Part]) -> str:
        self._add_all(parts)
        translation = self.prose.translation(self.translate)
        return self.prose.raw if translation is None else spell(translation, self.prose, self.in_table)

    def _raw(self, start: int, end: int) -> str:
        return self.data[start:end].decode()

    def _add_all(self, parts: list[Part]) -> None:
        # A part reaches to the next one, so that a line break takes in the next line's margin.
        rest = zip(parts, [part.start for part in parts[1:]] + [parts[-1].end], strict=True)
        for part, end in rest:
            raw = self._raw(part.start, end)
            if part.kind == "Text":
                self._add_text("".join(part.detail), raw)
            elif part.kind == "SoftBreak":
                self.prose.add(self.job.space, raw)
            elif part.kind == "InlineHtml":
                self._add_tag(raw, rest)
            elif part.kind in _KEPT:
                self.prose.mark(_KEPT[part.kind], raw)
            elif not part.children or self._is_address(part):
                self.prose.mark(WORD, raw)
            else:
                self._add_holder(part, end)

    def _is_address(self, part: Part) -> bool:
        """Also what looks like emphasis within a bare address, as in /__init__.py."""
        if part.kind in _EMPHASES:
            return self.data[part.start - 1 : part.start + 1] == b"/_"
        return part.kind == "Link" and part.detail["link_type"] in ("Autolink", "Email")

    def _add_text(self, text: str, raw: str) -> None:
        self.prose.add("", raw)
        for i, piece in enumerate(_VERBATIM.split(text)):
            if i % 2 and piece in raw and not (self.in_table and "|" in piece):
                self.prose.mark(WORD, piece, raw="")
            else:
                self.prose.add(piece, raw="")

    def _add_holder(self, part: Part, end: int) -> None:
        """Emphasis, a link or an image."""
        inner = part.children[0].start, part.children[-1].end
        opening, raw = self._raw(part.start, inner[0]), self._raw(inner[1], end)
        closing = raw if part.kind in _EMPHASES else self._destination(part, self._raw(*inner), raw)
        if part.kind == "Image":
            alt = Paragraph(self.data, self.job, self.translate, self.in_table).rewrite(part.children)
            self.prose.mark(WORD, opening + alt + (raw if alt == self._raw(*inner) and "(" not in raw else closing))
        else:
            self.prose.open(id(part), opening)
            self._add_all(part.children)
            self.prose.close(id(part), closing, raw=closing if "(" in raw else raw)

    def _destination(self, link: Part, text: str, closing: str) -> str:
        """With its title translated. A link that its text named is given that name as its label."""
        if link.detail["link_type"] in ("Shortcut", "Collapsed"):
            label = link.detail["id"] if "\n" in text else text
            return f"][{label}]" + closing.removeprefix("]").removeprefix("[]")

        def title(found: re.Match[str]) -> str:
            return re.sub(r'["\\|]', r"\\\g<0>", translate_plain(found[0], self.translate))

        return _TITLE.sub(title, closing) if link.detail["title"] else closing

    def _add_tag(self, raw: str, rest: Iterator[tuple[Part, int]]) -> None:
        """A tag of HTML. One that holds no prose is kept whole, up to its end tag among the `rest`."""
        tag = _TAG.match(raw)
        if tag is None:
            self.prose.mark(ANCHOR, raw)
            return
        name = tag[2].lower()
        with suppress(PolygonError):
            raw = html_page.rewrite(raw, self.job, self.translate)
        if name in html_names.VOID or raw.endswith("/>"):
            self.prose.mark(BREAK if name in html_names.BLOCKS else WORD, raw)
        elif html_page.unwanted_name(raw, self.job):
            self.prose.mark(WORD, raw + self._up_to_end_tag(name, rest))
        elif name in html_names.BLOCKS:
            self.prose.mark(BREAK, raw)
        elif tag[1]:
            self.prose.close(name, raw)
        else:
            self.prose.open(name, raw)

    def _up_to_end_tag(self, name: str, rest: Iterator[tuple[Part, int]]) -> str:
        kept, depth = [], 1
        for part, end in rest:
            kept.append(self._raw(part.start, end))
            tag = _TAG.match(kept[-1]) if part.kind == "InlineHtml" else None
            if tag and tag[2].lower() == name and not (depth := depth + (-1 if tag[1] else 1)):
                break
        return "".join(kept)
