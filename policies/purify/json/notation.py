"""Write a JSON value in a short notation that keeps every value and says what shape it had.

    {total=2 items=[2 objects, each with {state=open}, as rows of id,title,user.login:
    7,Fix the build,ada
    9,"Docs, again",bo]}

A string goes without quotes only where it cannot be taken for anything else.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable
from itertools import chain, islice

from ..base import marker
from .tree import CONTAINERS, Record, Tree, minified, quoted

Columns = dict[str, list[Tree]]

SHORT_FORM = "in short form"

_NOT_A_STRING = r"(?!(?:true|false|null|NaN|Infinity|\d++(?:\.\d++)?(?:[eE][-+]?\d++)?)\Z)"
_WORD = re.compile(rf"{_NOT_A_STRING}[\w#@/][\w#@/.:+%?&~-]{{0,300}}+")
_PHRASE = re.compile(rf"{_NOT_A_STRING}[\w#@/][\w#@/.:+%?&~'()= -]{{0,300}}+(?<! )")
_KEY = re.compile(r"[\w@][\w@:-]{0,100}+")  # no dots, which join the keys of a nested column
_UNPRINTABLE = re.compile(r'[\x00-\x08\x0b\x0c\x0e-\x1f]|\r(?!\n)|"""|"\Z')

_MAY_BE_LONG = CONTAINERS | {str}
_WIDEST = 16  # columns; in a longer row a reader loses track of which value is which
_WIDEST_NESTED = 6
_SHORTEST_TEXT = 120  # a string this long keeps its line breaks
_LONGEST_CELL = 250
_LINE = 250  # a longer field gets a line of its own
_LEAST_SAVED = 20  # characters that stating something once must save


def notation(values: list[Tree], *, introduced: bool = False, cut: str = "") -> str:
    """Once the notation has been `introduced` to the model, a plain use needs no marker."""
    tree, title = (values[0], "JSON") if len(values) == 1 else (values, "JSON Lines")
    if introduced and title == "JSON" and not cut:
        return _value(tree)
    return marker(f"{title} {SHORT_FORM}{cut and f'; {cut}'}") + "\n" + _value(tree)


def _value(tree: Tree) -> str:
    if type(tree) is str:
        return _string(tree)
    if type(tree) is list:
        return _array(tree)
    return (_index(tree) or _fields(tree)) if type(tree) is dict else minified(tree)


def _inline(tree: Tree) -> str:
    """A value on one line, as a row needs it."""
    if type(tree) is list:
        return "[" + ",".join(map(_inline, tree)) + "]"
    if type(tree) is dict:
        return "{" + " ".join(f"{_key(k)}={_inline(v)}" for k, v in tree.items()) + "}"
    return quoted(tree) if _is_text(tree) else _value(tree)


def _fields(record: Record, stated: Container[str] = ()) -> str:
    pieces: list[str] = []
    apart = False
    for field in (f"{_key(k)}={_value(v)}" for k, v in record.items() if k not in stated):
        own_line = len(field) > _LINE or "\n" in field
        pieces += "\n" if apart or own_line else " ", field
        apart = own_line
    return "{" + "".join(pieces[1:]) + "}"


def _array(items: list[Tree]) -> str:
    if table := _table(items):
        head, rows = table
        return "\n".join([f"[{len(items)} objects{head}:", *rows]) + "]"
    nested = all(type(item) is list and item for item in items)
    if nested and len(items) > 1 and (table := _table(list(chain(*items)))):
        head, remaining = table[0], iter(table[1])
        groups = ("[" + "\n".join(islice(remaining, len(item))) + "]" for item in items)
        return "\n".join([f"[{len(items)} arrays of objects{head}:", *groups]) + "]"
    written = list(map(_value, items))
    return "[" + (",\n" if any(len(item) > _LINE for item in written) else ",").join(written) + "]"


def _index(record: Record) -> str | None:
    """An object of records, each of which holds its own key."""
    records = list(record.values())
    if len(records) < 3 or not (table := _table(records)):
        return None
    own = next((k for k in records[0] if all(r.get(k) == i for i, r in record.items())), None)
    head = own and f"{{{len(records)} objects keyed by their {_key(own)}{table[0]}:"
    return "\n".join([head, *table[1]]) + "}" if head else None


def _table(records: list[Tree]) -> tuple[str, list[str]] | None:
    """What to say of all the records, and a row for each."""
    if len(records) < 2 or not (alike := _usual(records)):
        return None
    common = _common_fields(records)
    head = f", each with {_fields(common)}" if common else ""
    columns = _merged(_columns(alike, stated=common))
    # A record with other keys, such as a total, is no row and must not look like one.
    is_mixed = len(alike) < len(records)
    fit = (2 if is_mixed else 1) <= len(columns) <= _WIDEST and len(alike) > 1
    if not (fit and all(map(_fits_in_rows, columns.values()))):
        return f"{head} and" if common else "", [_fields(each, common) for each in records]
    rows = map(",".join, zip(*map(_cells, columns.values()), strict=True))
    head += "," * bool(common) + f" as rows of {','.join(columns)}"
    if not is_mixed:
        return head, list(rows)
    head += f", except {len(records) - len(alike)} with other keys, in braces"
    keys = alike[0].keys()
    return head, [next(rows) if r.keys() == keys else _fields(r, common) for r in records]


def _usual(records: list[Tree]) -> list[Record]:
    """Those with the commonest set of keys; none if any value is not a record."""
    if set(map(type, records)) != {dict} or not all(records):
        return []
    if set(map(len, records)) == {len(set().union(*records))}:
        return records  # each has every key
    keys = Counter(map(frozenset, records)).most_common(1)[0][0]
    return [record for record in records if record.keys() == keys]


def _common_fields(records: list[Record]) -> Record:
    """The fields that are equal everywhere, if stating them once is shorter."""
    fields = records[0].items()
    common = {k: v for k, v in fields if all(k in other and other[k] == v for other in records)}
    sizes = (len(value if type(value) is str else minified(value)) for value in common.values())
    saved = (sum(sizes) + len(common)) * (len(records) - 1)
    return common if saved > _LEAST_SAVED and all(len(r) > len(common) for r in records) else {}


def _columns(records: list[Record], prefix: str = "", stated: Container[str] = ()) -> Columns:
    """The values of like records. Each key of small, uniform sub-objects gets a column."""
    columns: Columns = {}
    for key in (key for key in records[0] if key not in stated):
        column, first = [record[key] for record in records], records[0][key]
        small = type(first) is dict and 0 < len(first) <= _WIDEST_NESTED
        if small and all(type(value) is dict and value.keys() == first.keys() for value in column):
            columns |= _columns(column, f"{prefix}{_key(key)}.")
        else:
            columns[prefix + _key(key)] = column
    return columns


def _merged(columns: Columns) -> Columns:
    """Columns of long values that are equal in every row become one, such as `url=html_url`."""
    twins: dict[str, list[str]] = {}
    for name, column in columns.items():
        is_long = type(column[0]) is str and len(column[0]) > _LEAST_SAVED
        twins.setdefault(minified(column) if is_long else name, []).append(name)
    return {"=".join(names): columns[names[0]] for names in twins.values()}


def _fits_in_rows(column: list[Tree]) -> bool:
    if set(map(type, column)).isdisjoint(_MAY_BE_LONG):
        return True
    if any(len(minified(value)) >= _LONGEST_CELL for value in column if type(value) in CONTAINERS):
        return False
    return not any(_is_text(value) for value in column if type(value) is str and "\n" in value)


def _is_text(value: Tree) -> bool:
    return type(value) is str and len(value) >= _SHORTEST_TEXT and "\n" in value


def _key(key: str) -> str:
    return key if _KEY.fullmatch(key) else quoted(key)


def _cells(column: list[Tree]) -> Iterable[str]:
    kinds = set(map(type, column))
    if kinds.isdisjoint(_MAY_BE_LONG):  # then no value has a comma in it
        return minified(column)[1:-1].split(",")
    if kinds == {str}:
        return map({text: _cell(text) for text in set(column)}.__getitem__, column)
    return map(_cell, column)


def _cell(value: Tree) -> str:
    return value if type(value) is str and _PHRASE.fullmatch(value) else _inline(value)


def _string(text: str) -> str:
    if _WORD.fullmatch(text):
        return text
    return f'"""{text}"""' if _is_text(text) and not _UNPRINTABLE.search(text) else quoted(text)
