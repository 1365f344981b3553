"""Read JSON without changing a value: numbers stay as they were written."""

import json
import re
from itertools import chain
from typing import Any

import msgspec

# A tree is made of dict, list, str, bool, None, and `Number`.
Tree = Any
Record = dict[str, Tree]
Number = msgspec.Raw

CONTAINERS = frozenset((dict, list))
_MOST_NODES = 100_000  # the parser holds the GIL throughout
_DEEPEST = 40
_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)
_ESCAPED_COLON = re.compile(r"\\u003[aA]")

quoted = json.encoder.encode_basestring


def affordable(text: str) -> bool:
    """Whether parsing any part of the text takes only milliseconds."""
    return len(text) < _MOST_NODES or sum(map(text.count, ",[{")) < _MOST_NODES


def read(text: str, start: int = 0) -> tuple[Tree, int] | None:
    """The value that begins at `start` and where it ends, if it can be written back faithfully."""
    try:
        tree, end = _DECODER.raw_decode(text, start)
        written = minified(tree)  # which fails on half a surrogate pair
    except (ValueError, RecursionError):
        return None
    # A repeated key loses one of its values, and a colon with it.
    colons = text.count(":", start, end) + len(_ESCAPED_COLON.findall(text, start, end))
    return None if written.count(":") < colons or _too_deep(tree) else (tree, end)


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
        level = list(chain.from_iterable(inside))
    return True


def minified(tree: Tree) -> str:
    """Valid JSON with no spaces and no needless escapes."""
    return msgspec.json.encode(tree).decode()
