"""polygon check"""

import json
from collections.abc import Sequence
from dataclasses import asdict

from polygon_hf.cli.parsing import Parser

EPILOG = (
    "Takes the options of `polygon train`, and needs only --mono. With --max_minutes, it says how many passes over "
    "the text that allows. It writes only to the cache, so `polygon train` then starts at once."
)


def main(arguments: Sequence[str]) -> None:
    parser = Parser("check", usage="polygon check --mono en=FILE fr=FILE [--json] [options]", epilog=EPILOG)
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    own, others = parser.parse_known_args(arguments or ["--help"])

    import psutil

    from polygon_hf.cli.configuration import training_settings
    from polygon_hf.model.device import tune_process
    from polygon_hf.runs.arguments import PolygonTrainingArguments
    from polygon_hf.runs.check import check

    tune_process()
    settings = training_settings(others)
    settings.setdefault("output_dir", ".")  # nothing is written there
    found = check(PolygonTrainingArguments(**settings), psutil.Process().create_time())
    print(json.dumps(asdict(found), indent=2) if own.json else found)
