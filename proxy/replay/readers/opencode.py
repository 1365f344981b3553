"""What `opencode export SESSION` prints: one value, whose tool parts hold both call and result."""

from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple

from msgspec import Raw

from ...dialects import ANTHROPIC
from ...dialects.rawjson import Json, inside, mapping, objects, word
from ...support.usage import Usage
from ..recording import Origin, Recording, Reply, raw
from ..source import Row
from ..times import moment

_CLEARED = "[Old tool result content cleared]"


class _Item(NamedTuple):
    whole: Raw
    cleared_at: float = inf  # OpenCode stops sending old results
    cleared: Raw = Raw()


def recognises(value: Any) -> bool:
    return any({"info", "parts"} <= each.keys() for each in objects(inside(value, "messages")))


def read(rows: Iterator[Row]) -> Iterator[Recording]:
    for line, session in rows:
        info = mapping(inside(session, "info"))
        origin = Origin("OpenCode", word(info.get("directory")), word(info.get("id")))
        yield from _session(line, origin, objects(inside(session, "messages")))


def _session(line: int, origin: Origin, messages: list[Json]) -> Iterator[Recording]:
    history = list[_Item]()
    for message in messages:
        info, parts = mapping(message.get("info")), objects(message.get("parts"))
        if info.get("role") != "assistant":
            text = "\n".join(word(part.get("text")) for part in parts if not part.get("ignored"))
            history.append(_Item(raw({"role": "user", "content": text})))
            continue
        at = moment(inside(info, "time", "created"))
        for step, ending in _steps(parts, info):
            turn = {"role": "assistant", "content": list(_blocks(step))}
            usage = _usage(mapping(ending.get("tokens")))
            reply = Reply(line, word(info.get("modelID")), at, usage, [turn])
            sent = [i.cleared if i.cleared_at <= (at or 0) else i.whole for i in history]
            yield Recording(ANTHROPIC, {}, sent, reply, origin)
            history += [_Item(raw(turn)), *(_result(p) for p in step if p.get("type") == "tool")]
        if info.get("summary") is True and not info.get("error"):
            del history[:-2]  # all but the request for a summary, and the summary


def _steps(parts: list[Json], info: Json) -> Iterator[tuple[list[Json], Json]]:
    """The parts of each reply, and what holds its usage. Early versions had many in a message."""
    start = 0
    for index, part in enumerate(parts):
        if part.get("type") == "step-finish":
            yield parts[start:index], part
            start = index + 1
    if not start and inside(info, "tokens", "output"):
        yield parts, info


def _blocks(parts: list[Json]) -> Iterator[Json]:
    for part in parts:
        signature = inside(part, "metadata", "anthropic", "signature")
        if part.get("type") == "text":
            yield {"type": "text", "text": word(part.get("text"))}
        elif part.get("type") == "reasoning" and signature:
            yield {"type": "thinking", "thinking": part.get("text"), "signature": signature}
        elif part.get("type") == "tool":
            call = {"type": "tool_use", "id": part.get("callID"), "name": part.get("tool")}
            yield call | {"input": inside(part, "state", "input")}


def _result(part: Json) -> _Item:
    state = mapping(part.get("state"))
    failed = {"is_error": True} if state.get("status") == "error" else {}

    def holding(text: str) -> Raw:
        block = {"type": "tool_result", "tool_use_id": part.get("callID"), "content": text}
        return raw({"role": "user", "content": [block | failed]})

    cleared_at = moment(inside(state, "time", "compacted")) or inf
    return _Item(
        holding(word(state.get("error" if failed else "output"))), cleared_at, holding(_CLEARED)
    )


def _usage(counts: Json) -> Usage:
    cache = mapping(counts.get("cache"))
    given = Usage.of(
        counts.get("input"), counts.get("output"), cache.get("read"), cache.get("write")
    )
    return (given + Usage(input=given.cached + given.cache_write)).adding_up_to(counts.get("total"))
