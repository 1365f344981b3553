"""What a reply says that it used and cost, in any provider's or gateway's spelling."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ArrayMatch
from msgspec import structs

from ..support.usage import MEDIA, Usage, number
from .rawjson import Json, mapping, objects

Counts = dict[str, float]  # by the names of genai-prices' units; one that is missing is unknown
Format = tuple[str, str]  # a provider and one of its APIs, as genai-prices names them
Place = Sequence[str | ArrayMatch]

CHAT, RESPONSES = ("openai", "chat"), ("openai", "responses")
# Where vendors and gateways put the counts that a format lacks, or that they leave at zero.
_OTHER_PLACES = (
    ("cache_read", ["cache_read_input_tokens"]),
    ("cache_read", ["prompt_cache_hit_tokens"]),
    ("cache_read", ["cached_tokens"]),
    ("cache_write", ["cache_creation_input_tokens"]),
    ("cache_write_1h", ["cache_creation", "ephemeral_1h_input_tokens"]),
    (
        "cache_write_1h",
        ["prompt_tokens_details", "cache_creation_token_details", "ephemeral_1h_input_tokens"],
    ),
    ("cache_write_12h", ["input_tokens_details", "cache_write_tokens_details", "ttl_12h_tokens"]),
    ("total", ["total_tokens"]),
    ("web_searches", ["server_tool_use", "web_search_requests"]),
)
_UNITS = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "cache_write_12h")
_TICKS = 10**10  # xAI's, in a dollar
_CACHE_STATUS = re.compile(r"(?!.*(prompt|prefix|kv)).*-cache(-status)?", re.I)


def usage(reply: Json, headers: Mapping[str, str], found: Counts, tier: str, ttl: str) -> Usage:
    if ttl == "1h" and "cache_write_5m" not in found:
        found = {"cache_write_1h": found.get("cache_write", 0)} | found
    given = usage_in(reply)
    tokens = Usage.of(*map(found.get, _UNITS), found.get("web_searches"), tier=tier)
    return structs.replace(
        tokens.adding_up_to(found.get("total")),
        region="us" if given.get("inference_geo") == "us" else "",
        media={unit: int(n) for unit, n in found.items() if n and {*unit.split("_")} & MEDIA},
        cache_known="cache_read" in found or "cache_write" in found,
        billed=_dollars(given, headers),
    )


def usage_in(reply: Json) -> Json:
    """A reply's or a chunk's usage. Groq and Moonshot stream theirs one level down."""
    holders = (reply, mapping(reply.get("x_groq")), *objects(reply.get("choices")))
    return next((mapping(each["usage"]) for each in holders if each.get("usage")), {})


def counts(usage: Json, own: Format) -> Counts:
    """A gateway that translates between APIs may leave the usage in another's format."""
    found: Counts = {}
    for each in (own, CHAT, RESPONSES):
        for unit, place in _places(each):
            if (count := _at(usage, place)) is not None:
                found[unit] = found.get(unit, 0) + count
        if found:
            break
    for unit, place in _OTHER_PLACES:
        if not found.get(unit) and (count := _at(usage, place)) is not None:
            found[unit] = count
    # Some gateways leave the cache out of the input, as the sums then show.
    prompt, in_cache = (
        found.get("input", 0),
        found.get("cache_read", 0) + found.get("cache_write", 0),
    )
    if in_cache > prompt or found.get("total") == prompt + in_cache + found.get("output", 0):
        found["input"] = prompt + in_cache
    return found


def _dollars(usage: Json, headers: Mapping[str, str]) -> float | None:
    """What the provider or gateway says that it has charged."""
    for name, value in headers.items():
        if value[-3:].lower() == "hit" and _CACHE_STATUS.fullmatch(name):
            return 0  # a gateway has repeated an earlier reply, with its usage
    cost = usage.get("cost", usage.get("estimated_cost"))
    cost = number(cost.get("total_cost") if isinstance(cost, dict) else cost)
    if usage.get("is_byok"):  # the cost is only a fee, and the provider bills the caller's own key
        provider = _at(usage, ["cost_details", "upstream_inference_cost"])
        return provider + (cost or 0) if provider else None
    if ticks := _at(usage, ["cost_in_usd_ticks"]):
        return ticks / _TICKS
    # LiteLLM writes zero for a stream, and for a model whose price it does not know.
    return (number(headers.get("x-litellm-response-cost")) or None) if cost is None else cost


@cache
def _places(of: Format) -> list[tuple[str, Place]]:
    """The library's own reader gives up at one odd value, and cannot tell missing from zero."""
    provider = next(each for each in get_snapshot().providers if each.id == of[0])
    extractor = next(each for each in provider.extractors or () if each.api_flavor == of[1])
    return [
        (
            each.dest.removesuffix("_tokens"),
            [each.path] if isinstance(each.path, str) else each.path,
        )
        for each in extractor.mappings
    ]


def _at(value: Any, place: Place) -> float | None:
    for step in place:
        value = mapping(value).get(step) if isinstance(step, str) else step.extract(objects(value))
        if value is None:
            return None
    return number(value)
