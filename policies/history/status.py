"""Did a tool fail? Structured status outranks keywords, and keywords count only at the start."""

from __future__ import annotations

from typing import Any

from . import frameworks
from .messages import parse_json

_EXIT_CODES = ("returncode", "exit_code", "exitCode", "exit_status")
_LARGEST_STATUS_OBJECT = 200_000


def failed(text: str) -> bool:
    opening = text[:400].lstrip()
    if opening.startswith("{") and len(text) < _LARGEST_STATUS_OBJECT:
        fields = parse_json(text)
        return isinstance(fields, dict) and _reports_failure(fields)
    if status := frameworks.STATUS.match(opening):
        code = next(filter(None, status.groups()))
        output = frameworks.unwrap(text)[1] if len(text) < 100 else opening
        return _exited_badly(int(code), silent=not output.strip() or output.strip() == status[0])
    return bool(frameworks.ERROR.match(opening))


def _reports_failure(fields: dict[str, Any]) -> bool:
    for key in _EXIT_CODES:
        if isinstance(code := fields.get(key), int):
            return _exited_badly(code, silent=not any(v for k, v in fields.items() if k != key))
    for key in ("isError", "is_error"):
        if isinstance(flag := fields.get(key), bool):
            return flag
    for key in ("success", "ok"):
        if isinstance(flag := fields.get(key), bool):
            return not flag
    return fields.get("status") == "error" or bool(fields.get("error"))


def _exited_badly(code: int, *, silent: bool) -> bool:
    # A silent 1 is how grep, diff and test answer "no".
    return code != 0 and not (code == 1 and silent)
