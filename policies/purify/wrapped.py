"""Take a payload out of the string, content list or result object that escapes it."""

from __future__ import annotations

import ast
import re

from .base import Context
from .json import tree as json_tree
from .json.tree import Record, Tree, minified
from .printed import by_own_code

_WRAPPER = re.compile(r"""\s{0,20}+(?:["']|(?:\[\s{0,20}+)?\{\s{0,20}+["'])""")
_PAYLOAD_KEYS = frozenset(
    ("output", "stdout", "stderr", "result", "content", "text", "error", "logs")
)
_PAYLOAD_KEY = re.compile(rf"""["'](?:{"|".join(sorted(_PAYLOAD_KEYS))})["']: ?["'\[]""")
_LOOKAHEAD = 400  # status fields are short, so a wrapper names its payload early
_MOST_FIELDS = 8
_LONGEST_STATUS = 200
_LONGEST_REPR = 300_000
_LONGEST_SYNTAX = 5000  # characters outside strings: Python's parser is slow and holds the GIL
_PYTHON_STRING = re.compile(r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?""")
_DEEPEST = 3
# Python warns of an unknown escape, and a true repr has none.
_REPR_ESCAPE = re.compile(r"""\\[\\'"nrtxuU]""")


def unwrap(text: str, context: Context) -> str | None:
    """The payload as it was before it was wrapped, under a line for each status field."""
    payload = _opened(text)
    if payload is None or (by_own_code(context.call) and not _is_tool_wrapper(text)):
        return None
    for _ in range(_DEEPEST):
        payload = _opened(payload) or payload
    return payload


def _is_tool_wrapper(text: str) -> bool:
    """Whether the tool that ran the code added the wrapper; what the code printed must stay."""
    return bool(re.search(r"""["'](?:return_?code|exit_?code|stdout)["']:""", text, re.I))


def _opened(text: str) -> str | None:
    if not (opening := _WRAPPER.match(text)):
        return None
    if "{" in opening[0] and not _PAYLOAD_KEY.search(text, 0, _LOOKAHEAD):
        return None
    match _parsed(text.strip()):
        case str() as string:
            payload = string if _was_escaped(string) else None
        case list() as parts:
            payload = _joined(parts)
        case dict() as record:
            payload = _joined([record]) or _with_status(record)
        case _:
            return None
    return payload if payload and len(payload) < len(text) else None


def _parsed(text: str) -> Tree:
    if json_tree.affordable(text) and (parsed := json_tree.read(text)):
        return parsed[0] if parsed[1] == len(text) else None
    if (
        "'" not in text
        or len(text) > _LONGEST_REPR
        or "\n" in text
        or "\\" in _REPR_ESCAPE.sub("", text)
    ):
        return None
    if len(_PYTHON_STRING.sub("_", text)) > _LONGEST_SYNTAX:
        return None
    try:
        value = ast.literal_eval(text)
        # Only a true repr is spelled as Python would spell it, which rules out any loss.
        return _from_python(value) if repr(value) == text else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def _from_python(value: object) -> Tree:
    match value:
        case bool() | None:
            return value
        case str():
            return value.encode().decode()  # refuses half a surrogate pair
        case int() | float():
            return repr(value).encode()
        case list():
            return [_from_python(item) for item in value]
        case dict() if all(isinstance(key, str) for key in value):
            return {_from_python(key): _from_python(item) for key, item in value.items()}
    raise TypeError("not a JSON value")


def _was_escaped(text: str) -> bool:
    return text.count("\n") + text.count('"') >= 2


def _joined(parts: list[Tree]) -> str | None:
    """The text of an MCP content list, unless a part holds anything else."""
    for part in parts:
        if not (
            type(part) is dict and part.get("type") == "text" and type(part.get("text")) is str
        ):
            return None
        if any(value is not None for key, value in part.items() if key not in ("type", "text")):
            return None
    return "\n\n".join(part["text"] for part in parts)


def _with_status(record: Record) -> str | None:
    """Status fields first, so that each payload runs up to the next label or to the end."""
    if len(record) > _MOST_FIELDS:
        return None
    statuses, payloads = [], []
    for key, value in record.items():
        text = _joined(value) if type(value) is list else value
        if key in _PAYLOAD_KEYS and type(text) is str and (_was_escaped(text) or text is not value):
            payloads.append(f"{key}:\n{text}" if text else f"{key}: {minified(value)}")
        elif key.isidentifier() and len(status := minified(value)) <= _LONGEST_STATUS:
            statuses.append(f"{key}: {status}")
        else:
            return None
    return "\n".join(statuses + payloads) if payloads else None
