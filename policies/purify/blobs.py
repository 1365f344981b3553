"""Cut pictures and other binary data that a tool has written out as base64: no model reads it."""

import re
from base64 import b64decode

from .base import Context, Purified

_SHORTEST = 400  # where the text says what the data is
_SHORTEST_BARE = 2000  # longer than the keys and tokens that an agent has to copy
_STRIDE = _SHORTEST_BARE // 2
_STRETCH = re.compile(rf"[A-Za-z0-9+/]{{{_STRIDE}}}")
_RUN = re.compile(rf"(base64,)?(?<![A-Za-z0-9+/])([A-Za-z0-9+/]{{{_SHORTEST},}}+=*+)")
_MIXED = re.compile(r"(?=.*?[a-z])(?=.*?[A-Z])(?=.*?[\d+/])(?=.*?[g-zG-Z])")  # not hex or DNA


def purify(text: str, context: Context) -> Purified | None:
    asked = context.call and "base64" in context.call.arguments
    stretches = (_STRETCH.match(text, at) for at in range(0, len(text), _STRIDE))
    if asked or not ("base64," in text or any(stretches)):
        return None

    def cut(run: re.Match[str]) -> str:
        is_blob = run[1] or (len(run[2]) >= _SHORTEST_BARE and is_binary(run[2]))
        return (run[1] or "") + blob_marker(run[2], context) if is_blob else run[0]

    short = _RUN.sub(cut, text)
    return None if short == text else Purified(short, "base64", lossy=True)


def blob_marker(blob: str, context: Context) -> str:
    return context.cut(f"{len(blob)} characters of base64 cut")


def is_binary(value: object) -> bool:
    if type(value) is not str or not _RUN.fullmatch(value) or not _MIXED.match(value[:_SHORTEST]):
        return False
    opening = b64decode(value.removeprefix("base64,")[:_SHORTEST]).decode(errors="replace")
    return "\0" in opening or "\ufffd" in opening[:-1]
