"""Did a tool fail? A stated status outranks keywords, and keywords count only at the start."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import frameworks
from .messages import parse_json

_EXIT_CODES = ("returncode", "return_code", "exit_code", "exitCode", "exit_status")
_OUTPUTS = ("output", "stdout", "stderr", "error", "result", "content", "message", "text", "logs")
_DETAILS = ("metadata", "meta", "outcome", "result")  # fields that may hold the exit code
_LARGEST_STATUS_OBJECT = 200_000
_OPENING = 400  # characters


class Exit(NamedTuple):
    code: int
    silent: bool

    @property
    def is_bad(self) -> bool:
        # A silent 1 is how grep, diff and test answer "no".
        return self.code != 0 and not (self.code == 1 and self.silent)


def failed(text: str) -> bool:
    fields = _fields(text)
    if exited := _exit_in_fields(fields) if fields else _exit_in_text(text):
        return exited.is_bad
    if fields:
        return _reports_failure(fields)
    return bool(frameworks.ERROR.match(text[:_OPENING].lstrip()))


def has_exit_code(text: str) -> bool:
    return bool(_exit_in_fields(_fields(text)) or _exit_in_text(text))


def output(text: str) -> str:
    """What a command printed, where the result is JSON that holds it beside an exit code."""
    fields = _fields(text)
    printed = [fields[key] for key in _OUTPUTS if fields.get(key) is not None]
    if printed and all(isinstance(each, str) for each in printed) and _exit_in_fields(fields):
        return "\n".join(filter(None, printed))
    return text


def _fields(text: str) -> dict[str, Any]:
    is_object = text[:_OPENING].lstrip().startswith("{") and len(text) < _LARGEST_STATUS_OBJECT
    return (is_object and parse_json(text)) or {}


def _exit_in_text(text: str) -> Exit | None:
    head, output, tail = frameworks.unwrap(text)
    # The tail comes first: a head may quote the command, which can say anything.
    status = frameworks.STATUS.search(tail) or frameworks.STATUS.search(head)
    if not status:
        opening = text[:_OPENING].lstrip()
        if not (status := frameworks.STATUS.match(opening)):
            return None
        output = opening[status.end() :]
    code = next(filter(None, status.groups()))
    return Exit(int(code), silent=output[:_OPENING].strip() in ("", "(empty)"))


def _exit_in_fields(fields: dict[str, Any]) -> Exit | None:
    details = [each for key in _DETAILS if isinstance(each := fields.get(key), dict)]
    for record in (fields, *details):
        for key in _EXIT_CODES:
            if isinstance(code := record.get(key), int):
                # With no field for output by a known name, any other field may be one.
                outputs = fields.keys() & _OUTPUTS or fields.keys() - _EXIT_CODES
                return Exit(code, silent=not any(fields[name] for name in outputs))
    return None


def _reports_failure(fields: dict[str, Any]) -> bool:
    for key in ("isError", "is_error"):
        if isinstance(flag := fields.get(key), bool):
            return flag
    for key in ("success", "ok"):
        if isinstance(flag := fields.get(key), bool):
            return not flag
    return fields.get("status") == "error" or bool(fields.get("error"))
