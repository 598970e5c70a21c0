"""Catalogues of gettext (.po, .pot). Empty translations are filled in and marked fuzzy; all else keeps every byte."""

import re
from typing import Any

from babel.messages.catalog import Catalog, Message
from babel.messages.pofile import PoFileError, PoFileParser, normalize

from polygon_hf.documents.job import Job
from polygon_hf.documents.po_header import Header
from polygon_hf.documents.prose import Prose, Translate

_LINE = re.compile(r'\s*(?:#.*|(?:(?:msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?) +)?"(?:[^"\\]++|\\.)*+")?\s*')
_SHORTCUT = re.compile(r"(?<![^\s])((?:[A-Z][a-z]*)?)([_&])([A-Za-z][a-z]*)(?![\w;])")  # _Open, E&xit
SHORT = 5  # words of a label that may mark a letter as its keyboard shortcut


class _Messages(Catalog):
    """Takes the messages as they come. A `Catalog` would merge them, and refuse a header whose dates it cannot read."""

    num_plurals = 10

    def __init__(self) -> None:
        super().__init__()
        self.listed: list[Any] = []

    def __setitem__(self, id: Any, message: Message) -> None:
        self.listed.append(message)


def rewrite(text: str, job: Job, translate: Translate) -> str:
    lines = text.split("\n")
    messages = _parse(lines, job)
    first = next((message for message in messages if message.id == "" and not message.context), None)
    header = Header(first.string if first else "", job)
    written: list[str] = []
    done = 0
    for message in messages:
        above, start, end = _places(lines, message.lineno - 1)
        if message is first:
            fields = header.rewritten(any(other.pluralizable for other in messages))
            if fields != header.text:
                written += *lines[done:start], 'msgstr ""', *(_spelt(field) for field in fields.splitlines(True))
                done = end
        elif forms := _translated(message, header, translate):
            written += *_with_fuzzy(lines[done:above]), *lines[above:start], *forms
            done = end
    return "\n".join(written + lines[done:])


def _parse(lines: list[str], job: Job) -> list[Any]:
    job.check_markup(len(lines))
    for number, line in enumerate(lines, 1):
        if not _LINE.fullmatch(line):
            raise job.error(number, "not a comment, nor a string between quotation marks")
    messages = _Messages()
    try:
        current = ("#" if line.lstrip().startswith("#~") else line for line in lines)  # not the obsolete entries
        PoFileParser(messages, abort_invalid=True).parse(current)
    except PoFileError as error:
        raise job.error(error.lineno + 1, "a PO entry needs a msgid, and then a msgstr") from None
    except (IndexError, AttributeError):
        raise job.error(messages.listed[-1].lineno if messages.listed else 1, "a broken PO entry follows") from None
    # Of comments alone, the parser makes a header that the file does not have.
    return [message for message in messages.listed if lines[message.lineno - 1].lstrip().startswith("msgid")]


def _places(lines: list[str], msgid: int) -> tuple[int, int, int]:
    """Where an entry's flags belong, and where its translations start and end."""
    above = start = msgid
    context = msgid
    while context and lines[context - 1].lstrip().startswith('"'):
        context -= 1
    if context and lines[context - 1].lstrip().startswith("msgctxt"):
        above = context - 1
    while above and lines[above - 1].startswith("#|"):
        above -= 1
    while not lines[start].lstrip().startswith("msgstr"):
        start += 1
    end = start
    while end < len(lines) and lines[end].lstrip().startswith(("msgstr", '"')):
        end += 1
    return above, start, end


def _with_fuzzy(lines: list[str]) -> list[str]:
    """The lines up to the end of an entry's comments, with the flag that asks for a review."""
    for number in range(len(lines) - 1, -1, -1):
        if not lines[number].startswith("#") or lines[number].startswith("#~"):
            break
        if lines[number].startswith("#,"):
            flags = lines[number] if "fuzzy" in lines[number] else "#, fuzzy," + lines[number][2:]
            return [*lines[:number], flags, *lines[number + 1 :]]
    return [*lines, "#, fuzzy"]


def _translated(message: Any, header: Header, translate: Translate) -> list[str]:
    """An entry's new msgstr lines, if it needs any. In a catalogue of the source language, msgstr is the source."""
    ids, given = (message.id, message.string) if message.pluralizable else ([message.id], [message.string])
    given = [form for form in given if form]
    if given and not header.is_in_source:
        return []
    singular, plural = (_label(text, translate) for text in ((given or ids)[0], (given or ids)[-1]))
    if not message.pluralizable:
        return [f"msgstr {_spelt(singular)}"]
    return [f"msgstr[{i}] {_spelt(singular if one else plural)}" for i, one in enumerate(header.singular_forms())]


def _label(text: str, translate: Translate) -> str:
    """A shortcut's sign goes before the translation of its word."""
    prose, shortcuts = Prose(), list(_SHORTCUT.finditer(text))
    if len(shortcuts) != 1 or len(text.split()) > SHORT:
        prose.add(text)
        return prose.rewrite(translate)
    (word,) = shortcuts
    prose.add(text[: word.start()])
    prose.open("shortcut", word[2])
    prose.add(word[1] + word[3])
    prose.close("shortcut", "")
    prose.add(text[word.end() :])
    translation = prose.translation(translate)
    return text if translation is None else prose.render(translation)


def _spelt(text: str) -> str:
    return normalize(text, width=0)
