"""polygon tables"""

from collections.abc import Sequence

from polygon_hf.cli.parsing import Parser

EPILOG = "Takes the options of `polygon train`; --mono, --test and --output_dir are needed. Run it again to resume."


def main(arguments: Sequence[str]) -> None:
    parser = Parser("tables", epilog=EPILOG)
    numbers = [1, 2, 3, 4]
    parser.add_argument("--tables", type=int, nargs="+", choices=numbers, default=numbers, help="Default: all.")
    args, others = parser.parse_known_args(arguments)

    from polygon_hf.cli.configuration import training_settings
    from polygon_hf.model.device import tune_process
    from polygon_hf.runs.tables import Tables

    tune_process()
    tables = Tables(training_settings(others))
    text = tables.run(args.tables)
    if tables.args.process_index == 0:
        print(text)
