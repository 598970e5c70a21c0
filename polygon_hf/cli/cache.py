"""polygon cache"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from polygon_hf.cli.parsing import Parser

# Nothing else is touched, since --cache_dir may name a folder that holds other things too.
ENTRY = re.compile(r"\.?(?P<name>(?P<kind>.+)-[0-9a-f]{32})(?P<ending>\.partial|\.lock)?")


def main(arguments: Sequence[str]) -> None:
    parser = Parser("cache")
    parser.add_argument("--clear", action="store_true", help="Delete it all. A later run prepares its text again.")
    parser.add_argument("--cache_dir", metavar="DIR", help="Default: $POLYGON_CACHE or ~/.cache/polygon_hf.")
    args = parser.parse(arguments)

    from tqdm import tqdm

    from polygon_hf.storage import cache_root

    root = cache_root(args.cache_dir)
    if args.clear:
        _clear(root)
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for path, entry in _entries(root).items():
        if path.is_dir():
            counts[entry["kind"]] += 1
            sizes[entry["kind"]] += sum(file.stat().st_size for file in path.rglob("*"))
    print(f"{root} holds {tqdm.format_sizeof(sizes.total(), 'B')}." if counts else f"{root} holds no prepared data.")
    for kind, size in sizes.most_common():
        print(f"{tqdm.format_sizeof(size, 'B'):>8}  {counts[kind]} x {kind}")


def _entries(root: Path) -> dict[Path, re.Match[str]]:
    return {path: entry for path in root.glob("*") if (entry := ENTRY.fullmatch(path.name))}


def _clear(root: Path) -> None:
    from filelock import FileLock, Timeout

    from polygon_hf.storage import remove, staging_path

    for name in sorted({entry["name"] for entry in _entries(root).values()}):
        lock = root / f"{name}.lock"
        try:
            with FileLock(lock, timeout=0):
                remove(root / name)
                remove(staging_path(root / name))
        except Timeout:
            print(f"A run is writing {name}, so it stays.")
        else:
            remove(lock)
