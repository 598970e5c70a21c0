"""Training settings from the command line and a YAML file. Flags beat the file, which beats the preset."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser

from polygon_hf.cli.config_file import as_flags
from polygon_hf.cli.parsing import Extend, parse_strictly
from polygon_hf.errors import PolygonError
from polygon_hf.runs.arguments import PolygonTrainingArguments
from polygon_hf.settings import LISTS
from polygon_hf.training.recipe import TrainingSettings


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PolygonError(message)


def training_settings(arguments: Sequence[str]) -> dict[str, Any]:
    """Only the settings that were given."""
    parser = _Parser(PolygonTrainingArguments, prog="polygon train", allow_abbrev=False, conflict_handler="resolve")
    parser.add_argument("--config")
    for name in (*LISTS, "test_name"):
        parser.add_argument(*{f"--{name}", f"--{name.replace('_', '-')}"}, dest=name, nargs="+", action=Extend)
    for field in fields(TrainingSettings):
        if field.default is True:
            negations = {f"--no_{field.name}", f"--no-{field.name.replace('_', '-')}"}
            parser.add_argument(*negations, dest=field.name, action="store_false")
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    given = vars(parse_strictly(parser, arguments))
    if path := given.pop("config", None):
        flags = as_flags(Path(path), {action.dest for action in parser._actions} - {"config", "help"})
        try:
            given = vars(parser.parse_args(flags)) | given
        except PolygonError as error:
            raise PolygonError(f"{path}: {error}") from None
    return given
