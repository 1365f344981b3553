"""A client may give a reply's calls ids of its own, which its results then use."""

from collections.abc import Sequence

from msgspec import Raw

from leadrope.policies.history.messages import Call

from . import rawjson
from .rawjson import Json, mapping, objects

_KEYS = "call_id", "toolUseId"  # where a format does not call it `id`


def adopted(rounds: Sequence[Raw], own: Sequence[Call]) -> list[Raw]:
    """The rounds, with the ids of the client's `own` copies of their calls."""
    items, waiting = [*map(rawjson.decode, rounds)], list(own)
    for call in (each for item in items for each in _possible_calls(item)):
        name = mapping(call.get("function", call)).get("name")
        if waiting and name == waiting[0].name and (own_id := waiting.pop(0).id):
            call[next((key for key in _KEYS if key in call), "id")] = own_id
    return [*map(rawjson.raw, items)]


def _possible_calls(item: Json) -> list[Json]:
    if "role" not in item:
        return [item]
    blocks = objects(item.get("tool_calls")) + objects(item.get("content"))
    return [block.get("toolUse", block) for block in blocks]
