"""Files and folders that appear whole or not at all, with a format version."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock

from polygon_hf.errors import PolygonError

FORMAT = 1  # of a stored thing that has no later one of its own
FORMAT_KEY = "polygon_format"
MANIFEST = "manifest.json"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def staging_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def publish(staged: Path, path: Path) -> None:
    """Flush a file or folder to the disk, then give it its name."""
    for file in [staged, *staged.rglob("*")]:
        if file.is_file():
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
    if staged.is_dir() and path.is_dir():
        path.rmdir()  # Windows renames onto no folder, not even an empty one
    staged.replace(path)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder to. It becomes `path` if the block succeeds.

    A file that replaces another has its permissions from the start.
    """
    staged = staging_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(staged)
    try:
        if path.is_file():
            staged.touch(0o600)
            shutil.copymode(path, staged)
        yield staged
        publish(staged, path)
    finally:
        remove(staged)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as staged:
        staged.write_text(text, encoding="utf-8")


def write_json(path: Path, content: dict[str, Any], version: int = FORMAT) -> None:
    write_text(path, json.dumps({FORMAT_KEY: version, **content}, ensure_ascii=False))


def read_json(path: Path, newest: int = FORMAT) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise PolygonError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict):
        raise PolygonError(f"{path} is damaged: it holds no JSON object.")
    check_format(content.pop(FORMAT_KEY, None), path, newest)
    return content


def check_format(version: object, name: object, newest: int = FORMAT) -> None:
    if not isinstance(version, int):
        raise PolygonError(f"{name} was not written by polygon_hf: it has no format version.")
    if version > newest:
        raise PolygonError(f"{name} has format {version}, and this polygon_hf reads up to {newest}. Upgrade it.")


def digest(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    state = xxhash.xxh3_128()
    with path.open("rb") as handle:
        while chunk := handle.read(1 << 20):
            state.update(chunk)
    return state.hexdigest()


def cache_root(cache_dir: str | None) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "polygon_hf"
    return Path(cache_dir or os.environ.get("POLYGON_CACHE") or default).expanduser()


def cached(cache_dir: str | None, kind: str, key: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, made once for each key, and again if it is damaged.

    Other processes wait on a file lock, which has no time limit and ends with its holder.
    """
    root = cache_root(cache_dir)
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = root / f"{kind}-{digest([FORMAT, key])}"
    with FileLock(f"{folder}.lock"):
        if not is_whole(folder):
            remove(folder)
            with atomic(folder) as staged:
                staged.mkdir()
                build(staged)
                write_manifest(staged)
    return folder


def write_manifest(folder: Path) -> None:
    """List the folder's files with their digests, so that damage can be found before they are read."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    write_json(folder / MANIFEST, {"files": {path.relative_to(folder).as_posix(): file_digest(path) for path in files}})


def is_whole(folder: Path) -> bool:
    return (folder / MANIFEST).exists() and not damaged_file(folder)


def damaged_file(folder: Path) -> Path | None:
    """The first file of the folder's manifest that is missing or has changed."""
    try:
        listed = read_json(folder / MANIFEST)["files"]
    except (PolygonError, KeyError):
        return folder / MANIFEST
    for name, expected in listed.items():
        if not (folder / name).is_file() or file_digest(folder / name) != expected:
            return folder / name
    return None
