"""Write a JSON value in a short notation that keeps every value and says what shape it had.

    {total=2 items=[2 objects, each with {state=open} as rows of id,title,user.login:
    7,Fix the build,ada
    9,"Docs, again",bo]}

A string goes without quotes only where it cannot be taken for anything else.
"""

import math
import re
from collections.abc import Container
from itertools import chain, islice

from ..base import marker
from .shared import Columns, columns_of, common_fields, repeated, usual
from .tree import Record, Tree, minified, quoted

SHORT_FORM = "in short form"

_NOT_A_STRING = r"(?!(?:true|false|null|NaN|Infinity|\d++(?:\.\d++)?(?:[eE][-+]?\d++)?)\Z)"
_WORD = re.compile(rf"{_NOT_A_STRING}[\w#@/][\w#@/.:+%?&~-]{{0,300}}+")
_PHRASE = re.compile(rf"{_NOT_A_STRING}[\w#@/][\w#@/.:+%?&~'()= -]{{0,300}}+(?<! )")
_KEY = re.compile(r"[\w@][\w@:-]{0,100}+")  # no dots, which join the keys of a nested column
_UNPRINTABLE = re.compile(r'[\x00-\x08\x0b\x0c\x0e-\x1f]|\r(?!\n)|"""|"\Z')
_HEADING = re.compile(r"\d (?:arrays of )?objects| as rows of |\} and:")
_PLAIN_TABLE = re.compile(r"[\[{](\d{1,9}) objects(?!.{0,2000}, \d+ as rows).{0,2000} as rows of ")
_DEFINITION = re.compile(r"\$\w{1,40}=")

_WIDEST = 16  # columns; in a longer row a reader loses track of which value is which
_WIDEST_NESTED = 6
_SHORTEST_TEXT = 120  # a string this long keeps its line breaks
_LONGEST_CELL = 250
_LINE = 100  # a longer field gets its own line, so that a later result can refer to the unchanged


def notation(values: list[Tree], *, introduced: bool, cut: str = "") -> str:
    """Once the notation has been `introduced` to the model, only its rarer parts are announced."""
    tree, title = (values[0], "JSON") if len(values) == 1 else (values, "JSON Lines")
    writer = _Writer(repeated(tree))
    body = writer.value(tree)
    names = "each $name is defined first" if writer.definitions else ""
    legend = list(filter(None, [f"{title} {SHORT_FORM}", names, cut]))
    if introduced and len(legend) == 1:
        return body
    return "\n".join([marker("; ".join(legend)), *writer.definitions, body])


def depends_on(line: str) -> float:
    """How many of the lines below cannot be read without this one."""
    if _DEFINITION.match(line):
        return math.inf
    if line[-1:] != ":" or not _HEADING.search(line):
        return 0
    return int(table[1]) if (table := _PLAIN_TABLE.search(line)) else math.inf


class _Writer:
    def __init__(self, repeats: dict[int, str]) -> None:
        self.definitions: list[str] = []
        self._repeats = repeats
        self._names: dict[str, str] = {}

    def value(self, tree: Tree, key: str = "") -> str:
        if type(tree) is str:
            return _string(tree)
        if type(tree) is list:
            return self._array(tree)
        if type(tree) is not dict:
            return minified(tree)
        if (spelling := self._repeats.get(id(tree), "")) not in self._names:
            text = self._keyed_table(tree) or self._fields(tree)
            if not spelling:
                return text
            stem = re.sub(r"[^A-Za-z_]", "", key[:30]) or "object"
            name = self._names[spelling] = f"${stem}{len(self._names) + 1}"
            self.definitions.append(f"{name}={text}")
        return self._names[spelling]

    def _inline(self, tree: Tree, key: str) -> str:
        """A value on one line, as a row needs it."""
        if type(tree) is list:
            return "[" + ",".join(self._inline(item, key) for item in tree) + "]"
        if type(tree) is dict and id(tree) not in self._repeats:
            return "{" + " ".join(f"{_key(k)}={self._inline(v, k)}" for k, v in tree.items()) + "}"
        return quoted(tree) if _is_text(tree) else self.value(tree, key)

    def _fields(self, record: Record, stated: Container[str] = ()) -> str:
        pieces: list[str] = []
        apart = False
        for key in (key for key in record if key not in stated):
            field = f"{_key(key)}={self.value(record[key], key)}"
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
        records = list(record.values())
        if len(records) < 3 or 2 * len(usual(records)) <= len(records):
            return None
        head, rows = self._table(records) or ("", [])
        own = next((k for k in records[0] if all(r.get(k) == i for i, r in record.items())), None)
        if own is not None:
            head = f" keyed by their {_key(own)}{head}"
        else:
            head = f", each after its key{head}"
            rows = [f"{_key(key)}={row}" for key, row in zip(record, rows, strict=True)]
        return "\n".join([f"{{{len(rows)} objects{head}:", *rows]) + "}"

    def _table(self, records: list[Tree]) -> tuple[str, list[str]] | None:
        """What to say of all the records, and a row for each."""
        if len(records) < 2 or not (alike := usual(records)):
            return None
        common = common_fields(records)
        head = f", each with {self._fields(common)}" if common else ""
        flat = _flattened({k: column for k, column in columns_of(alike).items() if k not in common})
        # A record with other keys, such as a total, is no row and must not look like one.
        is_mixed = len(alike) < len(records)
        fit = (2 if is_mixed else 1) <= len(flat) <= _WIDEST and len(alike) > 1
        if not (fit and all(map(self._fit_in_rows, flat.values()))):
            return f"{head} and" if common else "", [self._fields(r, common) for r in records]
        cells = zip(*(self._cells(name, column) for name, column in flat.items()), strict=True)
        rows, names = map(",".join, cells), f" as rows of {','.join(flat)}"
        if not is_mixed:
            return head + names, list(rows)
        keys = alike[0].keys()
        mixed = [next(rows) if r.keys() == keys else self._fields(r, common) for r in records]
        return f"{head}, {len(alike)}{names}", mixed

    def _fit_in_rows(self, column: list[Tree]) -> bool:
        kinds = set(map(type, column))
        if kinds == {bytes} or (kinds == {str} and max(map(len, column)) < _SHORTEST_TEXT):
            return True
        return all(
            len(minified(value)) < _LONGEST_CELL or id(value) in self._repeats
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
        return [_cell(v) if type(v) is str else self._inline(v, name) for v in column]


def _flattened(columns: Columns, prefix: str = "") -> Columns:
    """Give each key of small, uniform sub-objects a column of its own."""
    flat: Columns = {}
    for key, column in columns.items():
        first, name = column[0], prefix + _key(key)
        small = type(first) is dict and 0 < len(first) <= _WIDEST_NESTED
        if small and all(type(value) is dict and value.keys() == first.keys() for value in column):
            flat |= _flattened(columns_of(column), f"{name}.")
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
