"""The runs behind the paper's four tables, and their results as Markdown."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

from polygon_hf.errors import PolygonError
from polygon_hf.evaluation.metrics import paired_bootstrap, signatures
from polygon_hf.evaluation.sets import read_test_sets
from polygon_hf.record import OUTPUTS, Record
from polygon_hf.runs.arguments import PolygonTrainingArguments
from polygon_hf.runs.presets import PRESETS
from polygon_hf.runs.workflow import run_training
from polygon_hf.settings import NEXT_SET
from polygon_hf.storage import write_text
from polygon_hf.text.reading import read_lines
from polygon_hf.text.sources import parse_assignments, parse_sets

logger = logging.getLogger(__name__)

SIGNIFICANT = 0.05
MULTILINGUAL = ("polygon-paper", "polygon")
# For Table 4. The default form draws no samples where no route is stronger than an edge, so K would change nothing.
ANCHORED = {"trilingual_form": "anchored", "trilingual_weight": "0:0,0.5:0,0.5:0.5"}


@dataclass(frozen=True)
class System:
    """One run. Equal systems in different tables share a folder."""

    languages: tuple[str, ...]
    preset: str
    share: float = 1.0  # of the time or steps
    samples: int | None = None
    anchored: bool = False

    @property
    def name(self) -> str:
        extras = [f"share{self.share:g}"] * (self.share != 1) + [f"k{self.samples}"] * bool(self.samples)
        return "_".join([self.preset, *self.languages, *extras, *["anchored"] * self.anchored])


Table = tuple[str, dict[str, list[System]]]  # a title, and the runs of each row. The first row is the baseline.


@dataclass
class Tables:
    settings: dict[str, Any]  # of `polygon train`; they override every preset alike
    languages: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        args = PolygonTrainingArguments(**self.settings)
        self.languages = tuple(dict(parse_assignments(args.mono, "mono")))
        tests = read_test_sets(args.test, args.test_name, args.encoding, list(self.languages))
        if len(tests) != 1 or set(tests[0].texts) != set(self.languages):
            raise PolygonError("--test needs one set, with a file for every language of --mono.")
        self.test_name, self.references = tests[0].name, tests[0].texts
        if args.parallel or args.word_list or args.init_from or args.push_to_hub:
            raise PolygonError("The tables take no --parallel, --word_list, --init_from or --push_to_hub.")
        self.args, self.preset, self.folder = args, args.preset or "polygon", Path(str(args.output_dir))

    def design(self, number: int) -> Table:
        three, preset = self.languages[:3], self.preset
        if number > 1 and len(three) < 3:
            raise PolygonError(f"Table {number} needs three or more languages. With two, pass --tables 1.")

        def pairs(languages: Sequence[str], preset: str, share: float = 1.0) -> list[System]:
            return [System(pair, preset, share) for pair in combinations(languages, 2)]

        if number == 1:
            names = sorted(PRESETS, key=lambda name: (name != "lample2018b", name in MULTILINGUAL, name == "polygon"))
            return "Systems", {
                name: [System(three, name)] if name in MULTILINGUAL else pairs(three, name) for name in names
            }
        if number == 2:
            added = {
                ", ".join(self.languages[:n]): [System(self.languages[:n], preset)]
                for n in range(3, len(self.languages) + 1)
            }
            return "Languages added one at a time", {"bilingual": pairs(three, preset, 0.5)} | added
        if number == 3:
            rows = {"bilingual": pairs(self.languages, preset, 0.5), "one model": [System(self.languages, preset)]}
            return "All directions against bilingual models", rows
        anchored = self.args.trilingual_form == "routed" and "trilingual_form" not in self.settings
        samples = {k: None if k == self.args.num_samples else k for k in range(1, 6)}
        rows = {f"K = {k}": [System(three, preset, samples=samples[k], anchored=anchored)] for k in samples}
        return "Importance samples" + ", with the anchored loss" * anchored, rows

    def run(self, numbers: Sequence[int]) -> str:
        """Train whatever is not finished. Each table goes into tables.md as it is done, beside those there."""
        sections = {}
        for number, (title, rows) in [(number, self.design(number)) for number in numbers]:
            records = {system: self._train(system) for systems in rows.values() for system in systems}
            sections[number] = f"## Table {number}: {title}\n\n{self._format(rows, records)}"
            if self.args.process_index == 0:
                _merge(self.folder / "tables.md", sections)
        return "\n".join(sections.values())

    def _train(self, system: System) -> Record:
        settings: dict[str, Any] = self.settings | {
            "preset": system.preset,
            "output_dir": str(self.folder / system.name),
            "keep_samples": True,  # the tests of significance read the translations
        }
        if system.anchored:
            settings = ANCHORED | settings
        settings["dev"] = []
        for files in parse_sets(self.args.dev, "dev"):
            kept = [f"{code}={place}" for code, place in files if code in system.languages]
            settings["dev"] += [*kept, NEXT_SET] if len(kept) > 1 else []
        for option in ("mono", "test", "embeddings"):
            settings[option] = [
                item for item in getattr(self.args, option) if item.partition("=")[0] in system.languages
            ]
        if self.args.max_minutes:
            settings["max_minutes"] = self.args.max_minutes * system.share
        if self.args.max_steps > 0:
            settings["max_steps"] = max(1, round(self.args.max_steps * system.share))
        if system.samples:
            settings["num_samples"] = system.samples
        logger.info("== %s", system.name)
        record = run_training(PolygonTrainingArguments(**settings))
        out_of_time = self.test_name not in record.tests
        return run_training(PolygonTrainingArguments(**settings)) if out_of_time else record

    def _format(self, rows: Mapping[str, list[System]], records: Mapping[System, Record]) -> str:
        tests = {system: record.tests[self.test_name] for system, record in records.items()}
        owners = {label: {d: system for system in systems for d in tests[system]} for label, systems in rows.items()}
        first, *_ = owners.values()

        def outputs(system: System, name: str) -> list[str]:
            return list(read_lines(self.folder / system.name / OUTPUTS / tests[system][name]["outputs"]))

        lines = [["", *(name.replace(">", "→") for name in first), "mean", "minutes"], ["---"] * (len(first) + 3)]
        for label, own in owners.items():
            scores, cells = [tests[own[name]][name]["bleu"] for name in first], []
            for name, bleu in zip(first, scores, strict=True):
                target, same = name.partition(">")[2], own is first
                p = (
                    1.0
                    if same
                    else paired_bootstrap(
                        outputs(first[name], name),
                        outputs(own[name], name),
                        self.references[target],
                        target,
                        self.args.lowercase,
                    )
                )
                cells.append(f"{bleu:.1f}" + "\\*" * (p < SIGNIFICANT))
            minutes = sum(records[system].training["minutes"] for system in rows[label])
            lines.append([label, *cells, f"{fmean(scores):.2f}", f"{minutes:.1f}"])
        record = next(iter(records.values()))
        signature = signatures(*tests.values())[0]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + (
            f"\n\\* differs from the first row (paired bootstrap, p < {SIGNIFICANT}). Minutes are wall time, "
            f"summed over a row's runs, on {record.training['hardware']}. `{signature}`\n"
        )


def _merge(path: Path, sections: Mapping[int, str]) -> None:
    stored = path.read_text("utf-8", errors="replace") if path.exists() else ""
    found = re.finditer(r"^## Table (\d+):.*?(?=^## Table |\Z)", stored, re.MULTILINE | re.DOTALL)
    merged = {int(section[1]): section[0].rstrip() + "\n" for section in found} | dict(sections)
    write_text(path, "\n".join(merged[number] for number in sorted(merged)))
