"""Finds what must pass through a line unchanged, before the line is cut: tags, addresses, format fields and code."""

import regex

from polygon_hf.documents import prose as marks
from polygon_hf.documents.html_names import BLOCKS
from polygon_hf.documents.prose import BREAK, CLOSE, MARKS, OPEN, WORD, Prose
from polygon_hf.text.languages import UNSPACED

_IN_ADDRESS = rf"[^\s<>()\"«»“”„。、，（）「」{MARKS}]"
_ADDRESS = rf"(?:{_IN_ADDRESS}|\({_IN_ADDRESS}*+\))+"
_IN_BRACES = rf"[^{{}}{MARKS}]{{1,200}}+"
_IN_TAG = rf"(?:\"[^\"<{MARKS}]*+\"|[^<>{MARKS}]){{0,2000}}+"
_PRINTF = r"[-+#0]{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:(?:hh?|ll?|[zjtL])(?=[diuxXof]))?[A-Za-z@]"
_NAME = r"[A-Za-z0-9_]"
_LABEL = rf"[[\w-]--[{UNSPACED}]]"
_WORD_START = r"(?<![^\s(\[\"'])"
_FOLDERS = r"(?<![\w./-])(?:[a-z0-9-]++/){0,9}+"
_MEMBERS = rf"(?:[./-]{_NAME}++)*+(?:\(\))?"

# Patterns by an example of what each finds. The earlier one wins.
_TAGS = {
    "<b>, </b>": rf"<(?P<end>/)?(?P<tag>[A-Za-z][\w:.-]*+|\d{{1,2}}(?=/?>))(?![@/]\S|:/){_IN_TAG}>",
    ">>de<<": r">>(?P<tag>[\w-]{1,20})<<",
    "[b], [/b]": rf"\[(?P<end>/)?(?P<tag>[bius]|url|color|size|quote)(?:=[^\[\]\s{MARKS}]{{1,2000}}+)?\](?!\()",
    "[": r"(?P<link>!?\[)(?=[^\[\]]{1,500}+\]\()",
    "](address)": rf"(?P<end>\])(?P<link>\({_ADDRESS}+\))",
    "**bold": rf"{_WORD_START}(?P<stars>\*{{1,3}}+)(?=\S)",
    "bold**": r"(?<=[^\s*])(?P<end>)(?P<stars>\*{1,3}+)(?!\w)",
}
_KEPT = {
    r"\n": r"(?P<escape>\\[nrt])(?![a-z])",
    r"\command": r"\\[A-Za-z]++",
    "https://a.org": rf"(?i:(?<![a-z0-9])(?:[a-z]{{2,10}}://|www\.|mailto:)){_ADDRESS}(?<![.,;:!?\]'’*])",
    "me@a.org": rf"(?<!{_LABEL}|[.+])(?:{_LABEL}|[.+]){{1,64}}+@{_LABEL}++(?:\.{_LABEL}++)+",
    "<!-- note -->": rf"<[!?][^<>{MARKS}]{{0,2000}}+>",
    "`code`": rf"(?P<ticks>`{{1,3}})[^`{MARKS}]{{1,500}}+(?P=ticks)",
    "%%, %HOME%": r"%%|%[A-Z_]{2,40}%",
    "%s, %1$s, %(name)s": rf"(?<!\d)%(?:\d{{1,2}}\$|\([\w.]{{1,60}}\))?{_PRINTF}",
    "%1": r"(?<!\d)%L?\d{1,2}(?![\w$])",
    "{}, {a.b}, {{ a }}, ${a}": rf"[$%#]?\{{(?:{_IN_BRACES}|\{{(?:{_IN_BRACES})?\}}){{0,20}}+\}}",
    "$NAME": rf"\$[A-Za-z_]{_NAME}*+|\$\({_NAME}++\)",
    "&amp;": r"&(?:[A-Za-z]\w{1,30}|#\w{1,8});",
    "-v, --help, @name": rf"{_WORD_START}(?:-(?=[a-z]\b)|--|[@#](?=[A-Za-z])){_NAME}[\w./=-]*(?<![.])",
    "/usr/bin": rf"{_WORD_START}(?:~?\.{{0,2}}/|[A-Z]:\\){_NAME}[\w./\\-]*(?<![.])",
    "a_name": rf"{_FOLDERS}[A-Za-z0-9]*+_++[A-Za-z0-9]{_NAME}*+{_MEMBERS}",
    "setup.py, System.Console": rf"{_FOLDERS}(?:[A-Z]{_NAME}++\.[A-Za-z]|[a-z][a-z0-9-]++\.[a-z]){_NAME}++{_MEMBERS}",
    # Other numbers cannot be damaged by a cut or a change of spaces, and are left to `Literals`.
    "-5, .5": r"(?<![\w.,)%-])(?:[-−+±][$€£¥]?\.?|\.)\d++(?:[.,:/]\d++)*+(?:\s?%)?[A-Za-z]*+",
    "1 000": r"(?<![\w.,])\d++(?:[\xa0\u202f\u2009]\d{3}(?:[.,]\d++)?)++(?:\s?%)?",
    "50 %": r"(?<![\w.,])\d++(?:[.,]\d++)*+\s[%‰](?!\w)",
}
_FIELD = regex.compile("|".join([f"(?P<mark>[{MARKS}])", *_TAGS.values(), *_KEPT.values()]), regex.V1)
_POSITIONAL = regex.compile(rf"%{_PRINTF}|\{{(?:[:!][^{{}}]*)?\}}")
_SUSPECT = regex.compile(rf"[<>\[`%‰{{$&@#/\\_*+±−\xa0\u202f\u2009{MARKS}]|\.\w|(?<!\w)-")
_ONLY_TAGS = r"(?:\s|<[^<>]*>|>>[\w-]+<<|\*)*"
_FIRST_TAGS, _LAST_TAGS = regex.compile(_ONLY_TAGS), regex.compile(_ONLY_TAGS, regex.REVERSE)
_WORD_MARK = regex.compile(f"[{marks.characters(WORD)}]")


def find_fields(line: str) -> Prose | None:
    """The line with a mark for each, if it may have any. Marks that a document put there are numbered anew."""
    if not _SUSPECT.search(line):
        return None
    prose, done = Prose(), 0
    holders = [-1]  # where the document's open pairs began. A tag in the text pairs only within one.
    inner = range(_FIRST_TAGS.match(line).end(), _LAST_TAGS.match(line).start())
    for field in _FIELD.finditer(line):
        prose.add(line[done : field.start()])
        done = field.end()
        if field["mark"]:
            _add_mark(prose, field, holders)
        elif name := field["tag"] or field["stars"] or (field["link"] and "link"):
            # With no partner, it is layout at the edge of a line, and elsewhere a word, as in "Enter <name> here".
            _add_tag(prose, field, (name.lower(), holders[-1]), WORD if field.start() in inner else BREAK)
        else:
            prose.mark(BREAK if field["escape"] else WORD, field[0])
    prose.add(line[done:])
    return prose


def _add_mark(prose: Prose, field: regex.Match[str], holders: list[int]) -> None:
    kind = marks.kind_of(field[0])
    if kind == OPEN:
        holders.append(field.start())
        prose.open(holders[-1], field[0])
    elif kind == CLOSE:
        prose.close(holders.pop() if len(holders) > 1 else None, field[0])
    else:
        prose.mark(kind, field[0])


def _add_tag(prose: Prose, field: regex.Match[str], name: tuple[str, int], alone: int) -> None:
    if name[0] in BLOCKS and field[0][0] == "<":
        prose.mark(BREAK, field[0])
    elif field["end"] is not None:
        prose.close(name, field[0], alone)
    else:
        prose.open(name, field[0], alone)


def fields_in_order(translation: str, prose: Prose) -> str:
    """A program fills %s and {} by their order, so these keep the source's."""

    def is_positional(mark: str) -> bool:
        return _POSITIONAL.fullmatch(prose.markup[marks.number_of(mark)]) is not None

    ordered = iter(sorted(filter(is_positional, _WORD_MARK.findall(translation))))
    return _WORD_MARK.sub(lambda mark: next(ordered) if is_positional(mark[0]) else mark[0], translation)
