"""A YAML file of training options."""

import json
from pathlib import Path
from typing import Any

import yaml

from polygon_hf.errors import PolygonError, suggest
from polygon_hf.settings import LISTS
from polygon_hf.text.reading import read_lines

MAX_CONFIG = 10_000  # lines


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


def as_flags(path: Path, known: set[str]) -> list[str]:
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
