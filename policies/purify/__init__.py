"""Shorten an observation by its kind of content."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ..history import frameworks
from . import (
    echoes,
    gutters,
    hits,
    html,
    json,
    links,
    listings,
    logs,
    repeats,
    search,
    snapshot,
    terminal,
    wrapped,
)
from .base import SIGNATURE, Context, Earlier, Purified, Purifier
from .blobs import without_blobs
from .files import is_file_view, reads_json_file

__all__ = [
    "PURIFIERS",
    "SIGNATURE",
    "Context",
    "Earlier",
    "Purified",
    "Purifier",
    "purify",
]

# The first that changes the text without lengthening it wins. None is shown a file or a diff.
PURIFIERS: tuple[Purifier, ...] = (
    html.purify,
    snapshot.purify,
    search.purify,
    logs.purify,
    json.purify,
    hits.purify,
    listings.purify,
    links.purify,
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def purify(text: str, context: Context, purifiers: Sequence[Purifier] = PURIFIERS) -> Purified:
    """Take off the wrapping, shorten the payload by its kind, then deal with what is repeated."""
    head, payload, tail = frameworks.unwrap(text)
    opened = None if reads_json_file(context.call) else wrapped.unwrap(payload, context)
    context = replace(context, first_line=None if opened else 1 + head.count("\n"))
    payload = opened.text if opened else payload
    if is_file := bool(opened and opened.kind == "file") or is_file_view(payload, context):
        clean = Purified(gutters.unpad(payload, context), "file")
    else:
        clean = _by_kind(payload, context, purifiers)
    clean = replace(clean, lossy=True) if opened and opened.lossy else clean
    clean = echoes.without(clean, context)
    if referred := repeats.refer(clean.text, context, is_file=is_file):
        clean = replace(referred, lossy=clean.lossy, needs=clean.needs + referred.needs)
    shown = head + clean.text + tail
    if shown == text or len(shown) > len(text):
        return Purified(text, "file" if is_file else "text")
    return replace(clean, text=shown if shown.isascii() else _SURROGATE.sub("\ufffd", shown))


def _by_kind(text: str, context: Context, purifiers: Sequence[Purifier]) -> Purified:
    plain = terminal.clean(text)
    bare = without_blobs(Purified(plain, "text" if plain == text else "terminal output"), context)
    plain = bare.text
    for purifier in purifiers:
        clean = purifier(plain, context)
        # Equal length will do: a space in place of a line break saves a token.
        if clean and clean.text != plain and len(clean.text) <= len(plain):
            return replace(clean, lossy=True) if bare.lossy else clean
    return bare
