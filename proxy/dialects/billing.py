"""What a reply says that it used and cost, in any provider's or gateway's spelling."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ArrayMatch

from ..support.usage import MEDIA, Usage, number, tier_name
from .rawjson import Json, mapping, objects

Counts = dict[str, int]  # by the names of genai-prices' units; one that is missing is unknown
Format = tuple[str, str]  # a provider and one of its APIs, as genai-prices names them
Place = Sequence[str | ArrayMatch]

CHAT, RESPONSES, MESSAGES = ("openai", "chat"), ("openai", "responses"), ("anthropic", "default")
# Vendors and gateways add the counts that a format lacks, each in a place of its own. So these are
# known by their names alone, at any depth, in lower case and without underscores.
_NAMES = re.compile(
    r"(?P<cache_read>(num|prompt|input)?cache(d|read|hit)(input|prompt|prompttext)?tokens)"
    r"|(?P<cache_write>(prompt|input)?cached?(write|creation)(input)?tokens)"
    r"|(?P<cache_write_1h>\w*[a-z]1h(input)?tokens)"
    r"|(?P<cache_write_12h>\w*12h(input)?tokens)"
    r"|(?P<web_searches>websearchrequests)"
    r"|(?P<reasoning>reasoningtokens)"
    r"|(?P<total>totaltokens)"
)
_MEDIA_UNIT = re.compile("|".join(MEDIA))
_TICKS = 10**10  # xAI's unit of cost, in a dollar
_CACHE_STATUS = re.compile(r"(?!.*(prompt|prefix|kv)).*-cache(-status)?", re.I)


def usage(given: Json, headers: Mapping[str, str], found: Counts, tier: str, ttl: str) -> Usage:
    """`given` is the reply's own usage, and `found` the counts that were read from the reply."""
    written = found.get("cache_write", 0)
    is_for_an_hour = ttl == "1h" and "cache_write_5m" not in found
    return Usage(
        input=found.get("input", 0),
        output=found.get("output", 0),
        cached=found.get("cache_read", 0),
        cache_write=written,
        cache_write_1h=found.get("cache_write_1h", written if is_for_an_hour else 0),
        cache_write_12h=found.get("cache_write_12h", 0),
        searches=found.get("web_searches", 0),
        tier=tier_name(tier),
        region="us" if given.get("inference_geo") == "us" else "",
        media={unit: count for unit, count in found.items() if count and _MEDIA_UNIT.search(unit)},
        cache_known="cache_read" in found or "cache_write" in found,
        output_known="output" in found or "total" in found,
        billed=0 if is_repeated(headers) else _dollars(given, headers),
    ).adding_up_to(found.get("total", 0))


def usage_in(reply: Json) -> Json:
    """A reply's or a chunk's usage. Groq and Moonshot stream theirs one level down."""
    if given := reply.get("usage"):
        return mapping(given)
    holders = (mapping(reply.get("x_groq")), *objects(reply.get("choices")))
    return next((mapping(each["usage"]) for each in holders if each.get("usage")), {})


def updated(earlier: Any, later: Json) -> Json:
    """A stream's counts are cumulative. Without the prompt's, a zero is only padding."""
    usage, is_whole = mapping(earlier), counts(later, CHAT).get("input")
    news = (name for name, value in later.items() if value is not None)
    return usage | {
        name: later[name] for name in news if is_whole or name not in usage or _any(later[name])
    }


def _any(value: Any) -> bool:
    return any(map(_any, value.values())) if isinstance(value, dict) else bool(value)


def counts(usage: Json, own: Format) -> Counts:
    found = _read_as(own, usage)
    if not _completeness(found)[0]:
        # A gateway that translates between APIs may leave the usage in the other one's format.
        found = max(found, _read_as(CHAT, usage), _read_as(MESSAGES, usage), key=_completeness)
    _add_by_name(found, usage)
    # Some gateways leave the cache out of the input, as the sums then show.
    prompt = found.get("input", 0)
    in_cache = found.get("cache_read", 0) + found.get("cache_write", 0)
    surplus = found.get("total", 0) - prompt - found.get("output", 0)
    if in_cache > prompt or in_cache == surplus != found.get("reasoning"):
        found["input"] = prompt + in_cache
    return found


def is_repeated(headers: Mapping[str, str]) -> bool:
    """Whether a gateway has answered from its own cache, with the usage of an earlier reply."""
    statuses = (name for name, value in headers.items() if value[-3:].lower() == "hit")
    return "x-litellm-cache-key" in headers or any(map(_CACHE_STATUS.fullmatch, statuses))


def _dollars(usage: Json, headers: Mapping[str, str]) -> float | None:
    """What the provider or gateway says that it has charged."""
    cost = usage.get("cost", usage.get("estimated_cost"))
    cost = number(cost.get("total_cost") if isinstance(cost, dict) else cost)
    if usage.get("is_byok"):  # The cost is only a fee, and the provider bills the caller's own key.
        provider = _at(usage, ["cost_details", "upstream_inference_cost"])
        return provider + (cost or 0) if provider else None
    if ticks := number(usage.get("cost_in_usd_ticks")):
        return ticks / _TICKS
    # LiteLLM writes zero for a stream, and for a model whose price it does not know.
    return (number(headers.get("x-litellm-response-cost")) or None) if cost is None else cost


def _read_as(format_: Format, usage: Json) -> Counts:
    found: Counts = {}
    places = _places(format_)
    for name, value in usage.items():
        for unit, inside in places.get(name, ()):
            if (count := _at(value, inside) if inside else number(value)) is not None:
                found[unit] = found.get(unit, 0) + int(count)
    return found


def _completeness(found: Counts) -> tuple[bool, bool]:
    has_input = bool(found.get("input"))
    return has_input and "output" in found, has_input


def _add_by_name(found: Counts, usage: Json) -> None:
    """Fill in the counts that are still missing or zero. The outermost of a name counts."""
    holders = [usage]
    for holder in holders:
        for name, value in holder.items():
            if isinstance(value, dict):
                holders.append(value)
            elif (unit := _unit_named(name[:50])) and (count := number(value)) is not None:
                found[unit] = found.get(unit) or int(count)


@lru_cache(256)
def _unit_named(name: str) -> str | None:
    known = _NAMES.fullmatch(name.replace("_", "").lower())
    return known.lastgroup if known else None


@cache
def _places(of: Format) -> dict[str | ArrayMatch, list[tuple[str, Place]]]:
    """For each field of a usage, the units that it counts and where they stand inside it.

    The library's own reader gives up at one odd value, and cannot tell missing from zero.
    """
    provider = next(each for each in get_snapshot().providers if each.id == of[0])
    extractor = next(each for each in provider.extractors or () if each.api_flavor == of[1])
    places: dict[str | ArrayMatch, list[tuple[str, Place]]] = {}
    for each in extractor.mappings:
        name, *inside = [each.path] if isinstance(each.path, str) else each.path
        places.setdefault(name, []).append((each.dest.removesuffix("_tokens"), inside))
    return places


def _at(value: Any, place: Place) -> float | None:
    for step in place:
        value = mapping(value).get(step) if isinstance(step, str) else step.extract(objects(value))
        if value is None:
            return None
    return number(value)
