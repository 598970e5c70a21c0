"""polygon evaluate"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polygon_hf.cli.parsing import Extend, Parser, build
from polygon_hf.errors import PolygonError
from polygon_hf.settings import UNNAMED, EngineOptions, FileOptions, SearchOptions


def main(arguments: Sequence[str]) -> None:
    parser = Parser("evaluate")
    parser.add_argument("model", help="A run's folder, or a model id on the Hub.")
    several: dict[str, Any] = {"nargs": "+", "action": Extend, "default": []}
    parser.add_argument(
        "--test", required=True, metavar="LANG=FILE", help="Line-aligned files. Repeat for more sets.", **several
    )
    parser.add_argument(
        "--test_name", metavar="X", help=f"Name of the sets, or one name for each. Default: {UNNAMED}.", **several
    )
    parser.add_argument("--lowercase", action="store_true", help="Ignore case.")
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    parser.add_argument("--save", action="store_true", help="Add the scores to the run, for its card and report.")
    parser.add_argument("--output_dir", type=Path, metavar="DIR", help="Write the translations, as DIR/en.fr.txt.")
    parser.add_argument("--cache_dir", metavar="DIR", help="The run's cache, which has its lexicon and its text.")
    parser.add_argument("--num_beams", type=int, default=SearchOptions.num_beams, metavar="N")
    for kind in (EngineOptions, FileOptions):
        parser.add_options(kind)
    args = parser.parse(arguments)
    SearchOptions(args.num_beams).check()
    if args.output_dir and (args.output_dir.is_file() or any(args.output_dir.glob("*.*.txt"))):
        raise PolygonError(f"{args.output_dir} already holds translations or is a file. Choose another --output_dir.")

    from polygon_hf.evaluation.caveats import below_baselines
    from polygon_hf.evaluation.metrics import format_scores
    from polygon_hf.evaluation.sets import read_test_sets
    from polygon_hf.model.device import tune_process
    from polygon_hf.runs.evaluating import Evaluator

    tune_process()
    evaluator = Evaluator(args.model, build(EngineOptions, args), args.num_beams, args.cache_dir)
    sets = read_test_sets(args.test, args.test_name, args.encoding, evaluator.languages)
    tests = evaluator.evaluate(sets, args.lowercase, args.save, args.output_dir)
    if args.json:
        print(json.dumps(tests if len(tests) > 1 else tests[sets[0].name], indent=2))
    else:
        print(format_scores(tests), *below_baselines(tests), sep="\n")
