"""Training settings from the command line and a YAML file. Flags beat the file, which beats the preset."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml
from transformers import HfArgumentParser

from polygon_hf.cli.parsing import parse_strictly
from polygon_hf.errors import PolygonError, suggest
from polygon_hf.text.reading import read_lines
from polygon_hf.training.arguments import PolygonTrainingArguments

LISTS = ("mono", "parallel", "word_list", "embeddings", "dev", "test")
MAX_CONFIG = 10_000  # lines


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PolygonError(message)


class _Extend(argparse.Action):
    """A repeated list option adds to the list. Each --parallel starts a new set of aligned files."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, [])
        setattr(namespace, self.dest, [*earlier, *["+"] * bool(earlier and self.dest == "parallel"), *values])


def training_settings(arguments: Sequence[str]) -> dict[str, Any]:
    """Only the settings that were given."""
    parser = _Parser(PolygonTrainingArguments, prog="polygon train", allow_abbrev=False, conflict_handler="resolve")
    parser.add_argument("--config")
    for name in LISTS:
        parser.add_argument(*{f"--{name}", f"--{name.replace('_', '-')}"}, dest=name, nargs="+", action=_Extend)
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    given = vars(parse_strictly(parser, arguments))
    if path := given.pop("config", None):
        flags = _as_flags(Path(path), {action.dest for action in parser._actions} - {"config", "help"})
        try:
            given = vars(parser.parse_args(flags)) | given
        except PolygonError as error:
            raise PolygonError(f"{path}: {error}") from None
    return given


class _Loader(yaml.BaseLoader):
    """Builds only strings, lists and mappings: `no` stays Norwegian, and a file can run no code."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [str(key.value) for key, _ in node.value]
        for i, key in enumerate(keys):
            if key in keys[:i]:
                raise yaml.MarkedYAMLError(problem=f"{key} is set twice", problem_mark=node.value[i][0].start_mark)
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not supported", problem_mark=self.peek_event().start_mark)
        return super().compose_node(parent, index)


def _as_flags(path: Path, known: set[str]) -> list[str]:
    """The file's settings as flags, so that both are checked in the same way."""
    lines = [
        line.replace("\xa0", " ").expandtabs(2)
        for line, _ in zip(read_lines(path), range(MAX_CONFIG + 1), strict=False)
    ]
    if len(lines) > MAX_CONFIG:
        raise PolygonError(f"{path} has more than {MAX_CONFIG:,} lines, and cannot be a config file.")
    try:
        content = yaml.load("\n".join(lines), _Loader) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Write a Windows path without double quotes." if "escape" in str(error) else ""
        raise PolygonError(f"{path}, line {line}: {error.problem}.{hint}") from None
    except yaml.YAMLError as error:
        raise PolygonError(f"{path}: {error}") from None
    if not isinstance(content, dict):
        raise PolygonError(f"{path} must hold lines of the form option: value.")
    flags = []
    for written, value in content.items():
        if (key := written.replace("-", "_")) not in known:
            raise PolygonError(f"{path}: unknown key {written}.{suggest(key.lower(), known)}")
        if value in ("", "null", "~", [], {}):
            continue
        if key in LISTS:
            for group in value if isinstance(value, list) and not isinstance(value[0], str) else [value]:
                flags += [f"--{key}", *_assignments(group)]
        elif isinstance(value, list):
            flags += [f"--{key}", *map(str, value)]
        else:
            flags.append(f"--{key}={json.dumps(value) if isinstance(value, dict) else value}")
    return flags


def _assignments(group: Any) -> list[str]:
    if isinstance(group, dict):
        return [
            f"{code}={place}"
            for code, places in group.items()
            for place in ([places] if isinstance(places, str) else places)
        ]
    return group.split() if isinstance(group, str) else list(map(str, group))
