"""polygon translate"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO

from polygon_hf.cli.parsing import Parser, build
from polygon_hf.errors import PolygonError
from polygon_hf.settings import EngineOptions, FileOptions, SearchOptions


def main(arguments: Sequence[str]) -> None:
    parser = Parser("translate")
    parser.add_argument("model", help="A run's folder, or a model id on the Hub.")
    parser.add_argument("--src_lang", "--src-lang", required=True, metavar="X")
    parser.add_argument("--tgt_lang", "--tgt-lang", required=True, metavar="X")
    parser.add_argument("--input", default="-", metavar="FILE", help="Default: standard input.")
    parser.add_argument("--output", default="-", metavar="FILE", help="Default: standard output.")
    parser.add_argument("--n_best", type=int, metavar="N", help="Write each line as JSON: N translations with scores.")
    for kind in (SearchOptions, EngineOptions, FileOptions):
        parser.add_options(kind)
    args = parser.parse(arguments)
    search = build(SearchOptions, args)
    search.check(1 if args.n_best is None else args.n_best)
    source, target = Path(args.input), Path(args.output)
    if args.input != "-" and not source.exists():
        raise PolygonError(f"No such file: {args.input}")
    if args.input != "-" and target.is_file() and source.samefile(target):
        raise PolygonError("--output is the same file as --input, and would replace it.")

    from tqdm import tqdm

    from polygon_hf.inference.translator import CHUNK, Translator
    from polygon_hf.model.device import tune_process
    from polygon_hf.text.reading import read_blocks

    tune_process()
    translator = Translator(args.model, **asdict(build(EngineOptions, args)))
    translator.check(args.src_lang, search.via, args.tgt_lang)
    # A file is read through once, so that a bad line is found before the long work.
    total = sum(map(len, read_blocks(source, args.encoding))) if args.input != "-" and source.is_file() else None
    quiet = not sys.stderr.isatty() or (args.output == "-" and sys.stdout.isatty())
    with _writer(args.output) as file, tqdm(total=total, unit=" lines", delay=2, disable=quiet) as bar:
        for block in read_blocks(args.input, args.encoding):
            for start in range(0, len(block), CHUNK):
                lines = block[start : start + CHUNK]
                for best in translator.n_best(lines, args.src_lang, args.tgt_lang, args.n_best or 1, **asdict(search)):
                    line = json.dumps([t._asdict() for t in best], ensure_ascii=False) if args.n_best else best[0].text
                    file.write(line.encode() + b"\n")
                file.flush()
                bar.update(len(lines))


@contextmanager
def _writer(name: str) -> Iterator[IO[bytes]]:
    """A file appears only when it is complete, so a failure leaves an earlier one as it was."""
    from xopen import xopen

    from polygon_hf.storage import atomic

    path = Path(name)
    if name == "-":
        yield sys.stdout.buffer
    elif (descriptor := _open_descriptor(path)) is not None:
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream
    elif path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
    else:
        kind = {".gz": "gz", ".xz": "xz", ".bz2": "bz2"}.get(path.suffix)
        with atomic(path.resolve()) as staged, xopen(staged, "wb", format=kind, threads=0) as file:
            yield file


def _open_descriptor(path: Path) -> int | None:
    """That of /dev/stdout and its kin. The shell opened the file behind it, perhaps to append, so it must stay."""
    if path.name.isdigit() and path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
