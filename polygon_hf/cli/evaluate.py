"""polygon evaluate"""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from polygon_hf.cli.parsing import Parser, build
from polygon_hf.errors import PolygonError
from polygon_hf.settings import EngineOptions, FileOptions, PolygonOptions, SearchOptions


def main(arguments: Sequence[str]) -> None:
    parser = Parser("evaluate")
    parser.add_argument("model", help="A run's folder, or a model id on the Hub.")
    parser.add_argument(
        "--test", nargs="+", action="extend", required=True, metavar="LANG=FILE", help="Line-aligned files."
    )
    parser.add_argument("--lowercase", action="store_true", help="Ignore case.")
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    parser.add_argument("--save", action="store_true", help="Store the scores in the run, for its card and report.")
    parser.add_argument(
        "--test_name", default=PolygonOptions.test_name, metavar="X", help="Name of the test set, for --save."
    )
    parser.add_argument("--num_beams", type=int, default=SearchOptions.num_beams, metavar="N")
    for kind in (EngineOptions, FileOptions):
        parser.add_options(kind)
    args = parser.parse(arguments)

    from polygon_hf.evaluation.metrics import format_scores, score_directions
    from polygon_hf.hub.card import save_with_card
    from polygon_hf.inference.translator import Translator
    from polygon_hf.model.device import tune_process
    from polygon_hf.record import Record
    from polygon_hf.storage import digest
    from polygon_hf.text.sources import read_aligned

    tune_process()
    translator = Translator(args.model, **asdict(build(EngineOptions, args)))
    texts = read_aligned(args.test, "test", args.encoding, translator.languages)
    record = Record.load(Path(args.model)) if args.save else None
    if record and any(record.data.get(f"dev {code}") == digest(lines) for code, lines in texts.items()):
        raise PolygonError(
            "This text was the run's --dev set, which picked the checkpoint. It cannot be saved as a test."
        )
    scores = score_directions(
        lambda lines, a, b: translator.translate(lines, a, b, num_beams=args.num_beams), texts, args.lowercase
    )
    print(json.dumps(scores, indent=2) if args.json else format_scores(scores))
    if record:
        record.set_test(args.test_name, scores, args.num_beams)
        save_with_card(Path(args.model), record)
