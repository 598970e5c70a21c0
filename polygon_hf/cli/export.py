"""polygon export"""

from collections.abc import Sequence
from pathlib import Path

from polygon_hf.cli.parsing import Parser


def main(arguments: Sequence[str]) -> None:
    parser = Parser("export")
    parser.add_argument("model", help="A run's folder, or a model id on the Hub.")
    parser.add_argument("--output_dir", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--quantization", choices=("int8", "float16", "bfloat16", "float32"), default="int8", help="Default: int8."
    )
    args = parser.parse(arguments)

    from polygon_hf.hub.export import export

    export(args.model, args.output_dir, args.quantization)
    print(f"The CTranslate2 model is in {args.output_dir}")
