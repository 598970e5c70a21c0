"""polygon report"""

from collections.abc import Sequence
from pathlib import Path

from polygon_hf.cli.parsing import Parser


def main(arguments: Sequence[str]) -> None:
    parser = Parser("report")
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    parser.add_argument(
        "--output", type=Path, default=Path("report.html"), metavar="FILE", help="Default: report.html."
    )
    parser.add_argument("--samples", action="store_true", help="Show the sample translations that a run kept.")
    args = parser.parse(arguments)

    from polygon_hf.evaluation.report import write_report

    write_report(args.runs, args.output, args.samples)
    print(f"The report is in {args.output}")
