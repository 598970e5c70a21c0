"""The known words that an unknown one is akin to: another form of it, or its parts."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping

STEM, ENDING = 5, 2  # two forms of a word share so many letters, and each has at most so many others
PART, LINK = 4, 2  # fewest letters of a part of a compound, and most between two parts
SHORTEST_COMPOUND = 9
LONGEST = 60


def is_name(word: str, known: str, first: bool) -> bool:
    """A capital where the `known` word has none marks a name, unless the word is the first of its sentence."""
    return word != word.lower() and not first and known.islower()


class Kin:
    """All words are in lower case. A lower rank is a commoner word, and `forms` may stand for others like them."""

    def __init__(self, ranks: Mapping[str, int], forms: Iterable[str]) -> None:
        self.ranks, self.forms = ranks, sorted(forms)

    def of(self, word: str) -> list[str]:
        """One other form, or else the two parts of a compound, or else nothing."""
        return [] if len(word) > LONGEST else self._other_form(word) or self._parts(word)

    def _other_form(self, word: str) -> list[str]:
        """The commonest of those that share most letters with it."""
        for cut in range(len(word), max(STEM, len(word) - ENDING) - 1, -1):
            start, end = (bisect_left(self.forms, word[:cut] + bound) for bound in ("", "\U0010ffff"))
            if near := [form for form in self.forms[start:end] if len(form) <= cut + ENDING]:
                return [min(near, key=self.ranks.__getitem__)]
        return []

    def _parts(self, word: str) -> list[str]:
        """Of several ways to cut it, that whose rarer part is commonest. The last part may be in another form."""
        if len(word) < SHORTEST_COMPOUND:
            return []
        ways = [
            [word[:end], last]
            for cut in range(PART, len(word) - PART + 1)
            for end in range(max(PART, cut - LINK), cut + 1)
            if word[:end] in self.ranks
            for last in ([word[cut:]] if word[cut:] in self.ranks else self._other_form(word[cut:]))
        ]
        return min(ways, key=lambda parts: max(self.ranks[part] for part in parts), default=[])
