"""How the events of a stream are packed into bytes. A framing knows nothing of what they mean."""

import re
from abc import ABC, abstractmethod

from . import rawjson
from .rawjson import Json

_BLANK_LINE = re.compile(rb"\n\r?\n")
_NEWLINE = re.compile(rb"\n")
_DATA = re.compile(rb"\ndata: ?(.*)")
_STRUCTURE = re.compile(rb'[{}"\]]')
_IN_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.S)
_SEPARATOR = re.compile(rb"\A(\s*)[\[,]")


class Framing(ABC):
    """One instance serves one stream, so it may keep state."""

    keep_alive: bytes  # what a client skips, but counts as a sign of life

    @abstractmethod
    def ends(self, buffer: bytearray, new: int) -> list[int]:
        """Where each whole frame ends. All but the last `new` bytes have been searched before."""

    @abstractmethod
    def payload(self, frame: bytes) -> bytes:
        """The JSON of a frame's event. A frame that yields anything else is passed on as it is."""

    @abstractmethod
    def frame(self, event: Json) -> bytes: ...

    def failure(self, error: Json) -> bytes:
        """The bytes that end a stream with an error."""
        return self.frame(error)

    def joined(self, frames: list[bytes]) -> bytes:
        """The client's next bytes."""
        return b"".join(frames)


class ServerSentEvents(Framing):
    keep_alive = b": keep-alive\n\n"

    def ends(self, buffer: bytearray, new: int) -> list[int]:
        return [match.end() for match in _BLANK_LINE.finditer(buffer, len(buffer) - new - 2)]

    def payload(self, frame: bytes) -> bytes:
        return b"\n".join(_DATA.findall(b"\n" + frame))

    def frame(self, event: Json) -> bytes:
        return b"data: %b\n\n" % rawjson.encode(event)


class NamedEvents(ServerSentEvents):
    """Server-sent events that repeat their type on an `event:` line."""

    def frame(self, event: Json) -> bytes:
        return b"event: %b\n%b" % (event["type"].encode(), super().frame(event))


class JsonLines(Framing):
    """The format has no comments, so the keep-alive is an event that says nothing."""

    def __init__(self, silence: Json) -> None:
        self.keep_alive = self.frame(silence)

    def ends(self, buffer: bytearray, new: int) -> list[int]:
        return [match.end() for match in _NEWLINE.finditer(buffer, len(buffer) - new)]

    def payload(self, frame: bytes) -> bytes:
        return frame

    def frame(self, event: Json) -> bytes:
        return rawjson.encode(event) + b"\n"


class JsonArray(Framing):
    """A frame is an element with the bracket or comma before it, or else the closing bracket."""

    keep_alive = b"\n"
    _is_open = False  # The client has had the opening bracket.
    _depth = 0
    _in_string = False
    _unread = 0  # A backslash at the end of the buffer waits for its character.

    def ends(self, buffer: bytearray, new: int) -> list[int]:
        if len(buffer) == new:  # A frame begins, whatever the round before left unfinished.
            self._depth, self._in_string = 0, False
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

    def frame(self, event: Json) -> bytes:
        return b"," + rawjson.encode(event)

    def failure(self, error: Json) -> bytes:
        return self.frame(error) + b"]"

    def joined(self, frames: list[bytes]) -> bytes:
        """Each round has an opening bracket, but only the first element that is shown needs one."""
        return b"".join(_SEPARATOR.sub(self._separator, frame) for frame in frames)

    def _separator(self, found: re.Match[bytes]) -> bytes:
        was_open, self._is_open = self._is_open, True
        return found[1] + (b"," if was_open else b"[")
