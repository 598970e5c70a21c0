"""Which quotation marks and brackets of a text belong together."""

from collections import defaultdict

import regex

from polygon_hf.text.languages import UNSPACED

DOUBLE, SINGLE = '"“”„«»', "'‘’‚‹›"
BRACKETS = {"(": ")", "[": "]", "（": "）", "「": "」", "『": "』", "【": "】", "《": "》"}
_OPENERS = {closing: opening for opening, closing in BRACKETS.items()}
ENCLOSING = regex.escape(DOUBLE + "".join([*BRACKETS, *_OPENERS]))  # as in a character class; no apostrophes
ENCLOSURE = regex.compile(f"[{ENCLOSING}{SINGLE}]")
_SPACED_LETTER = regex.compile(rf"[\w--[{UNSPACED}]]", regex.V1)


def partners(text: str) -> dict[int, int]:
    """For the place of each mark that has a partner, the partner's place."""
    unclosed: dict[str, list[int]] = defaultdict(list)
    found = {}
    for match in ENCLOSURE.finditer(text):
        mark, at = match[0], match.start()
        family = DOUBLE if mark in DOUBLE else SINGLE if mark in SINGLE else _OPENERS.get(mark, mark)
        may_open, may_close = _roles(mark, text[max(at - 1, 0) : at], text[at + 1 : at + 2])
        if may_close and unclosed[family]:
            found[at] = unclosed[family].pop()
            found[found[at]] = at
        elif may_open:
            unclosed[family].append(at)
    return found


def _roles(mark: str, before: str, after: str) -> tuple[bool, bool]:
    """Languages turn their quotation marks either way, so only a mark's neighbours tell whether it opens or closes."""
    if mark in BRACKETS or mark in _OPENERS:
        return mark in BRACKETS, mark in _OPENERS
    may_close = (bool(before.strip()) or mark in "»›") and not _SPACED_LETTER.match(after)
    return not _SPACED_LETTER.match(before), may_close
