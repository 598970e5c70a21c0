"""The YAML or TOML at the top of a Markdown file. Only its title and summary are prose."""

import json
import re
from contextlib import suppress

import yaml

from polygon_hf.documents.prose import Translate, translate_plain

FRONT_MATTER = re.compile(r"---[ \t\r]*\n(?=\S)(?s:.*?)\n(?:---|\.\.\.)[ \t\r]*(?:\n|\Z)|\+\+\+\r?\n(?s:.*?)\n\+\+\+")
_FIELD = re.compile(
    r"^((?:title|subtitle|description|summary|excerpt) *(?::[ \t]+|= *(?=\")))"
    r"([^\s&*!|>\[{#][^\r\n]{0,2000}+)(?=\r?\n(?![ \t]))",
    re.MULTILINE,
)


def rewrite(text: str, translate: Translate) -> str:
    def rewrite_field(field: re.Match[str]) -> str:
        key, raw = field.groups()
        scalar = _scalar(raw)
        if scalar is None or (translation := translate_plain(scalar.value, translate)) == scalar.value:
            return field[0]
        unquoted = None if scalar.style else _scalar(translation)
        spelt = (
            translation if unquoted and unquoted.value == translation else json.dumps(translation, ensure_ascii=False)
        )
        return key + spelt + raw[scalar.end_mark.index :]

    return _FIELD.sub(rewrite_field, text)


def _scalar(raw: str) -> yaml.ScalarNode | None:
    """The string that `raw` spells, if it is one."""
    with suppress(yaml.YAMLError, RecursionError):
        node = yaml.compose(raw, yaml.SafeLoader)
        if isinstance(node, yaml.ScalarNode) and node.tag.endswith(":str"):
            return node
    return None
