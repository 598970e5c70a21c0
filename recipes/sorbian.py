"""Fetch German with Upper and Lower Sorbian, make training texts that hold no known translation, and train.

    python recipes/sorbian.py --languages de hsb --output_dir runs/de-hsb --max_minutes 30

Every pair is scored. Other options go to `polygon train`. The data is from the Witaj Sprachzentrum,
the Sorbian Institute and LMU Munich, for the WMT 2020 to 2022 tasks (Fraser 2020; Libovický and Fraser 2021;
Weller-Di Marco and Fraser 2022). Its repository states no licence: treat it as non-commercial.
"""

import argparse
import sys
import tarfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path, PurePosixPath
from random import Random

import common

from polygon_hf import PolygonError
from polygon_hf.storage import atomic
from polygon_hf.text.reading import read_lines
from polygon_hf.text.words import normalise

UPSTREAM = "https://raw.githubusercontent.com/mariondimarco/WMT22_UnsupVeryLowResMT_Data/3c71b5147b52"
LANGUAGES = ("de", "hsb", "dsb")
LOWER_SORBIAN = ("66408_DSB_monolingual.txt.gz", "8815_DSB_wikipedia_2021.txt.gz")
# For each pair: its archive, and the stems of the files in it that become `val` and `test`.
EVALUATION = {
    ("de", "hsb"): ("devtest.tar.gz", "devel.hsb-de", "devel_test.hsb-de"),
    ("de", "dsb"): ("devtest.dsb-de.tgz", "devel.dsb-de", "devel_test.dsb-de"),
    ("hsb", "dsb"): ("devtest_dsb_hsb_2022.tar.gz", "valid_dsb_hsb", "dev_dsb_hsb_new"),
}
EVALUATION_SIZE = 1000  # lines of a set, at most

Pairs = list[tuple[str, str]]


@dataclass
class Upstream:
    source: str
    data: Path

    def lines(self, name: str, archive: str | None = None) -> list[str]:
        path = self._unpacked(name, archive) if archive else common.fetch(self.source, name, self.data)
        return [normalise(line) for line in read_lines(path)]

    def pairs(self, stem: str, languages: Sequence[str], archive: str | None = None) -> Pairs:
        suffix = "" if archive else ".gz"
        first, second = (self.lines(f"{stem}.{code}{suffix}", archive) for code in languages)
        if len(first) != len(second):
            raise PolygonError(f"The two sides of {stem} have {len(first):,} and {len(second):,} lines.")
        return [pair for pair in zip(first, second, strict=True) if all(pair)]

    def _unpacked(self, name: str, archive: str) -> Path:
        """The archive's file of that name, in whichever of its folders."""
        path = self.data / "raw" / name
        try:
            with tarfile.open(common.fetch(self.source, archive, self.data)) as tar:
                files = {PurePosixPath(member.name).name: member for member in tar if member.isfile()}
                content = tar.extractfile(files[name]) if name in files else None
                if content is None:
                    raise PolygonError(f"{archive} lacks {name}. It holds {', '.join(files)}.")
                with atomic(path) as staged:
                    staged.write_bytes(content.read())
        except (OSError, EOFError, tarfile.TarError) as error:
            raise PolygonError(f"Cannot unpack {archive}: {error}") from None
        return path


def write_pairs(stem: Path, languages: Sequence[str], pairs: Pairs) -> None:
    for side, code in enumerate(languages):
        common.write_lines(Path(f"{stem}.{code}"), (pair[side] for pair in pairs))


def write_evaluation(upstream: Upstream) -> set[str]:
    """Write each pair's `val` and `test`. Returns every sentence of upstream's sets."""
    held_out: set[str] = set()
    for languages, (archive, *stems) in EVALUATION.items():
        for name, stem in zip(("val", "test"), stems, strict=True):
            pairs = upstream.pairs(stem, languages, archive)
            write_pairs(upstream.data / "-".join(languages) / name, languages, pairs[:EVALUATION_SIZE])
            held_out.update(*pairs)
    return held_out


def without(sentences: Iterable[str], *unwanted: set[str]) -> list[str]:
    """Each sentence once, less the unwanted."""
    return [line for line in dict.fromkeys(sentences) if line and not any(line in lines for lines in unwanted)]


def translations(sentences: Iterable[str], pairs: Pairs) -> set[str]:
    given = set(sentences)
    return {translation for sentence, translation in pairs if sentence in given}


def prepare(source: str, data: Path) -> None:
    upstream = Upstream(source, data)
    held_out = write_evaluation(upstream)
    of_2020 = upstream.pairs("train.hsb-de", ("de", "hsb"))
    aligned = [pair for pair in dict.fromkeys(of_2020) if held_out.isdisjoint(pair)]
    write_pairs(data / "aligned" / "train", ("de", "hsb"), aligned)

    # German takes half of the pairs and Upper Sorbian the rest. A sentence may stand in several pairs.
    de_hsb = list(dict.fromkeys(of_2020 + upstream.pairs("train2021.hsb-de", ("de", "hsb"))))
    Random(2019).shuffle(de_hsb)
    de = without((sentence for sentence, _ in de_hsb[0::2]), held_out)
    hsb = without((sentence for _, sentence in de_hsb[1::2]), held_out, translations(de, de_hsb))
    dsb = without(
        (sentence for name in LOWER_SORBIAN for sentence in upstream.lines(name)),
        held_out,
        translations(de, upstream.pairs("40194_train_dsb_de", ("de", "dsb"))),
        translations(hsb, upstream.pairs("train_dsb_hsb_62564", ("hsb", "dsb"))),
    )
    for code, sentences in zip(LANGUAGES, (de, hsb, dsb), strict=True):
        common.write_lines(data / f"train.{code}", sentences)


def training_options(args: argparse.Namespace) -> list[str]:
    pairs = list(combinations([code for code in LANGUAGES if code in args.languages], 2))
    if not pairs:
        raise PolygonError("--languages needs two or three different languages.")
    prepare(args.source, args.data_dir)
    options = ["--mono", *common.assignments(args.data_dir / "train", args.languages)]
    for pair in pairs:
        options += ["--test", *common.assignments(args.data_dir / "-".join(pair) / "test", pair)]
    return [*options, "--test_name", args.test_name]


def main(arguments: list[str]) -> int:
    parser = common.make_parser(__doc__, UPSTREAM, "data/sorbian")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=["de", "hsb"])
    parser.add_argument("--test_name", default="WMT development")
    return common.run(parser, arguments, training_options)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
