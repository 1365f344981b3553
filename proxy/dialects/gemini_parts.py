"""The parts that Gemini's turns are made of."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from leadrope.policies.history import status
from leadrope.policies.history.messages import Call, Passage, Result, digest

from . import rawjson
from .rawjson import Json, Path, mapping, objects, word
from .stream import hidden_as

SILENCE = {"text": ""}  # SDKs drop a reply that has a content with no parts
SIGNATURE = "thoughtSignature"
_LARGE = 500  # characters of a value in a response that is worth reading by itself
_DEEPEST = 6


def spelled(holder: Mapping[str, Any], name: str) -> str:
    """A camelCase name as the holder spells it. The API reads snake_case too."""
    return snake if name not in holder and (snake := _snake_case(name)) in holder else name


@cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def get(holder: Any, name: str) -> Any:
    return holder.get(spelled(holder, name)) if isinstance(holder, dict) else None


def parts_of(content: Any) -> list[Json]:
    return objects(get(content, "parts"))


def candidate_of(reply: Json) -> Json:
    for each in objects(reply.get("candidates")):
        if not each.get("index"):
            return each
    return {}


def with_parts(reply: Json, parts: Sequence[Json]) -> Json:
    candidate = candidate_of(reply)
    content = mapping(candidate.get("content")) | {"role": "model", "parts": parts or [SILENCE]}
    others = [each for each in objects(reply.get("candidates")) if each is not candidate]
    return reply | {"candidates": [candidate | {"content": content}, *others]}


def spoken(part: Json) -> str:
    return "" if part.get("thought") else word(part.get("text"))


def call_name(part: Json) -> str:
    return word(get(get(part, "functionCall"), "name"))


def read_call(part: Json) -> Call:
    call = get(part, "functionCall")
    return Call(call["name"], rawjson.text(call.get("args") or {}), alias=word(call.get("id")))


class Hider:
    """Takes hidden calls out of one round.

    Only the first of parallel calls is signed, and the API refuses a turn whose first call is not.
    So the signature of a hidden call passes to the next call that is shown.
    """

    def __init__(self, hidden: Collection[str]) -> None:
        self._hidden = hidden
        self._signature: Json = {}

    def shown(self, parts: Sequence[Json]) -> Iterator[Json]:
        for part in parts:
            if not (name := call_name(part)):
                yield part
            elif not hidden_as(name, self._hidden):
                yield self._signature | part
                self._signature = {}
            elif SIGNATURE in part:
                self._signature = {SIGNATURE: part[SIGNATURE]}


def result_passages(part: Json, at: Path) -> Iterator[tuple[Passage, Path]]:
    """A response is an object. Its large values are read one by one, so that it keeps its keys."""
    key = spelled(part, "functionResponse")
    given = mapping(part.get(key))
    if not isinstance(response := given.get("response"), dict):
        return
    payload: Any = response
    path: Path = (*at, key, "response")
    # The payload of `{"output": …}`, whatever the client calls that key.
    if len(response) == 1 and isinstance(only := next(iter(response.values())), str | dict | list):
        payload, path = only, (*path, *response)
    blocks = list(_blocks(payload, path))
    whole = rawjson.text(payload)
    beside = [given.get("parts"), whole if blocks[0][1] != path else None]
    failed = None if isinstance(payload, str) else status.failed(whole)
    # Beside other fields, an error may belong to the record that was asked for.
    is_error = response.get("error") and response.keys() <= {"error", "output"}
    result = Result(
        tool=word(given.get("name")),
        failed=True if is_error else failed,
        attachments=digest(rawjson.text(beside)) if any(beside) else "",
        alias=word(given.get("id")),
    )
    for text, where in blocks:
        yield Passage(text, result), where


def _blocks(value: Any, path: Path, depth: int = 0) -> Iterator[tuple[str, Path]]:
    inner: Mapping[Any, Any] = {}
    if depth < _DEEPEST:  # A longer list is a table, and is best shortened as a whole.
        inner = {0: value[0]} if isinstance(value, list) and len(value) == 1 else mapping(value)
    large = [key for key, each in inner.items() if len(rawjson.text(each)) >= _LARGE]
    for key in large:
        yield from _blocks(inner[key], (*path, key), depth + 1)
    if not large:
        yield rawjson.text(value), path
