"""OpenAI's Responses, with the history sent each time or kept upstream."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from msgspec import Raw

from leadrope.policies.history.messages import Call, Passage, Result, Tool

from ..support.usage import Usage
from . import rawjson
from .base import Answer, Dialect, Fields, Located, located, option, texts, word
from .rawjson import Json, Path, mapping, objects
from .stream import NamedStream, Stream

_ARGUMENTS = ("arguments", "input", "action", "operation")  # by the type of call
_BY_MODEL = ("reasoning", "item_reference", "mcp_list_tools", "mcp_approval_request", "program")
_IDENTITY = ("id", "created_at", "previous_response_id")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def _is_hidden(item: Json, hidden: Collection[str]) -> bool:
    return item.get("type") == "function_call" and item.get("name") in hidden


def _outputs(item: Json) -> Iterator[tuple[Passage, Path]]:
    call_id, output = word(item.get("call_id")) or word(item.get("id")), item.get("output")
    failed = True if item.get("status") == "failed" else None
    yield from texts(output, ("output",), Result(call_id, word(item.get("name")), failed))
    commands = objects(output) if item["type"] == "shell_call_output" else []
    exits = [mapping(command.get("outcome")).get("exit_code") for command in commands]
    result = Result(call_id, "shell", any(code != 0 for code in exits))
    for index, command in enumerate(commands):
        for channel in ("stdout", "stderr"):
            yield from texts(command.get(channel) or None, ("output", index, channel), result)


class Responses(Dialect):
    name = "responses"
    suffix = "/responses"
    history = "input"
    system = "instructions"

    def items(self, request: Fields) -> list[Raw]:
        given = request.get("input", Raw(b"[]"))
        if memoryview(given)[0] == ord('"'):
            return [rawjson.raw({"role": "user", "content": given})]
        return rawjson.elements(given)

    def read(self, item: Json) -> Located:
        kind = word(item.get("type"))
        if "role" in item:
            return located(item["role"], list(texts(item.get("content"), ("content",))))
        if kind.endswith("_output"):
            return located("tool", list(_outputs(item)))
        if kind.endswith("_call") and "call_id" in item:
            name = word(item.get("name")) or kind.removesuffix("_call")
            arguments = next((item[key] for key in _ARGUMENTS if key in item), "")
            call = Call(name, rawjson.text(arguments), word(item["call_id"]))
            return located("assistant", [], calls=(call,))
        by_model = kind in _BY_MODEL or kind.endswith("_call")
        return located("assistant" if by_model else "system", [])

    def read_tool(self, spec: Json) -> Tool:
        name = word(spec.get("name")) or word(spec.get("type"))
        return Tool(name, parameters=mapping(spec.get("parameters")))

    def write_tool(self, tool: Tool) -> Json:
        spec = {"type": "function", "name": tool.name, "description": tool.description}
        return spec | {"parameters": tool.parameters, "strict": False}

    def takes_tools(self, request: Fields) -> bool:
        return super().takes_tools(request) and not option(request, "background")

    def continues(self, request: Fields) -> str:
        return _conversation(request) or word(option(request, "previous_response_id"))

    def stored_as(self, request: Fields, reply: Json) -> str:
        kept = option(request, "store") is not False
        return _conversation(request) or (word(reply.get("id")) if kept else "")

    def continuing(self, request: Fields, stored: str) -> Fields:
        if _conversation(request):
            return request
        return request | {"previous_response_id": rawjson.raw(stored)}

    def reply_items(self, reply: Json) -> list[Json]:
        return objects(reply.get("output"))

    def open_calls(self, reply: Json) -> list[Call]:
        # The upstream runs its hosted tools itself, and puts their output in the same reply.
        items = self.reply_items(reply)
        ran = {item.get("call_id") for item in items if word(item.get("type")).endswith("_output")}
        return [call for call in super().open_calls(reply) if call.id not in ran]

    def usage(self, reply: Json) -> Usage:
        usage = mapping(reply.get("usage"))
        details = mapping(usage.get("input_tokens_details"))
        return Usage.of(
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            details.get("cached_tokens"),
            details.get("cache_write_tokens"),
        )

    def visible(self, rounds: Sequence[Json], hidden: Collection[str]) -> Json:
        items = [item for reply in rounds for item in self.reply_items(reply)]
        return _shown(rounds[-1], items, hidden)

    def stream(self, hidden: Collection[str]) -> Stream:
        return ResponsesStream(hidden)

    def write_result(self, answer: Answer) -> Json:
        return {"type": "function_call_output", "call_id": answer.call.id, "output": answer.text}

    def echoes(self, reply: Json, hidden: Collection[str]) -> bool:
        return _echoes(reply, hidden)

    def standing_for(self, rounds: list[Raw], seen: Sequence[Raw]) -> list[Raw]:
        """A reply is several items: it starts at the first one that the rounds hold too."""
        said = {mark for item in rounds for mark in self._marks(item)}
        return [*takewhile(lambda item: said.isdisjoint(self._marks(item)), seen), *rounds]

    def _marks(self, data: Raw) -> Iterator[str]:
        """What an item is known by. Clients keep its id, or its content, or both."""
        item = rawjson.decode(data)
        message = self.read(item)[0]
        words = "".join(passage.text for passage in message.passages).strip()
        calls = (call.id + call.signature for call in message.calls)
        return filter(
            None, (word(item.get("id")), word(item.get("encrypted_content")), words, *calls)
        )


def _conversation(request: Fields) -> str:
    given = option(request, "conversation")
    return word(given.get("id") if isinstance(given, dict) else given)


def _echoes(response: Json, hidden: Collection[str]) -> bool:
    return any(tool.get("name") in hidden for tool in objects(response.get("tools")))


def _shown(response: Json, items: Sequence[Json], hidden: Collection[str]) -> Json:
    shown = response | {"output": [item for item in items if not _is_hidden(item, hidden)]}
    if _echoes(response, hidden):
        shown["tools"] = [t for t in objects(response["tools"]) if t.get("name") not in hidden]
    return shown


class ResponsesStream(NamedStream):
    def __init__(self, hidden: Collection[str]) -> None:
        self._earlier: list[Json] = []  # the output of the rounds before
        self._response: Json = {}
        self._identity: Json = {}  # of the first round: OpenAI's SDK raises if it changes
        self._done: list[Json] = []
        self._items_shown = 0
        self._sequence = self._sequence_held = 0
        super().__init__(hidden)

    def next_round(self) -> None:
        self._earlier += self.reply()["output"]
        super().next_round()
        self._response, self._done = {}, []
        self._indexes: dict[object, int | None] = {}
        self._sequence = self._sequence_held

    def take(self, event: Json, frame: bytes) -> None:
        kind = event["type"]
        changes: Json = {}
        self.begun |= kind.startswith("response.")
        self.failed |= kind in ("error", "response.failed")
        item = event.get("item")
        place = _place(event)
        if item and place not in self._indexes:
            self._admit(place, item)
        if item and kind == "response.output_item.done":
            self._done.append(item)
        if place in self._indexes:
            if self._indexes[place] is None:
                return
            changes["output_index"] = self._indexes[place]
        if "response" in event:
            self._response = response = event["response"]
            self._identity = self._identity or {k: response[k] for k in _IDENTITY if k in response}
            if kind in _ENDINGS:
                self.complete = self.ended = True
                self._sequence_held = self._sequence
                self.hold()
            elif self.round:
                return
            items = self._earlier + self.reply()["output"]
            hides = any(_is_hidden(each, self.hidden) for each in items)
            if hides or _echoes(response, self.hidden):
                changes["response"] = _shown(response | self._identity, items, self.hidden)
        if not (self.hid or self.round):
            self._sequence = event.get("sequence_number", self._sequence)
        elif "sequence_number" in event:
            changes["sequence_number"] = self._sequence
        self._sequence += 1
        changed = self.hid or self.round or "response" in changes
        self.send(self.encode(event | changes) if changed else frame)

    def reply(self) -> Json:
        return self._response | {"output": objects(self._response.get("output")) or self._done}

    def failure(self, error: Json) -> bytes:
        cause = mapping(error.get("error"))
        event = {"type": "error", "code": cause.get("code"), "message": cause.get("message")}
        return self.encode(event | {"param": None, "sequence_number": self._sequence})

    def _admit(self, place: object, item: Json) -> None:
        if _is_hidden(item, self.hidden):
            self._indexes[place] = None
            self.hid += 1
        else:
            self._indexes[place] = self._items_shown
            self._items_shown += 1


def _place(event: Json) -> object:
    """The item that an event is about. Some servers do not number them."""
    if "output_index" in event:
        return event["output_index"]
    item = mapping(event.get("item"))
    return event.get("item_id") or item.get("id") or item.get("call_id", "" if item else None)
