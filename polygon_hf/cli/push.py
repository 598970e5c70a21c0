"""polygon push"""

from collections.abc import Sequence
from pathlib import Path

from polygon_hf.cli.parsing import Parser


def main(arguments: Sequence[str]) -> None:
    parser = Parser("push")
    parser.add_argument("run", type=Path, help="A finished run's folder.")
    parser.add_argument("repo_id", help="As in your-name/polygon-en-fr.")
    parser.add_argument("--public", action="store_true", help="Let everyone see it. Default: private.")
    args = parser.parse(arguments)

    from polygon_hf.hub.push import Repository
    from polygon_hf.model.loading import locate
    from polygon_hf.record import Record

    record, folder = Record.load(args.run), locate(args.run)
    print(Repository(args.repo_id, private=not args.public).push(folder, record, "Upload model"))
