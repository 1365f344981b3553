"""Find the requests in a file of recordings, whoever wrote it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from leadrope.policies.history.messages import Message, Tool, parse_json

from ....dialects import DIALECTS, Dialect, dialect_of
from ....dialects.rawjson import Json, objects
from ..source import Problem, Row, Source

_DEEPEST = 8  # wrappers around a request
_PATH_KEYS = ("path", "url", "endpoint")


@dataclass(frozen=True)
class Recording:
    """The requests of one record, in the order in which they were sent."""

    line: int
    dialect: Dialect
    requests: Iterator[Json]


def read(source: Source) -> Iterator[Recording]:
    for line, value in _with_loose_messages_joined(source.rows()):
        is_batch = isinstance(value, list) and value and not _is_history(value)
        for number, record in enumerate(value if is_batch else [value], 1):
            found = [_recording(line, *each) for each in _histories(record)]
            if not found:
                which = f"record {number} " if is_batch else ""
                source.problems.append(
                    Problem(line, f"{which}holds no chat request or message list")
                )
            yield from found


def _with_loose_messages_joined(values: Iterator[Row]) -> Iterator[tuple[int, Any]]:
    """Some logs hold one message a line."""
    first, loose = 0, list[Json]()
    for line, value in values:
        if _is_message(value) and "messages" not in value:
            first = first if loose else line
            loose.append(value)
            continue
        if loose:
            yield first, loose
            loose = []
        yield line, value
    if loose:
        yield first, loose


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or {"type", "call_id"} <= value.keys())


def _is_history(value: Any) -> bool:
    return isinstance(value, list) and any(map(_is_message, value))


def _histories(value: Any, path: str = "", depth: int = 0) -> list[tuple[Json, list[Dialect]]]:
    """The request bodies in a value, however it wraps them, each with its possible dialects."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        value = parse_json(value)
    if depth > _DEEPEST or not isinstance(value, dict | list):
        return []
    if isinstance(value, list):
        if _is_history(value):
            return [({each.history: value for each in DIALECTS}, list(DIALECTS))]
        return [found for item in value for found in _histories(item, path, depth + 1)]
    path = next((value[key] for key in _PATH_KEYS if isinstance(value.get(key), str)), path)
    named = dialect_of(path.partition("?")[0])
    # A history may be one string, but so is the input of other routes, such as embeddings.
    may_be_text = "model" in value and (named or not path)
    possible = [
        each
        for each in ([named] if named else DIALECTS)
        if _is_history(history := value.get(each.history))
        or (may_be_text and isinstance(history, str) and not history.startswith(("{", "[")))
    ]
    if possible:
        return [(value, possible)]
    # A record that wraps a request often has the reply too, whose messages must not be taken.
    keys = sorted(value, key=lambda key: any(w in key.lower() for w in ("response", "output")))
    return next(filter(None, (_histories(value[key], path, depth + 1) for key in keys)), [])


def _recording(line: int, body: Json, possible: list[Dialect]) -> Recording:
    dialect = max(possible, key=lambda each: _understood(each, body))
    others = {each.history for each in DIALECTS} - {dialect.history}
    return Recording(
        line, dialect, _requests(dialect, {k: body[k] for k in body if k not in others})
    )


def _messages(dialect: Dialect, body: Json) -> list[Message]:
    return [dialect.read(item)[0] for item in objects(body[dialect.history])]


def _understood(dialect: Dialect, body: Json) -> int:
    """How much of a body a dialect can read. The one that wrote it reads the most."""
    messages = _messages(dialect, body)
    results = [passage.result for message in messages for passage in message.passages]
    return (
        sum(len(message.calls) for message in messages)
        + sum(bool(result and (result.call_id or result.tool)) for result in results)
        + sum(bool(dialect.read_tool(spec).name) for spec in objects(body.get("tools")))
        + (dialect.system in body)
    )


def _requests(dialect: Dialect, body: Json) -> Iterator[Json]:
    """A request is itself. A message list stands for the request before each of its replies."""
    messages = _messages(dialect, body)
    replies = [message.role == "assistant" for message in messages]
    # Frameworks that stop the model before "Observation:" go on in its message, and send that last.
    is_finished = not all(replies) and replies[-1] and not body.get("stop")
    if all(replies) or ("model" in body and not is_finished):
        yield body
        return
    names = dict.fromkeys(call.name for message in messages for call in message.calls)
    if names and not body.get("tools"):  # it had some, and so would have paid for the recall tool
        body = body | {"tools": [dialect.write_tool(Tool(name)) for name in names]}
    items = objects(body[dialect.history])
    for end, is_reply in enumerate([*replies, True]):
        if end and is_reply and not replies[end - 1]:
            yield body | {dialect.history: items[:end]}
