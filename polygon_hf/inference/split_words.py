"""Marks that stand inside a word, which has to be translated whole."""

from itertools import accumulate

import regex

from polygon_hf.documents.prose import CLOSE, OPEN, UNSEEN, UNSEEN_MARK, WORD, Prose, bare, characters, kind_of
from polygon_hf.text.languages import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_SPLIT = regex.compile(
    rf"(?<!{_LETTER}){_LETTER}++(?:(?:(?<!\p{{Ll}})|(?![{UNSEEN}]++\p{{Lu}}))[{UNSEEN}]++{_LETTER}++)+", regex.V1
)
_SHORT = r"[A-Za-z0-9]{1,3}+"
_FORMULA = regex.compile(
    rf"(?<![\w{UNSEEN}])(?:(?:[A-Za-z]{{1,2}}+|\d++)[{characters(OPEN)}][-−]?{_SHORT}[{characters(CLOSE)}]){{1,9}}+"
    r"[A-Z]{0,3}+(?!\w)"
)
_DEPTH = {OPEN: 1, CLOSE: -1}


def mend_words(text: str, prose: Prose) -> str:
    """H<sub>2</sub>O and 1<sup>st</sup> are kept as they are. In other words the marks move to the edges."""

    def keep(formula: regex.Match[str]) -> str:
        return prose.new_mark(WORD, prose.render(formula[0])) if regex.search(r"\d", formula[0]) else formula[0]

    if not UNSEEN_MARK.search(text):
        return text
    return _SPLIT.sub(lambda word: among_marks(bare(word[0]), word[0]), _FORMULA.sub(keep, text))


def among_marks(word: str, replaced: str) -> str:
    """The marks of `replaced` in their order, with `word` where the most pairs hold it."""
    marks = "".join(UNSEEN_MARK.findall(replaced))
    depths = [0, *accumulate(_DEPTH.get(kind_of(mark), 0) for mark in marks)]
    at = depths.index(max(depths))
    return marks[:at] + word + marks[at:]
