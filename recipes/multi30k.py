"""Download Multi30k, split it so that no sentence has its translation in the training text, and train.

    python recipes/multi30k.py --languages en fr --output_dir runs/en-fr --max_minutes 15

Other options go to `polygon train`. Multi30k (Elliott et al. 2016 and 2017, Barrault et al. 2018) is for
non-commercial research and education.
"""

import argparse
import sys
from pathlib import Path
from random import Random

import common

from polygon_hf import PolygonError
from polygon_hf.text.reading import read_lines

UPSTREAM = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
# Each language takes every n-th of the shuffled lines, from its own offset.
SPLITS = {"halves": (2, {"en": 0, "fr": 1, "de": 1, "cs": 1}), "quarters": (4, {"en": 0, "fr": 1, "de": 2, "cs": 3})}


def prepare(source: str, data: Path, split: str, languages: list[str]) -> None:
    step, offsets = SPLITS[split]
    if len({offsets[code] for code in languages}) < len(languages):
        raise PolygonError("Two of these languages share a half, which would be parallel text. Use --split quarters.")
    for code in languages:
        lines = list(read_lines(common.fetch(source, f"train.{code}.gz", data)))
        Random(2019).shuffle(lines)
        common.write_lines(data / split / f"train.{code}", lines[offsets[code] :: step])
        for ours, theirs in (("val", "val"), ("test", "test_2016_flickr")):
            upstream = common.fetch(source, f"{theirs}.{code}.gz", data)
            common.write_lines(data / "eval" / f"{ours}.{code}", read_lines(upstream))


def training_options(args: argparse.Namespace) -> list[str]:
    split = args.split or ("halves" if len(args.languages) == 2 else "quarters")
    prepare(args.source, args.data_dir, split, args.languages)
    mono = common.assignments(args.data_dir / split / "train", args.languages)
    test = common.assignments(args.data_dir / "eval" / "test", args.languages)
    return ["--mono", *mono, "--test", *test, "--test_name", args.test_name, "--lowercase"]


def main(arguments: list[str]) -> int:
    parser = common.make_parser(__doc__, UPSTREAM, "data/multi30k")
    parser.add_argument("--languages", nargs="+", choices=["en", "fr", "de", "cs"], default=["en", "fr"])
    parser.add_argument("--split", choices=list(SPLITS), help="Default: halves for two languages, else quarters.")
    parser.add_argument("--test_name", default="Multi30k test 2016")
    return common.run(parser, arguments, training_options)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
