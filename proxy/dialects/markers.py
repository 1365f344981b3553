"""A cache marker asks Claude to cache the prompt up to the place where it stands."""

from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from . import rawjson
from .rawjson import Json, word

FIELD = "cache_control"  # of a block, in Messages and in the gateways' Chat Completions
POINT = "cachePoint"  # an entry of its own after the block, in Bedrock's Converse
MOST = 4  # in one request
_DEFAULT_TTL = "5m"
_NESTING = ("content", "tool_calls", "function")  # never arguments or schemas, which are free JSON
_KINDS = ("image", "document", "search_result", "tool_use", "tool_result")
_CONVERSE_KINDS = {"image", "toolUse", "toolResult"}


def may_follow(block: Json) -> bool:
    """Whether the API lets a cached prefix end with this block of a message."""
    if block.get("type", "text") != "text":
        return block["type"] in _KINDS
    return bool(word(block.get("text")).strip() or _CONVERSE_KINDS & block.keys())


def marked(block: Raw, spelling: str, ttl: str) -> list[Raw]:
    """What takes the place of a block or a tool, for the cached prefix to end with it."""
    lifetime = {} if ttl == _DEFAULT_TTL else {"ttl": ttl}
    if spelling == POINT:
        return [block, rawjson.raw({POINT: {"type": "default"} | lifetime})]
    return [rawjson.raw(rawjson.fields(block) | {FIELD: {"type": "ephemeral"} | lifetime})]


def ttls(value: Any) -> tuple[str, ...]:
    """The `ttl` of each marker in a message or a list of tools, in the order of the prefix."""
    if isinstance(value, list):
        return tuple(ttl for each in value for ttl in ttls(each))
    if not isinstance(value, dict):
        return ()
    inner: tuple[str, ...] = ()
    for key in _NESTING:
        if key in value and not isinstance(value[key], str):
            inner += ttls(value[key])
    if not isinstance(marker := value.get(FIELD, value.get(POINT)), dict):
        return inner
    return (*inner, word(marker.get("ttl")) or _DEFAULT_TTL)


def at_top(request: Mapping[str, Raw]) -> str:
    """The `ttl` of a marker at the top level, which stands for one on the last block."""
    return "".join(ttls({FIELD: rawjson.decode(request[FIELD])})) if FIELD in request else ""
