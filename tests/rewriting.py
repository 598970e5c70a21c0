"""What the tests of documents share: seeded text, and translators whose effect is known."""

from random import Random

from polygon_hf.documents.prose import BREAK, CLOSE, MARK, OPEN, kind_of
from polygon_hf.inference.documents import open_document

WORDS = ["dog", "man", "garden", "sees", "the", "red", "house", "café", "naïve", "book"]
MARKUP = [
    "<i>",
    "&amp;",
    "*a*",
    "_b_",
    "[c](d)",
    "`e`",
    '"',
    "'",
    "|",
    "\\",
    "#",
    "1.",
    "-",
    ",",
    ";",
    "]]>",
    "=1",
    "!",
]
SEEDS = range(25)


def words(random, most=5):
    return " ".join(random.choices(WORDS, k=random.randint(1, most)))


def same(text):
    return text


def shouting(text):
    return text.upper()


def wild(text):
    """Other words that look like markup, and pairs in another order: all that a translator is allowed."""
    random = Random(text)
    levels = [[[]]]  # for each open pair, the stretches between its breaks

    def closed(level):
        for stretch in level:
            stretch[1:] = stretch[:0:-1] if all(kind_of(part[0]) != BREAK for part in stretch[1:]) else stretch[1:]
        return "".join(part for stretch in level for part in stretch)

    for i, part in enumerate(MARK.split(text)):
        if i % 2 == 0 and part:
            levels[-1][-1].append(f"{random.choice(MARKUP)} mot {random.choice(MARKUP)}" if part.strip() else part)
        elif part and kind_of(part) == OPEN:
            levels.append([[part]])
        elif part and kind_of(part) == CLOSE:
            inner = closed(levels.pop())
            levels[-1][-1].append(inner + part)
        elif part and kind_of(part) == BREAK:
            levels[-1].append([part])
        elif part:
            levels[-1][-1].append(part)
    return closed(levels[0])


def texts_of(content, format, **options):
    """The prose that a translator is given, without its marks."""
    document = open_document(content.encode(), "file", "en", "fr", format, **options)
    return [MARK.sub("", text) for text in document.texts]


def rewritten(content, format, translate, target="fr", **options):
    data = content if isinstance(content, bytes) else content.encode()
    document = open_document(data, "file", "en", target, format, **options)
    written = document.write([translate(text) for text in document.texts])
    return written if isinstance(content, bytes) else written.decode()
