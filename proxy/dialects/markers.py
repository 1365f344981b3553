"""Claude's cache markers, which Messages and the gateways' Chat Completions spell alike."""

from __future__ import annotations

from typing import Any

from .base import word

FIELD = "cache_control"
_NESTING = ("content", "tool_calls", "function")  # never arguments or schemas, which are free JSON


def ttls(value: Any) -> tuple[str, ...]:
    """The `ttl` of each marker in a message or a list of tools, in the order of the prefix."""
    if isinstance(value, list):
        return tuple(ttl for each in value for ttl in ttls(each))
    if not isinstance(value, dict):
        return ()
    inner = ttls([value[key] for key in _NESTING if isinstance(value.get(key), list | dict)])
    marker = value.get(FIELD)
    return (*inner, word(marker.get("ttl")) or "5m") if isinstance(marker, dict) else inner
