"""polygon lexicon"""

from collections.abc import Sequence
from pathlib import Path

from polygon_hf.cli.parsing import Parser, build
from polygon_hf.errors import PolygonError
from polygon_hf.settings import DataOptions


def main(arguments: Sequence[str]) -> None:
    parser = Parser("lexicon")
    parser.add_argument("--output_dir", type=Path, required=True, metavar="DIR", help="Gets en-fr.tsv and the like.")
    parser.add_options(DataOptions)
    args = parser.parse(arguments)
    options = build(DataOptions, args)
    options.check()
    if args.output_dir.is_file() or any(args.output_dir.glob("*-*.tsv")):
        raise PolygonError(f"{args.output_dir} already holds a lexicon or is a file. Choose another --output_dir.")

    from polygon_hf.bootstrap.materials import Materials
    from polygon_hf.bootstrap.products import Products
    from polygon_hf.model.device import tune_process

    tune_process()
    Products(Materials(options)).lexicon.write_tables(args.output_dir)
    print(f"The lexicons are in {args.output_dir}")
