"""Read Python's spelling of a value, objects included, as a JSON tree. Nothing is evaluated."""

import ast
import re

from ..json.tree import Number, Tree

CLASS = "__class__"

_STRING = re.compile(r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?""")
_FIELD_GAP = re.compile(rf"({_STRING.pattern})|(?<!,) (?=\w++=)")
_ESCAPE = re.compile(r"""\\[\\'"nrtxuU]""")  # Python warns of any other, and a repr has none
_LONGEST = 30_000  # characters outside strings: Python's parser is slow and holds the GIL


def from_repr(text: str) -> Tree:
    if "\n" in text or "\\" in _ESCAPE.sub("", text) or len(_STRING.sub("_", text)) > _LONGEST:
        return None
    if re.match(r"\w++=", text):  # pydantic prints a model's fields with only spaces between
        text = f"dict({_FIELD_GAP.sub(lambda gap: gap[1] or ', ', text)})"
    try:
        node = ast.parse(text, mode="eval").body
        # Only a true repr is spelled as Python would spell it, which rules out any loss.
        return _tree(node) if ast.unparse(node) == text else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def _tree(node: ast.AST | None) -> Tree:
    match node:
        case ast.Constant(value=bool() | None | str() as value):
            return value.encode().decode() if type(value) is str else value  # no half a pair
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_tree, items))
        case ast.Dict(keys=keys, values=values):
            names = [name for name in map(_tree, keys) if type(name) is str]
            if len(set(names)) == len(keys):
                return dict(zip(names, map(_tree, values), strict=True))
        case ast.Call(func=ast.Name(id=name), args=[], keywords=fields):
            record = {str(field.arg): _tree(field.value) for field in fields}
            return record if name == "dict" else {CLASS: name} | record
    return node and Number(ast.unparse(node))  # a number or a date stays as it was written
