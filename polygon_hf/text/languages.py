"""Language codes and scripts, after Unicode's CLDR as Babel ships it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.core import get_global

from polygon_hf.errors import PolygonError

CODE = re.compile(r"[a-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}")

# Letters that each count as a word, as the inside of a character class of the `regex` package.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# ISO 15924 codes.
CHINESE_SCRIPTS = {"Hans", "Hant", "Hani"}
SCRIPTS_WITHOUT_SPACES = CHINESE_SCRIPTS | {"Jpan", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Yiii"}


class Language(NamedTuple):
    """What a code means. `de`, `deu` and `ger_Latn` are all Language("de", "Latn", "")."""

    base: str
    script: str  # as the code says, or else the usual one; empty if CLDR does not know the language
    variety: str  # the region and any other subtags


@lru_cache(maxsize=1024)
def parse(code: str) -> Language:
    first, *subtags = re.split("[-_]", code.lower())
    base, *implied = get_global("language_aliases").get(first, first).lower().split("_")  # prs is fa_AF
    scripts = [tag.title() for tag in subtags + implied if len(tag) == 4 and tag.isalpha()]
    variety = "-".join(dict.fromkeys(tag.upper() for tag in implied + subtags if tag.title() not in scripts))
    return Language(base, scripts[0] if scripts else _usual_script(base, variety), variety)


def _usual_script(base: str, region: str) -> str:
    likely = get_global("likely_subtags")
    full = likely.get(f"{base}_{region}") or likely.get(base)  # zh_TW gives zh_Hant_TW
    return full.split("_")[1] if full else ""


def base_code(code: str) -> str:
    """The language's shortest code, with no script or region: `zh` for `cmn_Hans`."""
    return parse(code).base


def is_tag(label: str) -> bool:
    """Whether a label is a language with at most a script and a region: `en_GB` is, and `en_title` is not."""
    found = re.fullmatch(r"[a-z]{2,3}([-_](?P<script>[a-z]{4}))?([-_]([a-z]{2}|\d{3}))?", label.lower())
    return found is not None and (not found["script"] or found["script"].title() in Locale("en").scripts)


def is_known_code(label: str) -> bool:
    """Whether a label is a tag as people write one, of a language that CLDR has a name for."""
    return is_tag(label) and label[:2].islower() and base_code(label) in Locale("en").languages


def is_unspaced(code: str) -> bool:
    """Whether the language is written with no spaces between its words."""
    return parse(code).script in SCRIPTS_WITHOUT_SPACES


def closest(code: str, labels: Iterable[str]) -> str | None:
    """The label that best stands for `code`, if any does. `en` takes `en-GB`, but `pt-BR` never takes `pt-PT`."""
    wanted = parse(code)

    def fits(label: str) -> bool:
        found = parse(label)
        if found.base != wanted.base:
            return False
        if code == base_code(code):
            return True
        same_variety = found.variety == wanted.variety or not (found.variety and wanted.variety)
        return same_variety and found.script == wanted.script

    def distance(label: str) -> tuple[bool, bool, bool]:
        found = parse(label)
        return label.lower() != code.lower(), found.script != wanted.script, found.variety != wanted.variety

    return min(filter(fits, labels), key=distance, default=None)


def names(code: str, readers: Iterable[str] = ()) -> set[str]:
    """What the language is called, in lower case: in itself, in English, and in the languages of `readers`."""
    found = set()
    for reader in (code, "en", *readers):
        try:
            found.add(Locale.parse(base_code(reader)).languages.get(base_code(code), code).lower())
        except UnknownLocaleError:
            continue
    return found


def check_distinct(codes: Iterable[str]) -> None:
    """Refuse two codes for one language, which a run would learn to translate between."""
    seen: dict[Language, str] = {}
    for code in codes:
        first = seen.setdefault(parse(code), code)
        if first != code:
            raise PolygonError(
                f"{first} and {code} are two codes for one language. Use {first} for both, "
                f"or tell two varieties apart with a subtag, as in pt-BR and pt-PT."
            )
