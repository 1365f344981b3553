"""Logs of requests, and lists of messages, whoever wrote them."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from xxhash import xxh3_128_hexdigest

from leadrope.policies.history.messages import Message, Tool

from ...dialects import DIALECTS, Dialect, rawjson
from ...dialects.base import Fields
from ...dialects.rawjson import Json, objects
from ..recording import Link, Recording, Reply, raw
from ..source import Problem, Row
from ..times import time_in
from .wrappers import History, histories, is_history, is_message

_MOST_SKIPPED = 8  # replies that others, such as teammates, add between two requests


def recognises(value: Any) -> bool:
    return is_message(value) or bool(histories(value))


def is_request(value: Any) -> bool:
    return any("model" in each.body for each in histories(value))


def time_of(value: Any) -> float | None:
    return next((each.at for each in histories(value)), None)


def read(rows: Iterator[Row]) -> Iterator[Recording | Problem]:
    copies = Counter[str]()  # a client may really send the same request twice
    for line, value in _with_loose_messages_joined(rows):
        is_batch = isinstance(value, list) and value and not is_history(value)
        for number, record in enumerate(value if is_batch else [value], 1):
            if not (found := histories(record)):
                which = f"record {number} " if is_batch else ""
                yield Problem(line, f"{which}holds no chat request or message list")
            for request in (each for history in found for each in _requests(line, history)):
                name = f"{request.reply.at} {xxh3_128_hexdigest(b''.join(request.fields.values()))}"
                copies[name] += 1
                request.reply.id = f"{name} {copies[name]}"
                yield request


def _with_loose_messages_joined(values: Iterator[Row]) -> Iterator[Row]:
    """Some logs hold one message a line."""
    for is_loose, rows in groupby(values, lambda row: _is_loose(row.value)):
        if is_loose:
            lines, messages = zip(*rows, strict=True)
            yield Row(lines[0], list(messages))
        else:
            yield from rows


def _is_loose(value: Any) -> bool:
    return is_message(value) and "messages" not in value


def _messages(dialect: Dialect, body: Json) -> list[Message]:
    return [dialect.read(item)[0] for item in objects(body[dialect.history])]


def _understood(dialect: Dialect, body: Json) -> int:
    """How much of a body a dialect can read. The one that wrote it reads the most."""
    messages = _messages(dialect, body)
    results = [passage.result for message in messages for passage in message.passages]
    return (
        sum(len(message.calls) for message in messages)
        + sum(bool(result and (result.call_id or result.tool)) for result in results)
        + sum(bool(t.name) for spec in objects(body.get("tools")) for t in dialect.read_tools(spec))
        + (dialect.system in body)
    )


def _requests(line: int, history: History) -> Iterator[Recording]:
    """A request is itself. A message list stands for the request before each of its replies."""
    dialect = max(history.possible, key=lambda each: _understood(each, history.body))
    others = {each.history for each in DIALECTS} - {dialect.history}
    body = {key: value for key, value in history.body.items() if key not in others}
    fields = {key: raw(value) for key, value in body.items()}
    items, messages = objects(body[dialect.history]), _messages(dialect, body)
    turns = _turns(messages)
    opening = messages[: turns[0].start] if turns else messages
    task = hash((dialect.name, *(each for each in opening if each.role != "system")))
    # Two runs of one task differ in the ids of their calls, which no client rewrites.
    ids = [[call.id for each in messages[turn] for call in each.calls] for turn in turns]
    places = [hash((task, count, *own)) for count, own in enumerate([[], *ids])]
    model, at = dialect.model(history.path, fields), history.at

    def recording(sent: Fields, reply: Reply, count: int) -> Recording:
        """`count` is the number of replies in the history that was sent."""
        latest = items[turns[count - 1]] if count else []
        link = Link(at, places[count::-1][: _MOST_SKIPPED + 2], latest)
        return Recording(dialect, sent, None, reply, path=history.path, link=link)

    # Frameworks that stop the model before "Observation:" go on in its message, and send that last.
    is_finished = bool(turns) and turns[-1].stop == len(items) and not body.get("stop")
    names_model = "model" in body or dialect.model(history.path, {})
    if turns[:1] == [slice(0, len(items))] or not items or (names_model and not is_finished):
        yield recording(fields, Reply(line, model, at), len(turns))
        return
    names = dict.fromkeys(call.name for message in messages for call in message.calls)
    if names and not body.get("tools"):  # it had some, and so would have paid for the recall tool
        fields["tools"] = raw([dialect.write_tool(Tool(name)) for name in names])
    data = [raw(item) for item in items]
    if messages[-1].role != "assistant":
        turns.append(slice(len(items), len(items)))
    for count, turn in enumerate(turns):
        if turn.start:
            sent = fields | {dialect.history: rawjson.raw(data[: turn.start])}
            times = map(time_in, items[turn.start - 1 : turn.start + 1])
            own_time = max(filter(None, times), default=None)
            reply = Reply(line, model, own_time or at, items=items[turn])
            reply.has_own_time = own_time is not None
            yield recording(sent, reply, count)


def _turns(messages: list[Message]) -> list[slice]:
    """Where the model's replies stand."""
    runs = groupby(range(len(messages)), lambda index: messages[index].role == "assistant")
    found = [list(run) for is_reply, run in runs if is_reply]
    return [slice(run[0], run[-1] + 1) for run in found]
