"""A streamed Chat Completion."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from leadrope.policies.history.messages import parse_json

from . import billing, rawjson
from .base import without
from .rawjson import Json, mapping, objects, word
from .stream import Stream, fold, hidden_as

_BILLED_BY = ("model", "service_tier")


def function_of(call: Json) -> Json:
    return mapping(call.get("function") or call.get("custom"))


def call_name(call: Json) -> str:
    return word(function_of(call).get("name"))


def has_hidden_call(message: Json, hidden: Collection[str]) -> bool:
    return any(hidden_as(call_name(call), hidden) for call in objects(message.get("tool_calls")))


def _arguments(call: Json) -> str:
    return rawjson.text(function_of(call).get("arguments") or "")


class _Choice(Struct):
    delta: Json
    index: Literal[0] = 0
    finish_reason: None = None


class _Words(Struct):
    """A chunk that only goes on with the reply, as nearly all do. Its other fields are skipped."""

    choices: tuple[_Choice]
    model: str | None = None
    service_tier: str | None = None
    usage: None = None
    error: None = None


_WORDS = rawjson.decoder_of(_Words)


@dataclass
class _StreamedCall:
    pieces: list[Json] = field(default_factory=list)
    is_named: bool = False  # Enough of its name has come to tell whose call it is.
    shown_as: int | None = None  # its index for the client; None if it is hidden
    closes: bool = False  # The latest piece of its arguments could be the last.

    def add(self, piece: Json) -> None:
        if arguments := _arguments(piece).rstrip():
            self.closes = arguments.endswith("}")
        if self.pieces and not self.is_named:
            before, more = call_name(self.pieces[0]), call_name(piece)
            name = more if more.startswith(before) else before + more
            piece = fold([{"function": {"name": name}}, self.pieces.pop(), piece])
        self.pieces.append(piece)

    def whole(self) -> Json:
        return without({"id": "", "type": "function"} | fold(self.pieces), "index")

    def is_followed_by(self, piece: Json) -> bool:
        """Whether a piece at the same index starts another call, as some servers do."""
        first, name = self.pieces[0], call_name(piece)
        if not (name and self.is_named and call_name(first)):
            return False
        if name != call_name(first) or (piece.get("id") and piece["id"] != first.get("id")):
            return True
        # Joining the pieces for each new one would take quadratic time.
        start = _arguments(piece).lstrip()[:1]
        opens = start == "{" or not (start or piece.get("id"))
        return opens and self.closes and parse_json(_arguments(self.whole())) is not None


class ChatStream(Stream):
    _id = None  # of the first round, which all later ones take

    def next_round(self) -> None:
        super().next_round()
        self._deltas: list[Json] = []
        self._finish = None
        self._calls: list[_StreamedCall] = []
        self._open: dict[object, _StreamedCall] = {}
        self._billing: Json = dict.fromkeys((*_BILLED_BY, "usage"))
        self._is_rewritten = bool(self.round)  # If so, no chunk goes out as it came.

    def take_json(self, payload: bytes, frame: bytes) -> None:
        """In the middle of a text, a chunk is first tried as mere words, which is far quicker."""
        is_midway = self.begun and not (self._calls or self.complete or self._is_rewritten)
        if is_midway and (delta := self._mere_words(payload)):
            self._deltas.append(delta)
            self.send(frame)
        else:
            super().take_json(payload, frame)

    def _mere_words(self, payload: bytes) -> Json | None:
        """A chunk's delta, if it holds no call and says nothing new about the bill."""
        if b"tokens" in payload:  # Some vendors put the usage in a place of their own.
            return None
        try:
            words = _WORDS.decode(payload)
        except (ValueError, RecursionError):
            return None
        delta, known = words.choices[0].delta, self._billing
        is_known = words.model == known["model"] and words.service_tier == known["service_tier"]
        return delta if is_known and not delta.get("tool_calls") else None

    def take(self, event: Json, frame: bytes) -> None:
        for key in _BILLED_BY:
            if event.get(key):
                self._billing[key] = event[key]
        if usage := billing.usage_in(event):
            self._billing["usage"] = billing.updated(self._billing["usage"], usage)
        if event.get("error"):
            self.fail(event)
        self._id = self._id or event.get("id")
        if self.round and event.get("id"):
            event["id"] = self._id
        choices = event.get("choices")
        if choices and self._is_of_the_reply(choices[0]):
            self._take_choice(event, choices[0], frame)
            return
        if self.only_hidden and usage:
            self.hold()
        self.send(self.encode(event) if self.round else frame)

    def other(self, payload: bytes, frame: bytes) -> None:
        if payload.strip() == b"[DONE]":
            self.complete = self.ended = True
            self.hold()
        self.send(frame)

    def reply(self) -> Json:
        message = {"role": "assistant", "content": None} | fold(self._deltas)
        calls = {"tool_calls": [call.whole() for call in self._calls]} if self._calls else {}
        choice = {"message": message | calls, "finish_reason": self._finish}
        return {"choices": [choice]} | self._billing

    def _is_of_the_reply(self, choice: Json) -> bool:
        """A later choice is another reply, unless a gateway has spread one over several."""
        if not choice.get("index"):
            return True
        return bool(self.hid) or has_hidden_call(mapping(choice.get("delta")), self.hidden)

    def _take_choice(self, event: Json, choice: Json, frame: bytes) -> None:
        delta, finish = choice.get("delta") or {}, choice.get("finish_reason")
        pieces = delta.pop("tool_calls", None) or ()
        if self.complete and (pieces or delta.get("content")):
            self.retract()  # Some gateways give a finish reason after each block.
        shown = [*filter(None, map(self._track, pieces))] if pieces else []
        self._deltas.append(delta)
        self.begun = True
        if finish:
            shown += filter(None, [self._shown(call) for call in self._calls if not call.is_named])
            self.complete, self._finish = True, finish
        if finish == "error":
            self.fail(event)
        may_go_on = not self.showed and (self.hid or (self.hidden and finish == "tool_calls"))
        if not (self._is_rewritten or may_go_on):
            self.send(frame)
            return
        # SDKs concatenate every string that they are sent, so the role may come only once.
        delta = without(delta, "role") if self.round else delta
        choice = choice | {"index": 0, "delta": delta | ({"tool_calls": shown} if shown else {})}
        if finish and may_go_on:
            going_on = {"choices": [choice | {"finish_reason": None}], "usage": None}
            self.send(self.encode(event | going_on))  # some clients add up every usage they see
            self.hold()
            reason = "stop" if finish == "tool_calls" and self.hid else finish
            choice = choice | {"delta": {}, "finish_reason": reason}
        self.send(self.encode(event | {"choices": [choice]}))

    def _track(self, piece: Json) -> Json | None:
        """File a piece under its call; return it as the client should see it, if at all."""
        call = self._open.get(piece.get("index"))
        if call is None or call.is_followed_by(piece):
            call = _StreamedCall()
            self._open[piece.get("index")] = self._open[None] = call  # no index means the latest
            self._calls.append(call)
        call.add(piece)
        if not call.is_named:
            name = call_name(call.pieces[0])
            may_grow = not (name and _arguments(piece))
            if may_grow and any(each != name and each.startswith(name) for each in self.hidden):
                self._is_rewritten = True
                return None
        return self._shown(call)

    def _shown(self, call: _StreamedCall) -> Json | None:
        """The call's latest piece, unless the call is hidden."""
        if not call.is_named:
            call.is_named = True
            if hidden_as(call_name(call.pieces[0]), self.hidden):
                self.hid, self._is_rewritten = self.hid + 1, True
            else:
                call.shown_as, self.showed = self.showed, self.showed + 1
        return None if call.shown_as is None else call.pieces[-1] | {"index": call.shown_as}
