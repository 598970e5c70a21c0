"""Sixteen clients against one, each asking for a sentence at a time.

python benchmarks/serving.py RUN --src_lang en --tgt_lang fr --text test.en
"""

import argparse
import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
from libretranslatepy import LibreTranslateAPI
from measuring import POLYGON, row, table

from polygon_hf.text.reading import read_lines

SENTENCES = 480


@contextmanager
def server(run: str) -> Iterator[tuple[str, psutil.Popen]]:
    """Its address on this machine, and its process."""
    with psutil.Popen([*POLYGON, "serve", run, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.findall(r"http://\S+", process.stdout.readline())[0], process
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    for name in ("src_lang", "tgt_lang", "text"):
        parser.add_argument(f"--{name}", required=True)
    args = parser.parse_args()
    lines = list(read_lines(args.text))[:SENTENCES]
    with server(args.run) as (url, process):

        def ask(clients: int) -> tuple[list[str], float, float]:
            """The translations, and sentences a second by the clock and by the server's CPU time."""
            client, start, cpu = LibreTranslateAPI(url), time.perf_counter(), sum(process.cpu_times()[:2])
            with ThreadPoolExecutor(clients) as pool:
                found = list(pool.map(lambda line: client.translate(line, args.src_lang, args.tgt_lang), lines))
            return found, len(lines) / (time.perf_counter() - start), len(lines) / (sum(process.cpu_times()[:2]) - cpu)

        ask(16)  # kernels are compiled for each new shape
        (alone, *one), (together, *many) = ask(1), ask(16)
    table("Sentences a second", "By", "1 client", "16 clients", "Ratio")
    for label, slow, fast in zip(("the clock", "the server's CPU time"), one, many, strict=True):
        row(label, slow, fast, fast / slow)
    print(f"\n{sum(map(str.__eq__, alone, together))} of {len(lines)} translations are the same")


if __name__ == "__main__":
    main()
