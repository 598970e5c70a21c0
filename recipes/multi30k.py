"""Download Multi30k, split it so that no sentence has its translation in the training text, and train.

    python recipes/multi30k.py --languages en fr --output_dir runs/en-fr --max_minutes 15

Other options go to `polygon train`. Multi30k (Elliott et al. 2016 and 2017, Barrault et al. 2018) is for
non-commercial research and education.
"""

import argparse
import sys
from pathlib import Path
from random import Random
from urllib.request import urlopen

from polygon_hf import PolygonError, cli
from polygon_hf.storage import atomic, write_text
from polygon_hf.text.reading import read_lines

UPSTREAM = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
# Each language takes every n-th of the shuffled lines, from its own offset.
SPLITS = {"halves": (2, {"en": 0, "fr": 1, "de": 1, "cs": 1}), "quarters": (4, {"en": 0, "fr": 1, "de": 2, "cs": 3})}


def fetch(source: str, name: str, data: Path) -> list[str]:
    if "://" not in source:
        return list(read_lines(Path(source) / name))
    if not (path := data / "raw" / name).exists():
        try:
            with urlopen(f"{source}/{name}", timeout=60) as response, atomic(path) as staged:
                staged.write_bytes(response.read())
        except OSError as error:
            raise PolygonError(f"Cannot download {source}/{name}: {error}. Pass a folder as --source.") from None
    return list(read_lines(path))


def prepare(source: str, data: Path, split: str, languages: list[str]) -> None:
    step, offsets = SPLITS[split]
    if len({offsets[code] for code in languages}) < len(languages):
        raise PolygonError("Two of these languages share a half, which would be parallel text. Use --split quarters.")
    for code in languages:
        lines = fetch(source, f"train.{code}.gz", data)
        order = list(range(len(lines)))
        Random(2019).shuffle(order)
        parts = {f"{split}/train": [lines[i] for i in order[offsets[code] :: step]]}
        parts |= {
            f"eval/{ours}": fetch(source, f"{theirs}.{code}.gz", data)
            for ours, theirs in (("val", "val"), ("test", "test_2016_flickr"))
        }
        for name, part in parts.items():
            write_text(data / f"{name}.{code}", "".join(line + "\n" for line in part))


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--languages", nargs="+", choices=["en", "fr", "de", "cs"], default=["en", "fr"])
    parser.add_argument("--split", choices=list(SPLITS), help="Default: halves for two languages, else quarters.")
    parser.add_argument("--source", default=UPSTREAM, help="An address or a folder with upstream's .gz files.")
    parser.add_argument("--data_dir", type=Path, default=Path("data/multi30k"))
    parser.add_argument("--prepare_only", action="store_true")
    args, others = parser.parse_known_args(arguments)
    split = args.split or ("halves" if len(args.languages) == 2 else "quarters")
    try:
        prepare(args.source, args.data_dir, split, args.languages)
    except PolygonError as error:
        parser.exit(2, f"error: {error}\n")
    if args.prepare_only:
        return 0
    mono, test = (
        [f"{code}={args.data_dir / name}.{code}" for code in args.languages] for name in (f"{split}/train", "eval/test")
    )
    return cli.main(
        ["train", "--mono", *mono, "--test", *test, "--test_name", "Multi30k test 2016", "--lowercase", *others]
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
