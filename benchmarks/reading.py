"""Reads a file of each format, and one ten times as large. Time should grow tenfold, and memory not at all.

    python benchmarks/reading.py [--sentences 25000]

Times are the processor's, for reading alone: the best of three passes. Memory is the peak of the whole process.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

from measuring import measure, row, table

from polygon_hf.text.sources import Source

TIMES = "00:00:01{0}000 --> 00:00:02{0}000"
# For each file name: its start, one record with the number i and the sentence s, and its end.
FORMATS = {
    "plain.txt": ("", "{s}\n", ""),
    "moses.en": ("", "&quot; {s} &quot;\n", ""),
    "leipzig-sentences.txt": ("", "{i}\t{s}\n", ""),
    "wiki_doc": ("", '<doc id="{i}" url="u" title="T">\nT\n\n{s}\n</doc>\n', ""),
    "wiki_json": ("", '{{"id": "{i}", "url": "u", "title": "T", "text": "{s}"}}\n', ""),
    "lines.jsonl": ("", '{{"id": {i}, "text": "{s}"}}\n', ""),
    "cues.srt": ("", "{i}\n" + TIMES.format(",") + "\n<i>{s}</i>\n\n", ""),
    "cues.vtt": ("WEBVTT\n\n", TIMES.format(".") + "\n<i>{s}</i>\n\n", ""),
    "memory.tmx": ("<tmx><body>", '<tu><tuv xml:lang="en"><seg>{s}</seg></tuv></tu>', "</body></tmx>"),
    "quoted.csv": ("id,text\n", '{i},"""{s}"""\n', ""),
    "open-quotes.tsv": ("id\ttext\n", '{i}\t"{s}\n', ""),
}


def sentences(count: int) -> Iterator[str]:
    random = Random(0)
    words = ["".join(random.choices("abcdefghijklmnoé", k=random.randint(2, 9))) for _ in range(5000)]
    return (" ".join(random.choices(words, k=12)).capitalize() + "." for _ in range(count))


def write(path: Path, texts: list[str]) -> None:
    if path.suffix == ".parquet":
        import pyarrow
        from pyarrow import parquet

        parquet.write_table(pyarrow.table({"text": texts}), path)
        return
    start, record, end = FORMATS[path.name]
    with path.open("w", encoding="utf-8") as file:
        file.write(start)
        file.writelines(record.format(i=i, s=text) for i, text in enumerate(texts, 1))
        file.write(end)


def read(path: str, passes: int) -> None:
    list(islice(Source("en", path), 1))  # loads the parser
    times = []
    for _ in range(passes):
        start = time.process_time()
        count = sum(1 for _ in Source("en", path))
        times.append(time.process_time() - start)
    print(json.dumps({"count": count, "seconds": min(times)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sentences", type=int, default=25_000, help="In the smaller file.")
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--read", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.read:
        read(args.read, args.passes)
        return
    sizes = (args.sentences, 10 * args.sentences)
    texts = list(sentences(sizes[1]))
    title = f"{sizes[0]:,} and {sizes[1]:,} sentences"
    table(title, "File", "Seconds", "Seconds, 10x", "Ratio", "MiB", "MiB, 10x")
    for name in [*FORMATS, "table.parquet"]:
        runs = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), texts[:size])
                runs.append(measure(sys.executable, __file__, "--read", path, "--passes", args.passes))
            assert runs[-1].result["count"] == size, name
        small, large = (run.result["seconds"] for run in runs)
        row(name, f"{small:.3f}", large, f"{large / small:.1f}", *(round(run.mebibytes) for run in runs))


if __name__ == "__main__":
    main()
