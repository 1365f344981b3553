"""How wire formats spell a cache marker, which asks Claude to cache the prompt up to that point."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from . import rawjson
from .rawjson import Json

FIELD = "cache_control"
MOST = 4  # in one request
_DEFAULT_TTL = "5m"
_NESTING = ("content", "tool_calls", "function")  # never arguments or schemas, which are free JSON


class Markers(ABC):
    """One spelling. A dialect that takes markers names its own in `Dialect.markers`."""

    @abstractmethod
    def may_follow(self, block: Json) -> bool:
        """Whether the API lets a cached prefix end with this block of a message."""

    @abstractmethod
    def marked(self, block: Raw, ttl: str) -> list[Raw]:
        """What takes the place of a block or a tool, for the cached prefix to end with it."""


class CacheControl(Markers):
    """A field of the block, as in Messages and in the gateways' Chat Completions."""

    _KINDS = ("image", "document", "search_result", "tool_use", "tool_result")

    def may_follow(self, block: Json) -> bool:
        return _has_text(block) if block.get("type") == "text" else block.get("type") in self._KINDS

    def marked(self, block: Raw, ttl: str) -> list[Raw]:
        return [rawjson.raw(rawjson.fields(block) | {FIELD: _marker("ephemeral", ttl)})]


class CachePoint(Markers):
    """An entry of its own after the block, as in Bedrock's Converse."""

    def may_follow(self, block: Json) -> bool:
        return _has_text(block) or any(kind in block for kind in ("image", "toolUse", "toolResult"))

    def marked(self, block: Raw, ttl: str) -> list[Raw]:
        return [block, rawjson.raw({"cachePoint": _marker("default", ttl)})]


def ttls(value: Any) -> tuple[str, ...]:
    """The `ttl` of each marker in a message or a list of tools, in the order of the prefix."""
    if isinstance(value, list):
        return tuple(ttl for each in value for ttl in ttls(each))
    if not isinstance(value, dict):
        return ()
    inner: tuple[str, ...] = ()
    for key in _NESTING:
        if key in value:
            inner += ttls(value[key])
    if not isinstance(marker := value.get(FIELD, value.get("cachePoint")), dict):
        return inner
    return (*inner, ttl if isinstance(ttl := marker.get("ttl"), str) and ttl else _DEFAULT_TTL)


def at_top(request: Mapping[str, Raw]) -> str:
    """The `ttl` of a marker at the top level, which stands for one on the last block."""
    return "".join(ttls({FIELD: rawjson.decode(request[FIELD])})) if FIELD in request else ""


def _has_text(block: Json) -> bool:
    return isinstance(text := block.get("text"), str) and bool(text.strip())


def _marker(kind: str, ttl: str) -> Json:
    return {"type": kind} | ({} if ttl == _DEFAULT_TTL else {"ttl": ttl})
