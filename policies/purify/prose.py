"""Shorten the links and the inline data of text from the web. Its words all stay."""

from __future__ import annotations

import re

from .base import Context, Purified
from .markdown import with_short_links
from .printed import by_own_code

_DATA_URI = re.compile(r"(data:[\w/+.-]{1,60}+;base64,)([A-Za-z0-9+/=]{400,}+)")
_SHORTEST = 300


def purify(text: str, context: Context) -> Purified | None:
    if len(text) < _SHORTEST or context.report or (text[0] in "{[" and text.rstrip()[-1] in "]}"):
        return None
    is_page = "](http" in text and not (context.failed or by_own_code(context.call))
    whole = with_short_links(text) if is_page else text
    short = _without_blobs(whole, context)
    return Purified(short, "prose", lossy=short != whole) if len(short) < len(text) else None


def _without_blobs(text: str, context: Context) -> str:
    if ";base64," not in text:
        return text
    return _DATA_URI.sub(lambda uri: uri[1] + context.cut(f"{len(uri[2])} characters cut"), text)
