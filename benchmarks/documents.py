"""A document against its prose as plain lines, and against a document of a tenth of its size.

python benchmarks/documents.py RUN --src_lang en --tgt_lang fr --text train.en [--formats html markdown]

Each paragraph has three sentences, with one word in bold and three in a link. No sentence is used twice.
"""

import argparse
import csv
import io
import time
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import row, table

from polygon_hf import Translator
from polygon_hf.text.reading import read_lines


def marked(sentences: list[str], bold: str, link: str) -> str:
    first, second, third = (sentence.split() for sentence in sentences)
    first[1] = bold.format(first[1])
    third[1:4] = [link.format(" ".join(third[1:4]))]
    return " ".join(first + second + third)


def as_html(sentences: list[str]) -> str:
    link = '<a href="https://example.org/page">{}</a>'
    return f"<p>{marked([escape(sentence, False) for sentence in sentences], '<b>{}</b>', link)}</p>\n"


def as_xliff(sentences: list[str]) -> str:
    source = marked([escape(sentence, False) for sentence in sentences], '<g id="1">{}</g>', '<g id="2">{}</g>')
    return f'<trans-unit id="1"><source>{source}</source></trans-unit>\n'


def as_csv(sentences: list[str]) -> str:
    csv.writer(line := io.StringIO()).writerow([1, " ".join(sentences)])
    return line.getvalue()


# What starts the file, how a paragraph is written, and what ends the file.
FORMATS: dict[str, tuple[str, Callable[[list[str]], str], str]] = {
    "html": ("<!DOCTYPE html>\n", as_html, ""),
    "markdown": ("", lambda sentences: marked(sentences, "**{}**", "[{}](https://example.org/page)") + "\n\n", ""),
    "xliff": ("<xliff><file><body>\n", as_xliff, "</body></file></xliff>"),
    "srt": ("", lambda sentences: "".join(f"1\n00:00:01,000 --> 00:00:02,000\n{s}\n\n" for s in sentences), ""),
    "csv": ("id,text\n", as_csv, ""),
}


def document(format: str, sentences: Iterator[str], size: int) -> tuple[str, list[str]]:
    """A document of `size` bytes, and its sentences."""
    start, write, end = FORMATS[format]
    parts, prose = [start], []
    while size > 0:
        prose += [next(sentences) for _ in range(3)]
        parts.append(write(prose[-3:]))
        size -= len(parts[-1].encode())
    return "".join(parts) + end, prose


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    for name in ("src_lang", "tgt_lang", "text"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=["html"])
    parser.add_argument("--size", type=int, default=1_000_000, help="bytes")
    args = parser.parse_args()
    translator, pair = Translator(args.run), (args.src_lang, args.tgt_lang)
    sentences = [line for line in dict.fromkeys(read_lines(args.text)) if len(line.split()) > 4 and line[-1] == "."]
    translator.translate(sentences[-200:], *pair)

    def seconds(content: str, format: str) -> float:
        with TemporaryDirectory() as folder:
            Path(folder, "in").write_text(content, "utf-8")
            start = time.process_time()
            translator.translate_file(Path(folder, "in"), Path(folder, "out"), *pair, format=format)
            return time.process_time() - start

    columns = "Format", "Sentences", "Document", "Plain lines", "Ratio", "A tenth of the document", "Ratio"
    table(f"CPU seconds for {args.size:,} bytes", *columns)
    for format in args.formats:
        content, prose = document(format, iter(sentences), args.size)
        start = time.process_time()
        translator.translate(prose, *pair)
        plain = time.process_time() - start
        whole, tenth = seconds(content, format), seconds(document(format, iter(sentences), args.size // 10)[0], format)
        row(format, len(prose), whole, plain, whole / plain, tenth, whole / tenth)


if __name__ == "__main__":
    main()
