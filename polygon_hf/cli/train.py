"""polygon train"""

import logging
from collections.abc import Sequence
from typing import Any

from polygon_hf.cli.parsing import Parser
from polygon_hf.record import Record
from polygon_hf.settings import PolygonOptions

logger = logging.getLogger(__name__)

EPILOG = (
    "Options of transformers.TrainingArguments for the optimiser, logs and the Hub work too, such as --report_to and "
    "--push_to_hub. One that cannot work is refused at once. A weight is a number, or a schedule of PROGRESS:VALUE "
    "points such as 0:1,0.3:0.1. An option with no default is chosen to suit the text, the device and the time."
)


def main(arguments: Sequence[str]) -> None:
    if not arguments or {"-h", "--help"} & set(arguments):
        parser = Parser("train", usage="polygon train --mono en=FILE fr=FILE --output_dir RUN [options]", epilog=EPILOG)
        parser.add_argument("--config", metavar="X", help="A YAML file of these options. Flags override it.")
        parser.add_options(PolygonOptions)
        parser.print_help()
        return
    from polygon_hf.cli.configuration import training_settings

    train(training_settings(arguments))


def train(settings: dict[str, Any]) -> Record:
    """Train as a command does: the time limit counts from the start of the process."""
    import psutil

    from polygon_hf.evaluation.caveats import caveats
    from polygon_hf.evaluation.metrics import format_scores
    from polygon_hf.model.device import tune_process
    from polygon_hf.runs.arguments import PolygonTrainingArguments
    from polygon_hf.runs.scoring import asked_scores
    from polygon_hf.runs.workflow import run_training

    tune_process()
    args = PolygonTrainingArguments(**settings)
    record = run_training(args, psutil.Process().create_time())
    if args.process_index == 0:
        if tests := asked_scores(args, record):
            print(format_scores(tests), flush=True)
        for caveat in caveats(record):
            logger.warning(caveat)
        print(f"The {'lexicon' if args.word_by_word_only else 'model'} is in {args.output_dir}")
    return record
