"""Logs of requests, and lists of messages, whoever wrote them."""

from __future__ import annotations

import heapq
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from xxhash import xxh3_128_hexdigest

from leadrope.policies.history.messages import Message, Tool

from ...dialects import DIALECTS, Dialect, rawjson
from ...dialects.base import Fields
from ...dialects.rawjson import Json, objects
from ..recording import Recording, Reply, raw
from ..source import Problem, Row
from .wrappers import History, histories, is_history, is_message

_LOOK_AHEAD = 32 << 20  # bytes of later requests that are searched for a reply, or sorted


@dataclass
class _Request:
    """A recording whose reply a later request may yet show."""

    recording: Recording
    task: int  # a hash of the opening, which is the same in each request of a conversation
    turns: int  # how many replies its history holds
    latest_reply: list[Json]  # in its history

    @property
    def size(self) -> int:
        return sum(map(len, self.recording.fields.values()))


def recognises(value: Any) -> bool:
    return is_message(value) or bool(histories(value))


def is_request(value: Any) -> bool:
    return any("model" in each.body for each in histories(value))


def time_of(value: Any) -> float | None:
    return next((each.at for each in histories(value)), None)


def read(rows: Iterator[Row]) -> Iterator[Recording | Problem]:
    """Each request waits a while, since its reply shows only in the history of the next."""
    waiting, size, latest = deque[_Request](), 0, dict[int, _Request]()
    copies = Counter[str]()  # a client may really send the same request twice
    for request in _in_order(_all_requests(rows)):
        if isinstance(request, Problem):
            yield request
            continue
        reply, earlier = request.recording.reply, latest.get(request.task)
        if earlier and request.turns > earlier.turns:
            before = earlier.recording.reply
            before.items = before.items or request.latest_reply
            reply.has_own_time &= reply.at != before.at
        name = f"{reply.at} {xxh3_128_hexdigest(b''.join(request.recording.fields.values()))}"
        copies[name] += 1
        reply.id = f"{name} {copies[name]}"
        latest[request.task] = request
        waiting.append(request)
        size += request.size
        while size > _LOOK_AHEAD:
            size -= (oldest := waiting.popleft()).size
            if latest.get(oldest.task) is oldest:
                del latest[oldest.task]
            yield oldest.recording
    yield from (request.recording for request in waiting)


def _in_order(requests: Iterator[_Request | Problem]) -> Iterator[_Request | Problem]:
    """By time, since many loggers export the newest first. One without a time keeps its place."""
    heap, size, at, passed = list[tuple[float, int, _Request]](), 0, 0.0, 0.0
    for number, request in enumerate(requests):
        if isinstance(request, Problem):
            yield request
            continue
        if (at := request.recording.reply.at or at) < passed:
            cause = "is too far out of the order of times: sort the log, oldest first"
            yield Problem(request.recording.reply.line, cause)
            continue
        heapq.heappush(heap, (at, number, request))
        size += request.size
        while size > _LOOK_AHEAD:
            passed, _, oldest = heapq.heappop(heap)
            size -= oldest.size
            yield oldest
    yield from (request for *_, request in sorted(heap))


def _all_requests(rows: Iterator[Row]) -> Iterator[_Request | Problem]:
    for line, value in _with_loose_messages_joined(rows):
        is_batch = isinstance(value, list) and value and not is_history(value)
        for number, record in enumerate(value if is_batch else [value], 1):
            if not (found := histories(record)):
                which = f"record {number} " if is_batch else ""
                yield Problem(line, f"{which}holds no chat request or message list")
            for history in found:
                yield from _requests(line, history)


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
        + sum(bool(dialect.read_tool(spec).name) for spec in objects(body.get("tools")))
        + (dialect.system in body)
    )


def _requests(line: int, history: History) -> Iterator[_Request]:
    """A request is itself. A message list stands for the request before each of its replies."""
    dialect = max(history.possible, key=lambda each: _understood(each, history.body))
    others = {each.history for each in DIALECTS} - {dialect.history}
    body = {key: value for key, value in history.body.items() if key not in others}
    fields = {key: raw(value) for key, value in body.items()}
    items, messages = objects(body[dialect.history]), _messages(dialect, body)
    turns = _turns(messages)
    opening = messages[: turns[0].start] if turns else messages
    task = hash((dialect.name, *(each for each in opening if each.role != "system")))
    model, at = dialect.model(history.path, fields), history.at

    def recording(sent: Fields, said: Sequence[Json] = ()) -> Recording:
        reply = Reply(line, model, at, items=said, has_own_time=sent is fields)
        return Recording(dialect, sent, None, reply, path=history.path)

    # Frameworks that stop the model before "Observation:" go on in its message, and send that last.
    is_finished = bool(turns) and turns[-1].stop == len(items) and not body.get("stop")
    names_model = "model" in body or dialect.model(history.path, {})
    if turns[:1] == [slice(0, len(items))] or not items or (names_model and not is_finished):
        yield _Request(recording(fields), task, len(turns), items[turns[-1]] if turns else [])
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
            before = items[turns[count - 1]] if count else []
            yield _Request(recording(sent, items[turn]), task, count, before)


def _turns(messages: list[Message]) -> list[slice]:
    """Where the model's replies stand."""
    runs = groupby(range(len(messages)), lambda index: messages[index].role == "assistant")
    found = [list(run) for is_reply, run in runs if is_reply]
    return [slice(run[0], run[-1] + 1) for run in found]
