"""A tree of elements that remember how the file spells them, so that only their prose need change."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_ATTRIBUTE = re.compile(r"""(?<![^\s"'/])([^\s/>=]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]++)""")


class Text(NamedTuple):
    text: str
    raw: str


@dataclass(slots=True)
class Node:
    name: str  # empty for a comment and the like
    attributes: dict[str, str]
    opening: str
    closing: str = ""
    children: list["Node | Text"] = field(default_factory=list)

    @property
    def raw(self) -> str:
        return self.around(lambda child: child.raw)

    def around(self, rewrite: Callable[["Node"], str]) -> str:
        """The element's markup, with that of each element directly inside it from `rewrite`."""
        inner = [child.raw if isinstance(child, Text) else rewrite(child) for child in self.children]
        return self.opening + "".join(inner) + self.closing

    def elements(self, *names: str) -> Iterator["Node"]:
        """Those directly inside it: all, or those that have one of these names."""
        return (child for child in self.children if isinstance(child, Node) and (child.name in names or not names))

    def first(self, name: str) -> "Node | None":
        return next(self.elements(name), None)

    @property
    def text(self) -> str:
        return "".join([child.text for child in self.children])


def with_attributes(tag: str, values: dict[str, str]) -> str:
    """A start tag in which these attributes have these values. The others keep their spelling."""
    if not values:
        return tag
    missing = dict(values)

    def spell(name: str, value: str) -> str:
        escaped = html.escape(value, quote=False).replace('"', "&quot;")
        return f'{name}="{escaped}"'

    def replace(match: re.Match[str]) -> str:
        name = match[1] if match[1] in missing else match[1].lower()
        return spell(match[1], missing.pop(name)) if name in missing else match[0]

    tag = _ATTRIBUTE.sub(replace, tag)
    end = len(tag) - (2 if tag.endswith("/>") else 1)
    return tag[:end] + "".join(" " + spell(name, value) for name, value in missing.items()) + tag[end:]


def escape(text: str) -> str:
    return html.escape(text, quote=False)
