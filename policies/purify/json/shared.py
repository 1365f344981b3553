"""Find what the objects of one JSON document have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Final

from .tree import Record, Tree

ABSENT: Final = object()  # stands in a column for a key that a record lacks
Columns = dict[str, list[Tree]]

_FEWEST_KEYS = 4  # a smaller object is easier to read in place than by name
_SHORTEST_NAMED = 120


def columns_of(records: Sequence[Record], keys: Sequence[str]) -> Columns:
    return {key: [record.get(key, ABSENT) for record in records] for key in keys}


def common_fields(columns: Columns) -> Record:
    """The fields that are equal everywhere, and so can be stated once."""
    return {key: each[0] for key, each in columns.items() if each.count(each[0]) == len(each)}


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
