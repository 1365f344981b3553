"""Find what the objects of one JSON document have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from .tree import Record, Tree

ABSENT: Final = object()  # stands in a column for a key that a record lacks
Columns = dict[str, list[Tree]]

_FEWEST_KEYS = 4  # a smaller object is easier to read in place than by name
_SHORTEST_NAMED = 120
_MOST_TEMPLATE_KEYS = 150  # each link is tried against every other key
_LONGEST_LINK = 500


@dataclass(frozen=True)
class Template:
    """A link that is `parts`, joined by the value of `key` in the same object."""

    parts: tuple[str, ...]
    key: str

    def __str__(self) -> str:
        return f"${{{self.key}}}".join(self.parts)


def columns_of(records: Sequence[Record], keys: Sequence[str]) -> Columns:
    return {key: [record.get(key, ABSENT) for record in records] for key in keys}


def common_fields(columns: Columns) -> Record:
    """The fields that can be stated once: equal everywhere, or links built in the same way."""
    common: Record = {}
    for key, column in columns.items():
        first = column[0]
        if column.count(first) == len(column):
            common[key] = first
    if len(columns) > _MOST_TEMPLATE_KEYS:
        return common
    # A link can only build on a key that stays in the object, so links join the bases in order.
    bases = [key for key in columns if key not in common and not _is_link(columns[key][0])]
    for key, column in columns.items():
        if key not in common and _is_link(column[0]):
            templates = (_template(column, base, columns[base]) for base in bases)
            if template := next(filter(None, templates), None):
                common[key] = template
            else:
                bases.append(key)
    return {key: common[key] for key in columns if key in common}


def _is_link(value: Tree) -> bool:
    return type(value) is str and len(value) < _LONGEST_LINK and "://" in value[:12]


def _template(links: list[Tree], key: str, values: list[Tree]) -> Template | None:
    parts: list[str] = []
    for link, value in zip(links, values, strict=True):
        text = value.decode() if type(value) is bytes else value
        if not (type(text) is str and text and type(link) is str):
            return None
        parts = parts or link.split(text)
        if len(parts) == 1 or text.join(parts) != link:
            return None
    return Template(tuple(parts), key)


class Repeats:
    """Sub-objects that occur more than once."""

    def __init__(self, tree: Tree) -> None:
        self._spelling: dict[int, str] = {}
        self._count: Counter[str] = Counter()
        self._visit(tree)

    def identity(self, record: Record) -> str | None:
        """What all the copies of a repeated object have in common; None for any other."""
        spelling = self._spelling.get(id(record), "")
        return spelling if self._count[spelling] > 1 and len(spelling) >= _SHORTEST_NAMED else None

    def _visit(self, tree: Tree) -> None:
        """The items of an array are rows, so only an object's values can count as repeats."""
        pending = [tree]
        for node in pending:
            if type(node) is list:
                pending += node
            elif type(node) is dict:
                for value in node.values():
                    if type(value) is list or (type(value) is dict and self._is_new(value)):
                        pending.append(value)

    def _is_new(self, record: Record) -> bool:
        if len(record) < _FEWEST_KEYS:
            return True
        spelling = self._spelling[id(record)] = repr(record)
        self._count[spelling] += 1
        return self._count[spelling] == 1
