"""Write a JSON value in a short notation that keeps every value and says what shape it had.

    {total=2 items=[2 objects, each with {state=open}, as rows of id,title,user.login:
    7,Fix the build,ada
    9,"Docs, again",bo]}

A string goes without quotes only where it cannot be taken for anything else.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from itertools import chain, islice

from ..base import marker
from .shared import ABSENT, Columns, Repeats, columns_of, common_fields
from .tree import Record, Tree, minified, quoted

SHORT_FORM = "in short form"

_NOT_A_STRING = r"(?!(?:true|false|null|NaN|Infinity|\d++(?:\.\d++)?(?:[eE][-+]?\d++)?)\Z)"
_WORD = re.compile(rf"{_NOT_A_STRING}[\w#@/][\w#@/.:+%?&~-]{{0,300}}+")
_PHRASE = re.compile(rf"{_NOT_A_STRING}[\w#@/][\w#@/.:+%?&~'()= -]{{0,300}}+(?<! )")
_KEY = re.compile(r"[\w@][\w@:-]{0,100}+")  # no dots, which join the keys of a nested column
_UNPRINTABLE = re.compile(r'[\x00-\x08\x0b\x0c\x0e-\x1f]|\r(?!\n)|"""|"\Z')
_HEADING = re.compile(r"\d (?:arrays of )?objects| as rows of |\} and:")
_PLAIN_TABLE = re.compile(r"[\[{](\d{1,9}) objects")
_DEFINITION = re.compile(r"\$\w{1,40}=")

_WIDEST = 16  # columns; in a longer row a reader loses track of which value is which
_WIDEST_NESTED = 6
_SHORTEST_TEXT = 120  # a string this long keeps its line breaks
_LONGEST_CELL = 250
_LINE = 100  # a longer field gets its own line, so that a later result can refer to the unchanged


def notation(tree: Tree, title: str, *, introduced: bool, cut: str = "") -> str:
    """Once the notation has been `introduced` to the model, only its rarer parts are announced."""
    writer = _Writer(Repeats(tree))
    body = writer.value(tree)
    legend = [f"{title} {SHORT_FORM}"]
    if writer.definitions:
        legend.append("each $name is defined first")
    if cut:
        legend.append(cut)
    if introduced and len(legend) == 1:
        return body
    return "\n".join([marker("; ".join(legend)), *writer.definitions, body])


def depends_on(line: str) -> float:
    """How many of the lines below cannot be read without this one."""
    if _DEFINITION.match(line):
        return math.inf
    if line[-1:] != ":" or not _HEADING.search(line):
        return 0
    table = _PLAIN_TABLE.search(line)
    return int(table[1]) if table and " as rows of " in line else math.inf


class _Writer:
    def __init__(self, repeats: Repeats) -> None:
        self.definitions: list[str] = []
        self._repeats = repeats
        self._names: dict[object, str] = {}
        self._numbers: Counter[str] = Counter()

    def value(self, tree: Tree, key: str = "") -> str:
        if type(tree) is str:
            return _string(tree)
        if type(tree) is list:
            return self._array(tree)
        if type(tree) is not dict:
            return minified(tree)
        if (identity := self._repeats.identity(tree)) is None:
            return self._object(tree)
        return self._names.get(identity) or self._define(identity, key, self._object(tree))

    def _inline(self, tree: Tree, key: str) -> str:
        """A value on one line, as a row needs it."""
        if type(tree) is list:
            return "[" + ",".join(self._inline(item, key) for item in tree) + "]"
        if type(tree) is dict and not self._repeats.identity(tree):
            return "{" + " ".join(f"{_key(k)}={self._inline(v, k)}" for k, v in tree.items()) + "}"
        return quoted(tree) if _is_text(tree) else self.value(tree, key)

    def _define(self, identity: object, key: str, text: str) -> str:
        stem = re.sub(r"[^A-Za-z_]", "", key[:30]) or "object"
        self._numbers[stem] += 1
        name = self._names[identity] = f"${stem}{self._numbers[stem]}"
        self.definitions.append(f"{name}={text}")
        return name

    def _object(self, record: Record) -> str:
        return self._keyed_table(record) or self._fields(record)

    def _fields(self, record: Record) -> str:
        pieces: list[str] = []
        apart = False
        for key, value in record.items():
            field = f"{_key(key)}={self.value(value, key)}"
            own_line = len(field) > _LINE or "\n" in field
            pieces += "\n" if apart or own_line else " ", field
            apart = own_line
        return "{" + "".join(pieces[1:]) + "}"

    def _array(self, items: list[Tree]) -> str:
        if table := self._table(items):
            head, rows = table
            return "\n".join([f"[{len(items)} objects{head}:", *rows]) + "]"
        nested = all(type(item) is list and item for item in items)
        if nested and len(items) > 1 and (table := self._table(list(chain(*items)))):
            head, remaining = table[0], iter(table[1])
            groups = ("[" + "\n".join(islice(remaining, len(item))) + "]" for item in items)
            return "\n".join([f"[{len(items)} arrays of objects{head}:", *groups]) + "]"
        written = [self.value(item) for item in items]
        long = any(len(item) > _LINE for item in written)
        return "[" + (",\n" if long else ",").join(written) + "]"

    def _keyed_table(self, record: Record) -> str | None:
        """An object whose values are records, such as an index by id."""
        records, keys = list(record.values()), list(record)
        if len(records) < 3 or not _alike(records):
            return None
        own = next((k for k in records[0] if [r.get(k) for r in records] == keys), None)
        if not (table := self._table(records)):
            return None
        head, rows = table
        if own is not None:
            head = f" keyed by their {_key(own)}{head}"
        else:
            head = f", each after its key{head}"
            rows = [f"{_key(key)}={row}" for key, row in zip(keys, rows, strict=True)]
        return "\n".join([f"{{{len(rows)} objects{head}:", *rows]) + "}"

    def _table(self, records: list[Tree]) -> tuple[str, list[str]] | None:
        """What to say of all the records, and a row for each."""
        if len(records) < 2 or not (keys := _alike(records)):
            return None
        columns = columns_of(records, keys)
        common = common_fields(columns)
        if len(common) == len(columns) or not _worth_stating(common, len(records)):
            common = {}
        head = f", each with {self._fields(common)}" if common else ""
        flat = _flattened({key: column for key, column in columns.items() if key not in common})
        if len(flat) > _WIDEST or not all(map(self._fit_in_rows, flat.values())):
            own = ({k: v for k, v in record.items() if k not in common} for record in records)
            return head + (" and" if common else ""), [self._fields(record) for record in own]
        head += f" as rows of {','.join(flat)}"
        if sum(map(len, records)) < len(records) * len(keys):
            head += " (empty cell: no such key)"
        cells = [self._cells(name, column) for name, column in flat.items()]
        return head, list(map(",".join, zip(*cells, strict=True)))

    def _fit_in_rows(self, column: list[Tree]) -> bool:
        kinds = set(map(type, column))
        if kinds == {bytes} or (kinds == {str} and max(map(len, column)) < _SHORTEST_TEXT):
            return True
        return all(
            len(minified(value)) < _LONGEST_CELL or self._repeats.identity(value)
            if type(value) in (dict, list)
            else not _is_text(value)
            for value in column
        )

    def _cells(self, name: str, column: list[Tree]) -> list[str]:
        kinds = set(map(type, column))
        if kinds == {bytes}:
            return list(map(bytes.decode, column))
        if kinds == {str}:
            return list(map({text: _cell(text) for text in set(column)}.__getitem__, column))
        return [
            ""
            if value is ABSENT
            else _cell(value)
            if type(value) is str
            else self._inline(value, name)
            for value in column
        ]


def _alike(records: list[Tree]) -> list[str]:
    """The keys of records that would fill most of a table; none for any other values."""
    if set(map(type, records)) != {dict}:
        return []
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    return keys if all(records) and sum(map(len, records)) >= 0.7 * len(keys) * len(records) else []


def _worth_stating(common: Record, count: int) -> bool:
    return sum(len(str(value)) + 1 for value in common.values()) * (count - 1) > 40


def _flattened(columns: Columns, prefix: str = "") -> Columns:
    """Give each key of small, uniform sub-objects a column of its own."""
    flat: Columns = {}
    for key, column in columns.items():
        first, name = column[0], prefix + _key(key)
        small = type(first) is dict and 0 < len(first) <= _WIDEST_NESTED
        if small and all(type(value) is dict and value.keys() == first.keys() for value in column):
            flat |= _flattened(columns_of(column, list(first)), f"{name}.")
        else:
            flat[name] = column
    return flat


def _is_text(value: Tree) -> bool:
    return type(value) is str and len(value) >= _SHORTEST_TEXT and "\n" in value


def _key(key: str) -> str:
    return key if _KEY.fullmatch(key) else quoted(key)


def _cell(text: str) -> str:
    return text if _PHRASE.fullmatch(text) else quoted(text)


def _string(text: str) -> str:
    if _WORD.fullmatch(text):
        return text
    return f'"""{text}"""' if _is_text(text) and not _UNPRINTABLE.search(text) else quoted(text)
