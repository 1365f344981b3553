"""Read JSON without changing a value: numbers stay as they were written."""

import json
import re
from itertools import chain
from typing import Any

# A tree is made of dict, list, str, bool, None, and bytes for the digits of a number.
Tree = Any
Record = dict[str, Tree]

_MOST_NODES = 100_000  # the parser holds the GIL throughout
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DEEPEST = 40
CONTAINERS = frozenset((dict, list))

quoted = json.encoder.encode_basestring


def _record(pairs: list[tuple[str, Tree]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a repeated key would lose one of its values")
    return record


_DECODER = json.JSONDecoder(
    object_pairs_hook=_record,
    parse_int=str.encode,
    parse_float=str.encode,
    parse_constant=str.encode,
)


def affordable(text: str) -> bool:
    """Whether parsing any part of the text takes only milliseconds."""
    return len(text) < _MOST_NODES or sum(map(text.count, ",[{")) < _MOST_NODES


def read(text: str, start: int = 0) -> tuple[Tree, int] | None:
    """The value that begins at `start` and where it ends, if it can be written back faithfully."""
    try:
        tree, end = _DECODER.raw_decode(text, start)
        if _too_deep(tree):
            return None
        if _SURROGATE.search(text, start, end):
            minified(tree).encode()  # half a pair cannot be sent unescaped
    except (ValueError, RecursionError):
        return None
    return tree, end


def whole(text: str) -> Tree:
    """The value that fills the text; None if there is no such value."""
    text = text.strip()
    parsed = read(text) if affordable(text) else None
    return parsed[0] if parsed and parsed[1] == len(text) else None


def _too_deep(tree: Tree) -> bool:
    level = [tree]
    for _ in range(_DEEPEST):
        if CONTAINERS.isdisjoint(map(type, level)):
            return False
        inside = [n.values() if type(n) is dict else n for n in level if type(n) in CONTAINERS]
        level = list(chain(*inside))
    return True


def minified(tree: Tree) -> str:
    """Valid JSON with no spaces and no needless escapes."""
    if type(tree) is str:
        return quoted(tree)
    if type(tree) is bytes:
        return tree.decode()
    if type(tree) is dict:
        return "{" + ",".join([f"{quoted(k)}:{minified(v)}" for k, v in tree.items()]) + "}"
    if type(tree) is list:
        return "[" + ",".join(map(minified, tree)) + "]"
    return "null" if tree is None else "true" if tree else "false"
