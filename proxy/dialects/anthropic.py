"""Anthropic's Messages, with the history sent each time or kept upstream as a thread."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Raw

from leadrope.policies.history.messages import Call, Passage, Result, Tool

from ..support.usage import Usage
from . import billing, markers, rawjson, safety
from .base import Answer, Fields, Located, by_script, located, option, texts, without
from .blocks import Blocks
from .framing import NamedEvents
from .rawjson import Json, Path, mapping, objects, word
from .stream import Stream, fold, hidden_as

# The fields that a delta may add to its block. Its others only report on progress.
_STREAMED = {"text", "citations", "thinking", "signature", "partial_json"}
_STREAMED |= {"content", "encrypted_content"}
_ERRORS = {400: "invalid_request_error", 403: "permission_error", 413: "request_too_large"}


def _is_hidden(block: Json, hidden: Collection[str]) -> bool:
    return block.get("type") == "tool_use" and bool(hidden_as(block.get("name"), hidden))


def _passages(content: Any) -> Iterator[tuple[Passage, Path]]:
    for index, block in enumerate(content if isinstance(content, list) else ()):
        if mapping(block).get("type") == "tool_result":
            flag = block.get("is_error")
            result = Result(
                word(block.get("tool_use_id")), failed=flag if flag is None else bool(flag)
            )
            yield from texts(block.get("content"), ("content", index, "content"), result)
    yield from texts(content, ("content",))


def _resent(blocks: list[Json]) -> Iterator[Json]:
    """The API refuses to read text that is only white space, and a citation's file."""
    for block in blocks:
        if block.get("type") != "text" or word(block.get("text")).strip():
            cited = [without(each, "file_id") for each in objects(block.get("citations"))]
            yield without(block, "cache_control") | ({"citations": cited} if cited else {})


def _without_tokens(ending: Json) -> Json:
    """A stop's token is redeemed with the request that stopped, and the client never had that."""
    details = mapping(ending.get("stop_details"))
    tokens = {key: None for key in details if key.endswith(("_token", "_claim"))}
    return ending | {"stop_details": details | tokens} if tokens else ending


def _container(rounds: Sequence[Json]) -> Json:
    """The client must name the latest container, even if only a hidden round reported it."""
    named = [each["container"] for each in rounds if each.get("container")]
    return {"container": named[-1]} if named else {}


class Anthropic(Blocks):
    name = "anthropic"
    suffixes: tuple[str, ...] = ("/messages",)
    previews = ("/messages/count_tokens",)
    inherited = ("system", "tools")
    usage_format = billing.MESSAGES
    safe = safety.ANTHROPIC
    marker = markers.FIELD

    def read(self, item: Json) -> Located:
        blocks = objects(item.get("content"))
        calls = tuple(
            Call(word(block.get("name")), rawjson.text(block.get("input")), word(block.get("id")))
            for block in blocks
            if block.get("type") == "tool_use"
        )
        scripted = tuple(word(block.get("id")) for block in blocks if by_script(block))
        found = list(_passages(item.get("content")))
        return located(item.get("role"), found, calls=calls, scripted=scripted)

    def is_result(self, block: Json) -> bool:
        return block.get("type") == "tool_result"

    def is_thinking(self, block: Json) -> bool:
        return block.get("type") in ("thinking", "redacted_thinking")

    def signature(self, item: Json, model: str) -> str:
        blocks = [*filter(self.is_thinking, objects(item.get("content")))]
        return word(blocks[-1].get("signature") or blocks[-1].get("data")) or "?" if blocks else ""

    def read_tools(self, spec: Json) -> list[Tool]:
        return [Tool(word(spec.get("name")), parameters=mapping(spec.get("input_schema")))]

    def write_tool(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def is_for_one_reply(self, item: Json) -> bool:
        """A reminder that the next tool result clears, or the client's own start of the reply."""
        is_prefill = item.get("role") == "assistant" and isinstance(item.get("content"), str)
        return is_prefill or bool(item.get("clear_at"))

    def continues(self, request: Fields) -> str:
        return word(mapping(option(request, "thread")).get("previous_message_id"))

    def stored_as(self, request: Fields, reply: Json) -> str:
        return word(reply.get("id")) if option(request, "thread") else ""

    def continuing(self, request: Fields, stored: str) -> Fields:
        thread = rawjson.replace(request["thread"], ["previous_message_id"], stored)
        return request | {"thread": thread}

    def reply_items(self, reply: Json) -> list[Json]:
        # The API writes empty text blocks, but refuses to read them.
        blocks = [block for block in objects(reply.get("content")) if block.get("text") != ""]
        return [{"role": "assistant", "content": blocks}] if "content" in reply else []

    def was_stopped(self, reply: Json) -> bool:
        return reply.get("stop_reason") in ("refusal", "model_context_window_exceeded")

    def ran_tools(self, reply: Json) -> bool:
        return any(word(b.get("type")).endswith("_tool_use") for b in objects(reply.get("content")))

    def side_usage(self, reply: Json) -> list[tuple[str, Usage]]:
        """The usual counts leave out compactions, advisors, and attempts before a fallback."""
        usage = mapping(reply.get("usage"))
        passes = objects(usage.get("iterations"))
        fallbacks = [each.get("model") for each in passes if each.get("type") == "fallback_message"]

        def is_extra(each: Json) -> bool:
            if each.get("type") in ("compaction", "advisor_message"):
                return True
            was_declined = bool(fallbacks) and each.get("model") != fallbacks[-1]
            return was_declined and bool(each.get("output_tokens"))  # an outright refusal is free

        terms = {key: usage.get(key) for key in ("speed", "service_tier", "inference_geo")}
        return [
            (word(each.get("model"))[:200], self.usage({"usage": terms | each}))
            for each in filter(is_extra, passes)
        ]

    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        blocks = [block for reply in rounds for block in objects(reply.get("content"))]
        shown = [block for block in blocks if not _is_hidden(block, hidden)]
        last = _without_tokens(rounds[-1]) if len(rounds) > 1 else rounds[-1]
        reply = last | _container(rounds) | {"content": shown}
        calls = any(block.get("type") == "tool_use" for block in shown)
        if reply.get("stop_reason") == "tool_use" and not calls:
            reply["stop_reason"] = "end_turn"
        return reply

    def stream(self, hidden: Collection[str]) -> Stream:
        return AnthropicStream(hidden, NamedEvents())

    def error(self, status: int, code: str, message: str) -> Json:
        kind = _ERRORS.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def resent(self, items: list[Json], request: Fields) -> list[Json]:
        return [
            item | {"content": [*_resent(blocks)]} if (blocks := objects(item["content"])) else item
            for item in items
        ]

    def following(self, request: Fields, reply: Json) -> Fields:
        """Code that is still running can only go on in its own container."""
        container, given = mapping(reply.get("container")).get("id"), option(request, "container")
        if not container:
            return request
        named = given | {"id": container} if isinstance(given, dict) else container
        return request | {"container": rawjson.raw(named)}

    def write_result(self, answer: Answer) -> Json:
        return {"type": "tool_result", "tool_use_id": answer.call.id, "content": answer.text}

    def standing_for(self, rounds: list[Raw], seen: Sequence[Raw]) -> list[Raw]:
        """Move the client's cache markers onto the blocks that take the place of its own."""
        own = objects(rawjson.decode(seen[-1]).get("content"))
        marks = [block["cache_control"] for block in own if block.get("cache_control")]
        messages = [rawjson.decode(item) for item in super().standing_for(rounds, seen)]
        blocks = [b for m in messages for b in objects(m["content"]) if not self.is_thinking(b)]
        for block, marker in zip(reversed(blocks), reversed(marks), strict=False):
            block["cache_control"] = marker
        return [rawjson.raw(message) for message in messages if message["content"]]


class AnthropicStream(Stream):
    _container: Json | None = None

    def next_round(self) -> None:
        super().next_round()
        self._message: Json = {}
        self._blocks: dict[int, list[Json]] = {}  # the start of each, and then its deltas

    def take(self, event: Json, frame: bytes) -> None:
        match event["type"]:
            case "message_start":
                self._message, self.begun = event["message"], True
                if self.round:
                    return
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                if (index := self._track(event)) is None:
                    return
                if index != event["index"] and (self.hid or self.round):
                    frame = self.encode(event | {"index": index})
            case "message_delta":
                usage = billing.updated(self._message.get("usage"), mapping(event.get("usage")))
                self._message = self._message | event["delta"] | {"usage": usage}
                self._container = self._message.get("container") or self._container
                # Some gateways send nothing after the stop reason.
                self.complete |= bool(event["delta"].get("stop_reason"))
                if self.round:
                    event["delta"] = _without_tokens(event["delta"])
                if self._container:
                    event["delta"]["container"] = self._container
                if self.only_hidden:
                    self.hold()
                    if event["delta"].get("stop_reason") == "tool_use":
                        event["delta"]["stop_reason"] = "end_turn"
                if self.only_hidden or self.round:
                    frame = self.encode(event | {"usage": usage})
            case "message_stop":
                self.complete = self.ended = True
                self.hold()
            case "error":
                self.fail(event)
        self.send(frame)

    def reply(self) -> Json:
        blocks = [_whole(*pieces) for pieces in self._blocks.values()]
        return self._message | {"content": objects(self._message.get("content")) + blocks}

    def _track(self, event: Json) -> int | None:
        """File an event under its block; return the block's index for the client, if it has one."""
        index = event["index"]
        if block := event.get("content_block"):
            self._blocks[index], is_call = [block], block["type"] == "tool_use"
            self.admit(index, is_hidden=_is_hidden(block, self.hidden), is_call=is_call)
        if delta := event.get("delta"):
            cited = {"citations": [delta["citation"]]} if "citation" in delta else None
            self._blocks[index].append(cited or delta)
        return self.indexes[index]


def _whole(start: Json, *deltas: Json) -> Json:
    joined = fold([start, *deltas])
    block = start | {
        key: value for key, value in joined.items() if key in start or key in _STREAMED
    }
    if arguments := block.pop("partial_json", None):
        with suppress(ValueError):  # The model ran out of tokens.
            block["input"] = rawjson.decode(arguments.encode())
    return block
