"""The binary frames in which Bedrock streams its replies.

A frame is its length, the length of its headers, a checksum of those two, the headers, the
payload, and a checksum of all that.
"""

import re
import struct
from base64 import b64decode, b64encode
from zlib import crc32

from . import rawjson
from .framing import Framing
from .rawjson import Json

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_LENGTHS, _CHECKSUM = struct.Struct(">II"), struct.Struct(">I")
_PRELUDE = _LENGTHS.size + _CHECKSUM.size
_STRING = 7  # the type of a header's value
_TYPE_HEADER = re.compile(rb":(event-type|exception-type|error-code)\x07\x00(.)", re.S)


def _sealed(data: bytes) -> bytes:
    return data + _CHECKSUM.pack(crc32(data))


def _is_intact(data: bytes | bytearray) -> bool:
    checked, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    return len(data) >= _PRELUDE and crc32(checked) == int.from_bytes(checksum)


def _frame(kind: str, name: str, payload: Json) -> bytes:
    """`kind` is "event" or "exception"."""
    named = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), _STRING, len(text)) + text.encode()
        for key, text in named.items()
    )
    rest = headers + rawjson.encode(payload)
    prelude = _sealed(_LENGTHS.pack(_PRELUDE + len(rest) + _CHECKSUM.size, len(headers)))
    return _sealed(prelude + rest)


class AwsEvents(Framing):
    """An event is an object with one key, its type, as in AWS's SDKs. Errors read as Claude's."""

    keep_alive = _frame("event", "keepAlive", {})  # SDKs skip a type that they do not know

    def ends(self, buffer: bytearray, new: int) -> list[int]:
        ends, start = list[int](), 0
        while len(prelude := buffer[start : start + _PRELUDE]) == _PRELUDE:
            length, _ = _LENGTHS.unpack_from(prelude)
            if length < _PRELUDE or not _is_intact(prelude):
                return [*ends, len(buffer)]  # This is no frame, so there is no end to wait for.
            if (start := start + length) > len(buffer):
                break
            ends.append(start)
        return ends

    def payload(self, frame: bytes) -> bytes:
        if not _is_intact(frame):
            return frame
        start = _PRELUDE + _LENGTHS.unpack_from(frame)[1]
        if not (header := _TYPE_HEADER.search(frame, _PRELUDE, start)):
            return frame
        name = frame[header.end() : header.end() + ord(header[2])]
        if header[1] != b"event-type":
            return b'{"type": "error", "error": {"type": "%b"}}' % name
        return self.event(name, frame[start : -_CHECKSUM.size])

    def event(self, name: bytes, payload: bytes) -> bytes:
        return b'{"%b": %b}' % (name, payload)

    def frame(self, event: Json) -> bytes:
        [(name, payload)] = event.items()
        return _frame("event", name, payload)

    def failure(self, error: Json) -> bytes:
        kind = error["__type"]
        return _frame("exception", kind[0].lower() + kind[1:], {"message": error["message"]})


class AwsChunks(AwsEvents):
    """Each frame holds one of the model's own events, in base64."""

    def event(self, name: bytes, payload: bytes) -> bytes:
        try:
            return b64decode(rawjson.decode(payload)["bytes"])
        except (ValueError, TypeError, KeyError):
            return b""

    def frame(self, event: Json) -> bytes:
        return super().frame({"chunk": {"bytes": b64encode(rawjson.encode(event)).decode()}})
