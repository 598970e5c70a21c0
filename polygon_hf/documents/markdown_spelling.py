"""Writes a translated paragraph as Markdown that reads back with the same text and the same marks."""

import regex

from polygon_hf.documents.prose import CLOSE, MARK, OPEN, Prose, kind_of, number_of

_SPECIAL = regex.compile(
    r"[`\[\]]|\\(?![\w ])|(?<! )[*~]|[*~](?! )|(?<![^\W_])_|_(?![^\W_])|<(?![\s\d=])|&(?=#?\w+;)|(?<= )#(?=#*\Z)"
)
_STARTS_BLOCK = regex.compile(r"\A(\d{1,9}(?=[.)](?:\s|\Z))|(?=[#>=]|[-+*~](?:\s|\Z)|--))")
_AS_HTML = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~": "del", "~~": "del"}
_PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")


def spell(translation: str, prose: Prose, in_table: bool) -> str:
    pieces = MARK.split(translation)  # text and marks in turn
    specials = "|" * in_table + "$" * ("\\$" in prose.raw)
    parts = [prose.markup[number_of(piece)] if i % 2 else _escape(piece, specials) for i, piece in enumerate(pieces)]
    for i in range(0, len(parts), 2):
        before, after = parts[i - 1] if i else "\n", parts[i + 1] if i + 1 < len(parts) else ""
        if before.rstrip(" \t>").endswith("\n"):
            parts[i] = _STARTS_BLOCK.sub(r"\1\\", parts[i].lstrip(" "))
        if parts[i].endswith("!") and after.startswith("["):  # not an image
            parts[i] = parts[i][:-1] + "\\!"
        if parts[i].startswith("(") and before.endswith("]"):  # not a link
            parts[i] = "\\" + parts[i]
    unclosed = []
    for i in range(1, len(parts), 2):
        if kind_of(pieces[i]) == OPEN:
            unclosed.append(i)
        elif kind_of(pieces[i]) == CLOSE:
            _mend_emphasis(parts, unclosed.pop(), i)
    return "".join(parts)


def _escape(text: str, specials: str) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", text)
    for special in specials:
        text = text.replace(special, "\\" + special)
    return text


def _mend_emphasis(parts: list[str], first: int, last: int) -> None:
    """Stars work only beside certain characters. Elsewhere the emphasis is written as HTML."""
    stars = parts[first]
    if stars not in _AS_HTML:
        return
    before, after = _beside(parts, first, -1), _beside(parts, last, 1)
    if last == first + 2 and not parts[first + 1]:
        parts[first] = parts[last] = ""
    elif not (_works(stars, before, _beside(parts, first, 1)) and _works(stars, after, _beside(parts, last, -1))):
        parts[first], parts[last] = f"<{_AS_HTML[stars]}>", f"</{_AS_HTML[stars]}>"


def _beside(parts: list[str], place: int, step: int) -> str:
    """The character before or after a part."""
    for other in range(place + step, len(parts) if step > 0 else -1, step):
        if parts[other]:
            return parts[other][0 if step > 0 else -1]
    return " "


def _works(stars: str, outside: str, inside: str) -> bool:
    """CommonMark's rule of flanking. A run of stars that two pairs share is not left to chance."""
    apart = outside.isspace() or _PUNCTUATION.match(outside)
    if inside.isspace() or outside in "*_~":
        return False
    return bool(apart) or not (stars[0] == "_" or _PUNCTUATION.match(inside))
