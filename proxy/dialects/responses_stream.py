"""A streamed Responses reply, and how any such reply looks without its hidden calls."""

from collections.abc import Collection, Sequence

from .framing import Framing
from .rawjson import Json, mapping, objects
from .stream import Stream, hidden_as

_IDENTITY = ("id", "created_at", "previous_response_id")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def _is_hidden(item: Json, hidden: Collection[str]) -> bool:
    return item.get("type") == "function_call" and bool(hidden_as(item.get("name"), hidden))


def lists_hidden_tools(response: Json, hidden: Collection[str]) -> bool:
    return any(tool.get("name") in hidden for tool in objects(response.get("tools")))


def as_shown(response: Json, items: Sequence[Json], hidden: Collection[str]) -> Json:
    shown = response | {"output": [item for item in items if not _is_hidden(item, hidden)]}
    if lists_hidden_tools(response, hidden):
        shown["tools"] = [t for t in objects(response["tools"]) if t.get("name") not in hidden]
    return shown


class ResponsesStream(Stream):
    def __init__(self, hidden: Collection[str], framing: Framing) -> None:
        self._earlier: list[Json] = []  # the output of the rounds before
        self._response: Json = {}
        self._identity: Json = {}  # of the first round: OpenAI's SDK raises if it changes
        self._done: list[Json] = []
        self._sequence = self._sequence_held = 0
        super().__init__(hidden, framing)

    def next_round(self) -> None:
        self._earlier += self.reply()["output"]
        super().next_round()
        self._response, self._done = {}, []
        self._sequence = self._sequence_held

    def take(self, event: Json, frame: bytes) -> None:
        kind = event["type"]
        self.begun |= kind.startswith("response.")
        if kind.endswith(".delta") and not (self.hid or self.round):
            self._sequence = event.get("sequence_number", self._sequence) + 1
            self.send(frame)  # Each item is repeated whole when it is done.
            return
        if kind in ("error", "response.failed"):
            self.fail(event)
        changes: Json = {}
        item = event.get("item")
        place = _place(event)
        if item and place not in self.indexes:
            self.admit(place, is_hidden=_is_hidden(item, self.hidden))
        if item and kind == "response.output_item.done":
            self._done.append(item)
        if place in self.indexes:
            if self.indexes[place] is None:
                return
            changes["output_index"] = self.indexes[place]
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
            if hides or lists_hidden_tools(response, self.hidden):
                changes["response"] = as_shown(response | self._identity, items, self.hidden)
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
        return super().failure(event | {"param": None, "sequence_number": self._sequence})


def _place(event: Json) -> object:
    """The item that an event is about. Some servers do not number them."""
    if "output_index" in event:
        return event["output_index"]
    item = mapping(event.get("item"))
    return event.get("item_id") or item.get("id") or item.get("call_id", "" if item else None)
