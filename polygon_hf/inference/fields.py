"""Finds what must pass through a line unchanged, before the line is cut: tags, addresses, format fields and code."""

import regex

from polygon_hf.documents import prose as marks
from polygon_hf.documents.html_names import BLOCKS
from polygon_hf.documents.prose import BREAK, CLOSE, MARKS, OPEN, WORD, Prose
from polygon_hf.text.languages import UNSPACED

_IN_ADDRESS = rf"[^\s<>()\"«»“”„。、，（）「」{MARKS}]"
_IN_BRACES = rf"[^{{}}{MARKS}]{{1,200}}+"
_PRINTF = r"[-+#0]{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:(?:hh?|ll?|[zjtL])(?=[diuxXof]))?[A-Za-z@]"
_NAME = r"[A-Za-z0-9_]"
_KEPT = [
    rf"(?i:(?<![a-z0-9])(?:[a-z]{{2,10}}://|www\.|mailto:))(?:{_IN_ADDRESS}|\({_IN_ADDRESS}*+\))+(?<![.,;:!?\]'’*])",
    rf"(?<![\w.+-])[[\w.+-]--[{UNSPACED}]]{{1,64}}+@[[\w-]--[{UNSPACED}]]++(?:\.[[\w-]--[{UNSPACED}]]++)+",
    rf"<[!?][^<>{MARKS}]{{0,2000}}+>",
    rf"(?P<ticks>`{{1,3}})[^`{MARKS}]{{1,500}}+(?P=ticks)",
    rf"%%|%[A-Z_]{{2,40}}%|(?<!\d)%(?:\d{{1,2}}\$|\([\w.]{{1,60}}\)){_PRINTF}|(?<!\d)%L?\d{{1,2}}(?![\w.$])",
    rf"[$%#]?\{{(?:{_IN_BRACES}|\{{(?:{_IN_BRACES})?\}}){{1,20}}+\}}",  # {user.name}, {{ name }}, ${HOME}
    rf"\$[A-Za-z_]{_NAME}*+|\$\({_NAME}++\)",
    r"&(?:[A-Za-z]\w{1,30}|#\w{1,8});",
    # Options, handles and paths; then names_like_this and file.names.
    rf"(?<![^\s(\[\"'])(?:--?(?=[a-z]\b)|--|[@#](?=[A-Za-z])|~?\.{{0,2}}/|[A-Z]:\\){_NAME}[\w./\\=-]*(?<![.])",
    rf"(?<![\w./-])(?:[a-z0-9]++/){{0,9}}+[A-Za-z0-9]*+_++[A-Za-z0-9]{_NAME}*+(?:[./]{_NAME}++)*+(?:\(\))?",
    rf"(?<![\w./-])(?:[\w-]++/){{0,9}}+(?:[A-Z]{_NAME}++\.[A-Za-z]|[a-z][a-z0-9-]++\.[a-z]){_NAME}++"
    rf"(?:[./-]{_NAME}++)*+(?:\(\))?",
    # Numbers that a cut or a change of spaces would damage.
    r"(?<![\w.,)%-])(?:[-−+±][$€£¥]?\.?|\.)\d++(?:[.,:/]\d++)*+(?:\s?%)?[A-Za-z]*+",
    r"(?<![\w.,])\d++(?:[.,]\d++)*+(?:(?:[\xa0\u202f\u2009]\d{3}(?:[.,]\d++)?)++(?:\s?%)?|\s[%‰](?!\w))",
]
_FIELD = regex.compile(
    rf"(?P<mark>[{MARKS}])"
    rf"|<(?P<end>/)?(?P<tag>[A-Za-z][\w:.-]*+|\d{{1,2}}(?=/?>))(?![@/]\S|:/)"
    rf"(?:\"[^\"<{MARKS}]*+\"|[^<>{MARKS}]){{0,2000}}+>"
    r"|>>(?P<tag>[\w-]{1,20})<<"
    rf"|\[(?P<end>/)?(?P<tag>[bius]|url|color|size|quote)(?:=[^\[\]\s{MARKS}]{{1,2000}}+)?\](?!\()"
    rf"|(?P<link>!?\[)(?=[^\[\]]{{1,500}}+\]\()|(?P<end>\])(?P<link>\((?:{_IN_ADDRESS}|\({_IN_ADDRESS}*+\))++\))"
    r"|(?<![^\s(\[\"'])(?P<stars>\*{1,3}+)(?=\S)|(?<=[^\s*])(?P<end>)(?P<stars>\*{1,3}+)(?!\w)"
    r"|(?<!\\)(?P<escape>\\[nrt])"
    rf"|{'|'.join(_KEPT)}"
    rf"|(?<!\d)%{_PRINTF}|\{{\}}",
    regex.V1,
)
_POSITIONAL = regex.compile(rf"%{_PRINTF}|\{{(?:[:!][^{{}}]*)?\}}")
_SUSPECT = regex.compile(rf"[<>\[`%‰{{$&@#/\\_*+±−\xa0\u202f\u2009{MARKS}]|\.\w|(?<!\w)-")
_TAGS = r"(?:\s|<[^<>]*>|>>[\w-]+<<|\*)*"
_FIRST_TAGS, _LAST_TAGS = regex.compile(_TAGS), regex.compile(_TAGS, regex.REVERSE)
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
