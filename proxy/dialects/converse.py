"""Bedrock's Converse, which is one format for every vendor's models.

A block is an object with one key, which names its kind.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Raw

from leadrope.policies.history.messages import Call, Passage, Result, Tool

from . import markers, rawjson, safety
from .aws_events import AwsEvents
from .base import Answer, Fields, Located, located, texts
from .blocks import Blocks
from .envelopes import OnBedrock
from .rawjson import Json, Path, inside, mapping, objects, word
from .stream import Stream, fold, hidden_as

_THINKING = "reasoningContent"


def _call_in(block: Json) -> Json:
    """The call, unless it is to a tool that Bedrock runs itself."""
    call = mapping(block.get("toolUse"))
    return {} if call.get("type") == "server_tool_use" else call


def _is_hidden(block: Json, hidden: Collection[str]) -> bool:
    return bool(hidden_as(_call_in(block).get("name"), hidden))


def _blocks(reply: Json) -> list[Json]:
    return objects(inside(reply, "output", "message", "content"))


def _passages(item: Json) -> Iterator[tuple[Passage, Path]]:
    blocks = item["content"] if objects(item.get("content")) else []
    for index, block in enumerate(map(mapping, blocks)):
        if item.get("role") == "user" and (given := mapping(block.get("toolResult"))):
            failed = given["status"] == "error" if "status" in given else None
            parts = given["content"] if objects(given.get("content")) else []
            parts = [
                {"text": rawjson.text(p["json"])} if "json" in mapping(p) else p for p in parts
            ]
            result = Result(word(given.get("toolUseId")), failed=failed)
            yield from texts(parts, ("content", index, "toolResult", "content"), result)
    yield from texts([*map(_uncited, blocks)], ("content",))


def _uncited(block: Any) -> Any:
    """Text with citations as plain text, which is how a stream delivers it."""
    cited = objects(inside(block, "citationsContent", "content"))
    return {"text": "".join(word(part.get("text")) for part in cited)} if cited else block


class Converse(OnBedrock, Blocks):
    name = "converse"
    suffixes = "/converse", "/converse-stream"
    counted = (("input", "converse"),)
    tools_at = "toolConfig", "tools"
    marker = markers.POINT
    model_at = "trace", "promptRouter", "invokedModelId"  # named only if a router has chosen it
    safe = safety.CONVERSE
    usage_format = "aws", "default"

    def read(self, item: Json) -> Located:
        calls = tuple(
            Call(word(use.get("name")), rawjson.text(use.get("input")), word(use.get("toolUseId")))
            for use in filter(None, map(_call_in, objects(item.get("content"))))
        )
        return located(item.get("role"), list(_passages(item)), calls=calls)

    def rewritten(self, item: Raw, path: Path, before: str, after: str) -> Raw:
        """The whole part is replaced, since a result that was given as `json` is now text."""
        return rawjson.replace(item, path[:-1], {"text": after})

    def signature(self, item: Json, model: str) -> str:
        thoughts = [mapping(b[_THINKING]) for b in objects(item.get("content")) if _THINKING in b]
        last = thoughts[-1] if thoughts else {}
        return word(inside(last, "reasoningText", "signature") or last.get("redactedContent"))

    def is_result(self, block: Json) -> bool:
        return "toolResult" in block

    def is_thinking(self, block: Json) -> bool:
        return _THINKING in block

    def read_tools(self, spec: Json) -> list[Tool]:
        name, schema = inside(spec, "toolSpec", "name"), inside(spec, "toolSpec", "inputSchema")
        return [Tool(word(name), parameters=mapping(inside(schema, "json")))] if name else []

    def write_tool(self, tool: Tool) -> Json:
        schema = {"inputSchema": {"json": tool.parameters}}
        return {"toolSpec": {"name": tool.name, "description": tool.description} | schema}

    def reply_items(self, reply: Json) -> list[Json]:
        return [{"role": "assistant", "content": _blocks(reply)}] if "output" in reply else []

    def was_stopped(self, reply: Json) -> bool:
        return reply.get("stopReason") not in ("tool_use", "end_turn", "max_tokens")

    def tier(self, reply: Json) -> str:
        return word(inside(reply, "serviceTier", "type"))

    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        shown = [b for reply in rounds for b in _blocks(reply) if not _is_hidden(b, hidden)]
        reply = rounds[-1] | {"output": {"message": {"role": "assistant", "content": shown}}}
        if reply.get("stopReason") == "tool_use" and not any(map(_call_in, shown)):
            reply["stopReason"] = "end_turn"
        return reply

    def stream(self, hidden: Collection[str]) -> Stream:
        return ConverseStream(hidden, AwsEvents())

    def resent(self, items: list[Json], request: Fields) -> list[Json]:
        """Models write blank text, which the API refuses to read."""
        return [
            item | {"content": [b for b in item["content"] if b.get("text", "?").strip()]}
            for item in items
        ]

    def write_result(self, answer: Answer) -> Json:
        return {"toolResult": {"toolUseId": answer.call.id, "content": [{"text": answer.text}]}}

    def standing_for(self, rounds: list[Raw], seen: Sequence[Raw]) -> list[Raw]:
        """A cache point that the client put in its own copy of the reply goes to the end."""
        points = [b for b in objects(rawjson.decode(seen[-1]).get("content")) if self.marker in b]
        kept = [m for m in super().standing_for(rounds, seen) if rawjson.decode(m)["content"]]
        return [*kept[:-1], *(rawjson.extend(last, ["content"], points[-1:]) for last in kept[-1:])]


class ConverseStream(Stream):
    def next_round(self) -> None:
        super().next_round()
        self._ending: Json = {}
        self._blocks: dict[int, list[Json]] = {}

    def take(self, event: Json, frame: bytes) -> None:
        kind, said = next(iter(event.items()))
        if event.get("type") == "error":
            self.fail(event)
        elif kind == "messageStart":
            self.begun = True
            if self.round:
                return
        elif kind.startswith("contentBlock"):
            if (index := self._track(said)) is None:
                return
            if index != said["contentBlockIndex"] and (self.hid or self.round):
                frame = self.encode({kind: said | {"contentBlockIndex": index}})
        elif kind in ("messageStop", "metadata"):
            self.hold()
            self._ending |= said
            self.complete = "stopReason" in self._ending
            self.ended = self.complete and "usage" in self._ending
            if self.only_hidden and said.get("stopReason") == "tool_use":
                frame = self.encode({kind: said | {"stopReason": "end_turn"}})
        self.send(frame)

    def reply(self) -> Json:
        blocks = [*filter(None, map(_whole, self._blocks.values()))]
        return self._ending | {"output": {"message": {"role": "assistant", "content": blocks}}}

    def _track(self, said: Json) -> int | None:
        """File an event under its block; return the block's index for the client, if it has one."""
        index, piece = said["contentBlockIndex"], mapping(said.get("start") or said.get("delta"))
        if index not in self._blocks:  # Text and thinking have no start event.
            self._blocks[index] = []
            is_call = bool(_call_in(piece))
            self.admit(index, is_hidden=_is_hidden(piece, self.hidden), is_call=is_call)
        self._blocks[index].append(piece)
        return self.indexes[index]


def _whole(pieces: list[Json]) -> Json:
    """The block that these pieces make. Empty for the kinds that only Bedrock's own tools write."""
    block = fold(pieces)
    if call := mapping(block.get("toolUse")):
        arguments = {}
        with suppress(ValueError):  # There are none, or the model ran out of tokens.
            arguments = rawjson.decode(word(call.get("input")).encode())
        return {"toolUse": call | {"input": arguments}}
    if thought := mapping(block.get(_THINKING)):
        is_redacted = "redactedContent" in thought
        return {_THINKING: thought if is_redacted else {"reasoningText": {"text": ""} | thought}}
    return {"text": block["text"]} if "text" in block else {}
