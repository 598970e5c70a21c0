"""Sets the verdicts of `polygon check` beside what references say, and times the command.

    python benchmarks/verdicts.py --data DIR [--cases tuning confirming]
    python benchmarks/verdicts.py --data DIR --time 10

DIR holds the corpora as plain text, under the names below. The measure was shaped on the tuning cases alone.
The gain is the BLEU of word-by-word translation less that of copying the source, in lower case, on `val`.
--time runs `polygon check` on the three Sorbian texts with an empty cache, then trains for so many minutes.
"""

import argparse
import json
import tempfile
from pathlib import Path
from random import Random
from typing import NamedTuple

from measuring import POLYGON, measure, row, table

from polygon_hf.bootstrap.materials import Materials
from polygon_hf.bootstrap.products import Products
from polygon_hf.bootstrap.word_by_word import WordByWord
from polygon_hf.evaluation.metrics import bleu_metric
from polygon_hf.record import Record
from polygon_hf.settings import DataOptions
from polygon_hf.text.languages import base_code
from polygon_hf.text.reading import read_lines

CAPTIONS, QUARTERS, EUROPARL = "multi30k/halves/train", "multi30k/quarters/train", "europarl/train"
SORBIAN, TANAKA, NEWS = "sorbian/train", "tanaka/train", "news/train"
TEACHER = "FacebookAI/xlm-roberta-base"
CAPTIONS_VAL, SORBIAN_VAL = "multi30k/eval/val", "sorbian/{}-{}/val"


class Case(NamedTuple):
    name: str
    texts: dict[str, str]  # by language, a file without its suffix
    references: str  # likewise, with a place for each language of a pair
    sentences: int | None = None  # of each text, if not all
    teacher: bool = False
    shuffled: bool = False  # the words within each sentence of the last text


def of(stem: str, *languages: str) -> dict[str, str]:
    return dict.fromkeys(languages, stem)


CASES = {
    "tuning": [
        Case("Captions", of(CAPTIONS, "en", "fr"), CAPTIONS_VAL),
        Case("Captions, 2,000", of(CAPTIONS, "en", "fr"), CAPTIONS_VAL, 2000),
        Case("Captions, 300", of(CAPTIONS, "en", "fr"), CAPTIONS_VAL, 300),
        Case("Captions, shuffled words", of(CAPTIONS, "en", "fr"), CAPTIONS_VAL, shuffled=True),
        Case("Captions and Europarl", {"en": CAPTIONS, "fr": EUROPARL}, CAPTIONS_VAL),
        Case("Sorbian", of(SORBIAN, "de", "hsb"), SORBIAN_VAL),
        Case("Sorbian, 15,000", of(SORBIAN, "de", "hsb"), SORBIAN_VAL, 15_000),
        Case("Sorbian, 5,000", of(SORBIAN, "de", "hsb"), SORBIAN_VAL, 5000),
        Case("Sorbian, 2,000", of(SORBIAN, "hsb", "dsb"), SORBIAN_VAL, 2000),
        Case("Tanaka", of(TANAKA, "en", "ja"), "tanaka/val"),
        Case("Tanaka, teacher", of(TANAKA, "en", "ja"), "tanaka/val", teacher=True),
        Case("News", of(NEWS, "en", "ru"), "news/val"),
        Case("One language, captions", {"en": CAPTIONS, "en-GB": "multi30k/aligned/train"}, CAPTIONS_VAL),
    ],
    "confirming": [
        Case("Captions", of(CAPTIONS, "en", "de"), CAPTIONS_VAL),
        Case("Captions, quarters", of(QUARTERS, "en", "fr", "de", "cs"), CAPTIONS_VAL),
        Case("Captions, 1,000", of(QUARTERS, "de", "cs"), CAPTIONS_VAL, 1000),
        Case("Captions, 100", of(CAPTIONS, "en", "de"), CAPTIONS_VAL, 100),
        Case("Europarl and captions", {"en": EUROPARL, "fr": CAPTIONS}, "europarl/val"),
        Case("Europarl, 50,000", of(EUROPARL, "en", "fr"), "europarl/val", 50_000),
        Case("Europarl, 3,000", of(EUROPARL, "en", "fr"), "europarl/val", 3000),
        Case("News and Europarl, 50,000", {"en": NEWS, "fr": EUROPARL}, "europarl/val", 50_000),
        Case("Tanaka and captions", {"en": TANAKA, "de": CAPTIONS}, CAPTIONS_VAL),
        Case("Sorbian, three", of(SORBIAN, "de", "hsb", "dsb"), SORBIAN_VAL),
        Case("Sorbian, 300", of(SORBIAN, "hsb", "dsb"), SORBIAN_VAL, 300),
        Case("Sorbian, 10,000", of(SORBIAN, "de", "dsb"), SORBIAN_VAL, 10_000),
        Case("Sorbian, 20,000, shuffled words", of(SORBIAN, "de", "hsb"), SORBIAN_VAL, 20_000, shuffled=True),
        Case("Tanaka, 3,000", of(TANAKA, "en", "ja"), "tanaka/val", 3000),
        Case("News, teacher", of(NEWS, "en", "ru"), "news/val", teacher=True),
        Case("One language, two subjects", {"en": NEWS, "en-GB": EUROPARL}, "europarl/val", 20_000),
        Case("Europarl and news, 30,000", {"en": EUROPARL, "ru": NEWS}, "news/val", 30_000),
    ],
}


def write_texts(case: Case, data: Path, folder: Path) -> list[str]:
    """The case's texts, as the values of --mono."""
    random = Random(0)
    for code, stem in case.texts.items():
        lines = (data / f"{stem}.{base_code(code)}").read_text("utf-8").split("\n")
        if case.sentences:
            lines = random.sample(lines, case.sentences)
        if case.shuffled and code == list(case.texts)[-1]:
            lines = [" ".join(random.sample(words, len(words))) for words in map(str.split, lines)]
        (folder / code).write_text("\n".join(lines), "utf-8")
    return [f"{code}={folder / code}" for code in case.texts]


def gain(translator: WordByWord, stem: Path, source: str, target: str) -> float:
    sentences, references = (list(read_lines(f"{stem}.{base_code(code)}")) for code in (source, target))
    translated, copied = (
        bleu_metric(target, lowercase=True).corpus_score(outputs, [references]).score
        for outputs in (translator.translate(sentences, source, target), sentences)
    )
    return translated - copied


def judge_case(case: Case, data: Path, cache_dir: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        mono, teacher = write_texts(case, data, Path(folder)), TEACHER if case.teacher else None
        products = Products(Materials(DataOptions(mono=mono, teacher=teacher, cache_dir=cache_dir or folder)))
        translator = WordByWord(products.lexicon)
        for a, b, verdict, fit, _ in products.verdicts:
            stem = data / case.references.format(a, b)
            gains = f"{gain(translator, stem, a, b):.1f}, {gain(translator, stem, b, a):.1f}"
            row(case.name, f"{a}, {b}", verdict, fit, gains)


def time_check(data: Path, minutes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        mono = [f"{code}={data / SORBIAN}.{code}" for code in ("de", "hsb", "dsb")]
        options = ["--mono", *mono, "--max_minutes", minutes, "--cache_dir", Path(folder, "cache")]
        checked = measure(*POLYGON, "check", *options, "--json")
        measure(*POLYGON, "train", *options, "--output_dir", Path(folder, "run"))
        forecast, made = json.loads(checked.out)["time"]["passes"], Record.load(Path(folder, "run")).training["passes"]
    table(f"polygon check --max_minutes {minutes:g}", "Seconds", "MiB", "Passes forecast", "Passes made", "Ratio")
    row(checked.seconds, checked.mebibytes, forecast, made, forecast / made)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--cache_dir", metavar="DIR", help="Keep the lexicons of the cases here.")
    parser.add_argument("--time", type=float, metavar="MINUTES")
    args = parser.parse_args()
    if args.time:
        time_check(args.data, args.time)
        return
    for group in args.cases:
        table(group.capitalize(), "Texts", "Pair", "Verdict", "Fit", "Gain, there and back")
        for case in CASES[group]:
            judge_case(case, args.data, args.cache_dir)


if __name__ == "__main__":
    main()
