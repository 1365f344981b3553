"""Errors that come with status 200, in a whole reply or as an event of a stream."""

from typing import Any

from ..support.usage import number
from .rawjson import Json, mapping, objects

_STATUSES = {  # by a part of the error's type or code, the most exact first
    "overloaded": 529,
    "rate_limit": 429,
    "throttling": 429,
    "quota": 429,
    "authentication": 401,
    "permission": 403,
    "not_found": 404,
    "too_large": 413,
    "context_length": 400,
    "invalid": 400,
    "validation": 400,
}


def _is_an_error(reply: Json) -> bool:
    """Z.ai and MiniMax say so in a flag, and give no choices."""
    is_flagged = reply.get("success") is False or mapping(reply.get("base_resp")).get("status_code")
    is_named = "error" in (reply.get("type"), reply.get("object"))
    return is_named or bool(is_flagged and not reply.get("choices"))


def status_of(reply: Any) -> int | None:
    """The status that the error in a reply stands for. None if there is no error."""
    reply = mapping(reply[0] if isinstance(reply, list) and reply else reply)
    choices = objects(reply.get("choices"))
    holders = (reply, mapping(reply.get("response")), *choices)
    error = next((each["error"] for each in holders if each.get("error")), None)
    if not error and _is_an_error(reply):
        error = reply
    if not error:
        endings = [each.get("status") or each.get("finish_reason") for each in holders]
        return 500 if "failed" in endings or "error" in endings else None
    labels = [mapping(error).get(key) for key in ("code", "status", "status_code", "type")]
    stated = (int(code) for code in map(number, labels) if code and 400 <= code < 600)
    named = (status for part, status in _STATUSES.items() if part in str(labels).lower())
    return next(stated, None) or next(named, 500)
