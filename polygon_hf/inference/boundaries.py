"""Where sentences end, also inside quotation marks and brackets, which the splitter would leave whole."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import pairwise

import regex

from polygon_hf.documents.prose import ANCHOR, CLOSE, UNSEEN, kind_of
from polygon_hf.inference.enclosures import ENCLOSING, SINGLE, partners
from polygon_hf.text.languages import base_code
from polygon_hf.text.words import split_sentences

# Languages that write "17th" as "17."
DOTTED_ORDINALS = {
    *("bar", "bs", "cs", "csb", "da", "de", "dsb", "et", "eu", "fi", "fo", "gsw", "hr", "hsb", "hu", "is"),
    *("lb", "lv", "nb", "nds", "nn", "no", "pl", "se", "sk", "sl", "sr", "szl", "tr"),
}
_INNER_STOP = regex.compile(r"[\p{Sentence_Terminal}…;].", regex.DOTALL)
_HIDDEN = regex.compile(rf"[{ENCLOSING}{SINGLE}{UNSEEN}\p{{Cf}}\p{{Cs}}]")
_ORDINAL = regex.compile(r"(?<![\w.,:])\d{1,3}\.\s*$")
_FIRST_WORD = regex.compile(r"\w*")
_GLUED = regex.compile(r"\S[^\s,.;:!?]")


def sentences(text: str, language: str, is_opener: Callable[[str], bool]) -> list[str]:
    """The text in parts, with a space between any two. `is_opener` knows the words that only a start capitalises."""
    if not _INNER_STOP.search(text):
        return [text]
    paired = partners(text)
    cuts = list(_ends(text, language, is_opener, paired))
    # A quotation of several sentences is parted from the words that lead into it and out of it.
    long = [(start, end) for start, end in paired.items() if bisect_right(cuts, start) < bisect_right(cuts, end)]
    cuts += [cut for start, end in long for cut in (start, end + 1)]
    places = sorted({0, *cuts, len(text)})
    return [text[start:end] + " " * bool(_GLUED.match(text, end - 1)) for start, end in pairwise(places)]


def _ends(text: str, language: str, is_opener: Callable[[str], bool], paired: dict[int, int]) -> Iterator[int]:
    hidden = {mark.start() for mark in _HIDDEN.finditer(text)}
    places = [place for place in range(len(text)) if place not in hidden] if hidden else range(len(text))
    shown, done = _HIDDEN.sub("", text), 0
    dotted = base_code(language) in DOTTED_ORDINALS
    for sentence, following in pairwise(part.strip() for part in split_sentences(shown, language)):
        done = shown.index(sentence, done) + len(sentence)
        if dotted and _ORDINAL.search(sentence[-6:]) and not is_opener(_FIRST_WORD.findall(following)[0]):
            continue
        gap = range(places[done - 1] + 1, places[shown.index(following, done)])
        closers = [at for at in gap if paired.get(at, at) < gap.start or kind_of(text[at]) in (CLOSE, ANCHOR)]
        if not (following[0].islower() and any(at in paired for at in closers)):  # "Why?" he asked.
            yield closers[-1] + 1 if closers else gap.start
