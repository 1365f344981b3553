"""Find the requests in a file of recordings, whoever wrote it."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leadrope.policies.history.messages import Message, Tool, parse_json

from ....dialects import DIALECTS, Dialect, dialect_of
from ....dialects.rawjson import Json, objects
from ....settings import decode
from ...terminal import CommandError

_DEEPEST = 8  # wrappers around a request
_PATH_KEYS = ("path", "url", "endpoint")
_START = re.compile(r"[^\s,\ufeff]")
# After a broken record, the indented lines and closing brackets still belong to it.
_NEXT_RECORD = re.compile(r"\n(?=[^\s\]}])|\Z")
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Recording:
    """The requests of one record, in the order in which they were sent."""

    line: int
    dialect: Dialect
    requests: Iterator[Json]


@dataclass
class Recordings:
    """Iterate to read. `problems` gathers each line that could not be used, with its cause."""

    text: str
    problems: list[tuple[int, str]] = field(default_factory=list)
    progress: float = 0  # from 0 to 1
    _end: int = 0  # of the latest value

    @classmethod
    def at(cls, path: Path) -> Recordings:
        try:
            data = path.read_bytes()
            data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
            text = decode(data, "surrogateescape")
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise CommandError(f"{path} is a damaged or unfinished gzip file") from None
        except OSError as error:
            raise CommandError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeError:
            raise CommandError(f"{path} is damaged UTF-16 text") from None
        if "\0" in text[:200]:
            raise CommandError(f"{path} is not UTF-8 text, nor gzip")
        return cls(text)

    def __iter__(self) -> Iterator[Recording]:
        for line, value in _with_loose_messages_joined(self._values()):
            is_batch = isinstance(value, list) and value and not _is_history(value)
            records = value if is_batch else [value]
            stride = (self._end / len(self.text) - self.progress) / len(records)
            for number, record in enumerate(records, 1):
                self.progress += stride
                found = [_recording(line, *each) for each in _histories(record)]
                if not found:
                    which = f"record {number} " if is_batch else ""
                    self.problems.append((line, f"{which}holds no chat request or message list"))
                yield from found

    def _values(self) -> Iterator[tuple[int, Any]]:
        """One JSON value after another, which covers both JSON and JSON Lines."""
        text, line, start = self.text, 1, 0
        while found := _START.search(text, self._end):
            line, start = line + text.count("\n", start, found.start()), found.start()
            try:
                value, self._end = json.JSONDecoder().raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                self._end = next(_NEXT_RECORD.finditer(text, start)).end()
                self.problems.append((line, _cause(error, line, self._end)))
                continue
            if _UNDECODED.search(text, start, self._end):
                self.problems.append((line, "is not UTF-8 text"))
            else:
                yield line, value


def _cause(error: Exception, line: int, end: int) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "is nested too deeply, or holds too long a number"
    if error.pos >= end - 1:
        return "is not valid JSON: it breaks off"
    place = f"line {error.lineno}, " if error.lineno != line else ""
    return f"is not valid JSON: {error.msg.removesuffix(' at')} at {place}column {error.colno}"


def _with_loose_messages_joined(values: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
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
