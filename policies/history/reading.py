"""Tell apart, within one message, the observations, the calls and the speaker's own words."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from propcache import cached_property

from . import frameworks, headings, status
from .conventions import Marker
from .gist import Gist
from .messages import Call, Message, Result, digest, parse_json
from .status import Status

_LONGEST_ACTION = 100_000  # characters of a model's text that are searched for calls
_MOST_MARKED = 200  # observations in one passage; any further ones stay as they are


class Observation(Struct, frozen=True, dict=True):
    """Text that came from a tool or a peer, and where it stands in its message."""

    text: str
    passage: int
    start: int
    result: Result
    peer: str = ""  # set for a named speaker, who may be a person: such words are not purified
    merged: bool = False  # see `Marker.merged`
    headed: bool = False  # see `headings`
    call: Call | None = None  # set where the client ran a command by itself
    # A result may come in several blocks. The last one stands for the whole.
    continued: bool = False
    blocks_before: tuple[Observation, ...] = ()

    @cached_property
    def digest(self) -> str:
        return digest(self.text, self.result.attachments)

    @cached_property
    def status(self) -> Status:
        return status.of(self.text)

    @property
    def failed(self) -> bool:
        if self.result.failed is not None:
            return self.result.failed
        return not self.peer and self.status.failed

    @cached_property
    def gist(self) -> Gist:
        """What the result says, up to the end of this block."""
        blocks = (*self.blocks_before, self)
        text = "\n".join(filter(None, (block.status.output for block in blocks)))
        ending = blocks[0].failed or self.failed, self.status.exit_code
        return Gist(text, self.status.tail, self.result.attachments, *ending)


class Reading(Struct, frozen=True, dict=True):
    message: Message
    words: str  # the text that is no observation
    calls: tuple[Call, ...]
    observations: tuple[Observation, ...]

    @cached_property
    def digest(self) -> str:
        return digest(" ".join(self.words.split()))

    @property
    def as_task(self) -> str:
        """The message as a task, which includes any output that a person's editor put in it."""
        if any(observation.call or observation.headed for observation in self.observations):
            return "\n".join(filter(None, (passage.text for passage in self.message.passages)))
        return self.words

    @cached_property
    def tagged_calls(self) -> tuple[Call, ...]:
        return tuple(headings.calls(self.words))

    @cached_property
    def is_a_persons(self) -> bool:
        spoken = self.message.role == "user" and not self.observations
        return spoken and not frameworks.is_notice(self.words)

    @cached_property
    def key(self) -> str:
        """Stored decisions may refer to the model's own message by this name."""
        return digest(self.digest, *(call.signature for call in self.calls))


def read(message: Message, markers: Sequence[Marker] = frameworks.MARKERS) -> Reading:
    observations: list[Observation] = []
    words: list[str] = []
    for index, passage in enumerate(message.passages):
        text = passage.text
        if passage.result:
            observations.append(Observation(text, index, 0, passage.result))
            continue
        position = 0
        for opening, end, marker in islice(_marked(text, message, markers), _MOST_MARKED):
            words.append(text[position : opening.end()])
            observations.append(_marked_observation(index, opening, end, marker))
            position = end
        if not position and message.role == "user" and message.name not in ("", "user"):
            observations.append(Observation(text, index, 0, Result(), peer=message.name))
        words.append(text[position:])
    if message.role == "user" and not observations:
        for tool, index, start, end in headings.results(message.passages):
            text, result = message.passages[index].text, Result(tool=tool)
            observations.append(Observation(text[start:end], index, start, result, headed=True))
            words[index] = text[:start] + text[end:]
    own = "\n".join(filter(None, words))
    calls = message.calls or (_written_calls(own) if message.role == "assistant" else ())
    return Reading(message, own, calls, tuple(_joined(observations)))


def _marked_observation(
    passage: int, opening: re.Match[str], end: int, marker: Marker
) -> Observation:
    command = opening.groupdict().get("command")
    return Observation(
        opening.string[opening.end() : end],
        passage,
        opening.end(),
        Result(failed=marker.failed),
        merged=marker.merged,
        call=next(_calls({"command": command})) if command else None,
    )


def _joined(observations: Sequence[Observation]) -> Iterator[Observation]:
    """Tie the blocks of each result together."""
    for _, blocks in groupby(observations, key=lambda block: id(block.result)):
        *before, last = blocks
        before = [replace(block, continued=True) for block in before]
        yield from before
        yield replace(last, blocks_before=tuple(before)) if before else last


def _marked(
    text: str, message: Message, markers: Sequence[Marker]
) -> Iterator[tuple[re.Match[str], int, Marker]]:
    """The spans of text-form observations, left to right."""
    role, name = message.role, message.name
    hits = [(m.opening(text, 0), m) for m in markers if m.role == role and (name or not m.named)]
    while opened := [(hit, marker) for hit, marker in hits if hit]:
        first, marker = min(opened, key=lambda pair: pair[0].start())
        end = marker.closing(first)
        yield first, end, marker
        # A search is made again only once its hit lies behind, so no text is searched twice.
        hits = [
            (m.opening(text, end) if not m.hint or (hit and hit.start() < end) else hit, m)
            for hit, m in hits
        ]


def _written_calls(text: str) -> tuple[Call, ...]:
    for pattern in frameworks.CALLS:
        matches = list(pattern.finditer(text, 0, _LONGEST_ACTION))
        if matches and (calls := tuple(c for match in matches for c in _calls(match.groupdict()))):
            return calls
    return ()


def _calls(groups: dict[str, str]) -> Iterator[Call]:
    match groups:
        case {"command": command}:
            yield Call("bash", json.dumps({"command": command}, ensure_ascii=False))
        case {"code": code}:
            yield _call({"name": frameworks.CODE_TOOL, "arguments": code})
        case {"name": name, "arguments": arguments}:
            yield Call(name.strip(), arguments.partition("\nObservation:")[0].strip())
        case _:
            value = parse_json(groups["json"]) if "json" in groups else _literal(groups["repr"])
            for entry in value if isinstance(value, list) else [value]:
                if isinstance(entry, dict) and isinstance(entry.get("function", entry), dict):
                    yield _call(entry.get("function", entry) | {"id": entry.get("id", "")})


def _call(entry: dict[str, Any]) -> Call:
    name, arguments = str(entry.get("name", "")), entry.get("arguments", {})
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str, skipkeys=True)
    arguments = arguments.encode(errors="replace").decode().strip()
    # The client numbers code actions itself, so the model's own reply could never match an id.
    return Call(name, arguments, "" if name == frameworks.CODE_TOOL else str(entry["id"]))


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
