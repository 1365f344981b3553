"""What every reader hands on: one request, with what is known of its reply."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec import Raw

from ...dialects import Dialect
from ...dialects.base import Fields
from ...dialects.rawjson import Json
from ...support.usage import Usage

_MILLISECONDS = 1e11  # a larger time is not in seconds


@dataclass(frozen=True)
class Recording:
    line: int
    dialect: Dialect
    fields: Fields  # the request's body
    reply: Sequence[Json] = ()  # as it would stand in the history
    usage: Usage | None = None  # as the provider reported it
    at: float | None = None
    id: str = ""  # the same in every file that repeats this request
    tools_known: bool = True  # if not, those that were called stand in for them
    path: str = ""  # of the request


def raw(value: Any) -> Raw:
    """With the spacing that most clients send, since it counts among a tool's tokens."""
    return Raw(json.dumps(value).encode())


def moment(value: Any) -> float | None:
    """Seconds since 1970, from ISO 8601, seconds or milliseconds."""
    if isinstance(value, int | float) and 0 < value < 1_000 * _MILLISECONDS:
        return value / 1_000 if value > _MILLISECONDS else value
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(value).timestamp()
    return None
