"""Shorten text from the web: first what is redundant or opaque, and only then the words."""

from __future__ import annotations

import re

from ..messages import strings
from . import sentences
from .base import Context, Purified, marker, way_back
from .markdown import with_short_links
from .printed import by_own_code

_DATA_URI = re.compile(r"(data:[\w/+.-]{1,60}+;base64,)([A-Za-z0-9+/=]{400,}+)")
_SHORTEST = 300
_VERY_LONG = 30_000  # characters
_LEAST_GAIN = 0.15  # a smaller saving is not worth a hole in the text


def purify(text: str, context: Context) -> Purified | None:
    if len(text) < _SHORTEST or context.report or (text[0] in "{[" and text.rstrip()[-1] in "]}"):
        return None
    is_page = "](http" in text and not (context.failed or by_own_code(context.call))
    whole = with_short_links(text) if is_page else text
    short = _without_blobs(whole, context)
    if len(short) >= _VERY_LONG and ". " in short and not context.failed:
        short = _thinned(short, context)
    return Purified(short, "prose", lossy=short != whole) if len(short) < len(text) else None


def _without_blobs(text: str, context: Context) -> str:
    if ";base64," not in text:
        return text
    how = way_back(context.ref, context.recallable)
    return _DATA_URI.sub(lambda uri: uri[1] + marker(f"{len(uri[2])} characters cut; {how}"), text)


def _thinned(text: str, context: Context) -> str:
    asked = " ".join(strings(context.call.values))[:500] if context.call else ""
    short, dropped = sentences.thinned(text, asked)
    if len(short) > (1 - _LEAST_GAIN) * len(text):
        return text
    note = (
        f"{dropped} sentences with no new name or number are left out at {sentences.GAP}; "
        f"{way_back(context.ref, context.recallable)}"
    )
    return f"{marker(note)}\n{short}"
