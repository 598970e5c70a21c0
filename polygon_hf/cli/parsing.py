"""Argument parsing that is quick to start, and names the nearest option when one is unknown."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Literal, NoReturn, get_args, get_origin

from polygon_hf.cli import VERBS
from polygon_hf.errors import PolygonError, suggest
from polygon_hf.settings import NEXT_SET, SETS


def parse_strictly(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    known = [option for action in parser._actions for option in action.option_strings]
    for argument in arguments:
        if argument.startswith("--") and (name := argument.partition("=")[0]) not in known:
            raise PolygonError(f"Unknown option {name}.{suggest(name, known)}")
    return parser.parse_args(arguments)


class Extend(argparse.Action):
    """A repeated list option adds to the list. Where it takes aligned files, two or more start a new set."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, [])
        new_set = self.dest in SETS and len(earlier) > 1 and len(values) > 1
        setattr(namespace, self.dest, [*earlier, *[NEXT_SET] * new_set, *values])


class Parser(argparse.ArgumentParser):
    def __init__(self, verb: str, **options: Any) -> None:
        super().__init__(f"polygon {verb}", description=VERBS[verb], allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise PolygonError(message)

    def add_options(self, kind: Any) -> None:
        """An option for each field of one of our dataclasses, as HfArgumentParser makes them."""
        defaults = kind()
        for field in fields(kind):
            default, inner = getattr(defaults, field.name), get_args(field.type)
            how: dict[str, Any] = {"type": inner[0] if inner else field.type, "metavar": "X"}
            if get_origin(field.type) is Literal:
                how = {"choices": inner}
            elif get_origin(field.type) is list:
                how |= {"nargs": "+", "action": Extend}
            elif field.type is bool:
                how = {"type": str.lower, "nargs": "?", "const": "true", "choices": ("true", "false")}
            text = field.metadata["help"] + ("" if default in (None, []) else f" Default: {default}.")
            names = dict.fromkeys([f"--{field.name}", f"--{field.name.replace('_', '-')}"])
            first, *others = names
            self.add_argument(first, default=default, help=text, **how)
            for alias in others:
                self.add_argument(alias, default=argparse.SUPPRESS, help=argparse.SUPPRESS, **how)

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        return parse_strictly(self, arguments)


def build(kind: Any, parsed: argparse.Namespace) -> Any:
    values = {field.name: (field.type, getattr(parsed, field.name)) for field in fields(kind)}
    return kind(
        **{name: value in (True, "true") if typed is bool else value for name, (typed, value) in values.items()}
    )
