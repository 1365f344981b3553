"""Gemini's streams: each event is a whole reply with the next parts, and none is a terminator."""

from __future__ import annotations

import re
from itertools import groupby

from . import rawjson
from .gemini_parts import Hider, call_name, candidate_of, get, parts_of, with_parts
from .rawjson import Json
from .stream import Stream

_STRUCTURE = re.compile(rb'[{}"\]]')
_IN_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.S)
_SEPARATOR = re.compile(rb"\s*([\[,])")


class GeminiStream(Stream):
    keep_alive = b"\n"  # Google's SDK raises on a comment

    def next_round(self) -> None:
        super().next_round()
        self._hider = Hider(self.hidden)
        self._parts: list[Json] = []
        self._reply: Json = {}

    def take(self, event: Json, frame: bytes) -> None:
        self.failed |= "error" in event
        candidate = candidate_of(event)
        parts = parts_of(candidate.get("content"))
        shown = list(self._hider.shown(parts))
        if parts:  # some servers give a finish reason with every chunk
            self.release()
        self._parts += parts
        self._reply |= event
        self.hid += len(parts) - len(shown)
        self.showed += sum(bool(call_name(part)) for part in shown)
        finishes = candidate.get("finishReason") or get(event.get("promptFeedback"), "blockReason")
        self.begun |= bool(candidate or finishes)
        if finishes and self.only_hidden:  # the last words go out now, and the ending waits
            if any(part != {"text": ""} for part in shown):
                self.send(self.encode(with_parts({}, shown)))
            shown = []
        if finishes:
            self.complete = True
            self.hold()
        if shown == parts:
            self.send(frame)
        elif shown or finishes:
            self.send(self.encode(with_parts(event, shown)))

    def reply(self) -> Json:
        parts: list[Json] = []
        for kind, run in groupby(self._parts, _kind_of_text):
            pieces = list(run)
            if kind:
                pieces = [pieces[0] | {"text": "".join(piece["text"] for piece in pieces)}]
            parts += pieces
        return with_parts(self._reply, parts) if parts else self._reply

    def payload(self, frame: bytes) -> bytes:
        """An error may also come as bare JSON, alone or in a list of one."""
        bare = frame.strip().removeprefix(b"[").removesuffix(b"]").strip()
        return bare if bare.startswith(b"{") else super().payload(frame)


class GeminiArray(GeminiStream):
    """Without `alt=sse`, the events are the elements of one JSON array.

    A frame is an element with the bracket or comma before it, or else the closing bracket.
    """

    is_json = True
    _opened = False  # the client has had its opening bracket

    def next_round(self) -> None:
        super().next_round()
        self._depth = 0
        self._in_string = False
        self._unread = 0  # a backslash at the end of the buffer waits for its character

    def feed(self, data: bytes) -> bytes:
        shown = super().feed(data)
        self._opened |= bool(shown)
        return shown

    def frame_ends(self, buffer: bytearray, new: int) -> list[int]:
        ends, at = [], max(0, len(buffer) - new - self._unread)
        while True:
            if self._in_string and (inside := _IN_STRING.match(buffer, at)):
                at = inside.end()
            if not (found := _STRUCTURE.search(buffer, at)):
                break
            at = found.end()
            self._in_string ^= found[0] == b'"'
            self._depth += (found[0] == b"{") - (found[0] == b"}")
            if not self._depth and found[0] != b'"':
                ends.append(at)
        self._unread = len(buffer) - at if self._in_string else 0
        return ends

    def payload(self, frame: bytes) -> bytes:
        return frame.lstrip(b"[, \t\r\n")

    def other(self, payload: bytes, frame: bytes) -> None:
        if payload == b"]" and self.complete:
            self.ended = True
            self.hold()
        self.send(frame)

    def encode(self, event: Json) -> bytes:
        return b"," + rawjson.encode(event)

    def failure(self, error: Json) -> bytes:
        return self._placed(self.encode(error)) + b"]"

    def send(self, frame: bytes) -> None:
        super().send(self._placed(frame))

    def _placed(self, frame: bytes) -> bytes:
        """Whichever element is the first that the client gets opens the array."""
        wanted = b"," if self._opened or self._ready or self._held else b"["
        found = _SEPARATOR.match(frame)
        return frame[: found.start(1)] + wanted + frame[found.end() :] if found else frame


def _kind_of_text(part: Json) -> str:
    """Pieces of one kind are joined. A signed part must go back as it came."""
    if not isinstance(part.get("text"), str) or part.keys() - {"text", "thought"}:
        return ""
    return "thought" if part.get("thought") else "answer"
