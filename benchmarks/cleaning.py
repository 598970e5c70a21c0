"""Mixes lines of one language into the text of another, and counts what cleaning removes.

    python benchmarks/cleaning.py --mono hsb=train.hsb de=train.de [--share 0.1]

The strays are taken out of the second text and put into the first, of which they then make up `--share`.
Further languages stand by. Times are the processor's.
"""

import argparse
import tempfile
import time
from pathlib import Path
from random import Random

from measuring import row, table

from polygon_hf.text import corpus
from polygon_hf.text.screening import drop_foreign
from polygon_hf.text.sources import Source, parse_assignments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mono", nargs="+", required=True, metavar="LANG=FILE")
    parser.add_argument("--share", type=float, default=0.1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def cleaned(code: str, place: object) -> corpus.Corpus:
            return corpus.monolingual([Source(code, str(place))], folder)

        own = {code: cleaned(code, place).table[:][code] for code, place in parse_assignments(args.mono, "mono")}
        host, guest, *_ = own
        random = Random(0)
        strays = set(random.sample(own[guest], round(len(own[host]) * args.share / (1 - args.share))))
        own[guest] = [line for line in own[guest] if line not in strays]
        mixed = own | {host: own[host] + sorted(strays)}
        random.shuffle(mixed[host])
        for code, lines in mixed.items():
            Path(folder, code).write_text("\n".join(lines), "utf-8")
        texts = {code: cleaned(code, Path(folder, code)) for code in mixed}
        start = time.process_time()
        drop_foreign(list(texts.values()), texts, folder)
        seconds = time.process_time() - start

        table(f"Screened in {seconds:.1f} s", "Lines", "Given", "Removed", "%")
        groups = [(code, code, set(lines)) for code, lines in own.items()] + [(f"{guest} in {host}", host, strays)]
        for name, code, lines in groups:
            if lines:
                removed = len(lines - set(texts[code].table[:][code]))
                row(name, len(lines), removed, f"{100 * removed / len(lines):.2f}")


if __name__ == "__main__":
    main()
