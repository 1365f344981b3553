"""Cut pictures and other binary data that a tool has written out as base64: no model reads it."""

import re
from base64 import b64decode
from string import ascii_letters, digits

from .base import Context, Purified

_SHORTEST = 400  # where the text says what the data is
_SHORTEST_BARE = 2000  # longer than the keys and tokens that an agent has to copy
_ALPHABET = f"{ascii_letters}{digits}+/".encode()
# Writes an x for each character of base64, so that a run of them is a plain search.
_AS_SHAPE = bytes.maketrans(_ALPHABET, b"x" * len(_ALPHABET))
_LONG_SHAPE = re.compile(b"x" * _SHORTEST + b"x*=*")
_RUN = re.compile(rf"(?:base64,)?[A-Za-z0-9+/]{{{_SHORTEST},}}+=*+")
_MIXED = re.compile(r"(?=.*?[a-z])(?=.*?[A-Z])(?=.*?[\d+/])(?=.*?[g-zG-Z])")  # not hex or DNA


def purify(text: str, context: Context) -> Purified | None:
    shape = text.encode("ascii", "replace").translate(_AS_SHAPE)
    if b"x" * _SHORTEST not in shape or (context.call and "base64" in context.call.arguments):
        return None
    pieces: list[str] = []
    position = 0
    for run in _LONG_SHAPE.finditer(shape):
        blob, is_named = text[run.start() : run.end()], text.endswith("base64,", 0, run.start())
        if is_named or (len(blob) >= _SHORTEST_BARE and is_binary(blob)):
            pieces += text[position : run.start()], blob_marker(blob, context)
            position = run.end()
    return Purified("".join(pieces) + text[position:], "base64", lossy=True) if pieces else None


def blob_marker(blob: str, context: Context) -> str:
    return context.cut(f"{len(blob)} characters of base64 cut")


def is_binary(value: object) -> bool:
    if type(value) is not str or not _RUN.fullmatch(value) or not _MIXED.match(value[:_SHORTEST]):
        return False
    opening = b64decode(value.removeprefix("base64,")[:_SHORTEST]).decode(errors="replace")
    return "\0" in opening or "\ufffd" in opening[:-1]
