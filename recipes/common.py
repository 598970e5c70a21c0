"""What the recipes share: their options, downloads, and the call to `polygon train`."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.request import urlopen

from polygon_hf import PolygonError, cli
from polygon_hf.storage import atomic, write_text


def make_parser(description: str | None, upstream: str, data_dir: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, allow_abbrev=False, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--source", default=upstream, help="An address or a folder with upstream's files.")
    parser.add_argument("--data_dir", type=Path, default=Path(data_dir))
    parser.add_argument("--prepare_only", action="store_true")
    return parser


def run(
    parser: argparse.ArgumentParser, arguments: list[str], prepare: Callable[[argparse.Namespace], list[str]]
) -> int:
    """`prepare` writes the data and returns the options that name it. Unknown arguments go to `polygon train` too."""
    args, others = parser.parse_known_args(arguments)
    try:
        options = prepare(args)
    except PolygonError as error:
        parser.exit(2, f"error: {error}\n")
    return 0 if args.prepare_only else cli.main(["train", *options, *others])


def fetch(source: str, name: str, data: Path) -> Path:
    """Upstream's file: in the folder `source`, or downloaded once from that address."""
    if "://" not in source:
        return Path(source).expanduser() / name
    path = data / "raw" / name
    if not path.exists():
        try:
            with urlopen(f"{source}/{name}", timeout=60) as response, atomic(path) as staged:
                staged.write_bytes(response.read())
        except OSError as error:
            raise PolygonError(f"Cannot download {source}/{name}: {error}. Pass a folder as --source.") from None
    return path


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(line + "\n" for line in lines))


def assignments(stem: Path, languages: Iterable[str]) -> list[str]:
    """["en=STEM.en", "fr=STEM.fr"]"""
    return [f"{code}={stem}.{code}" for code in languages]
