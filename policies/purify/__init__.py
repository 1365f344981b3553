"""Shorten an observation by its kind of content."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..history import frameworks
from . import echoes, files, hits, html, json, links, listings, logs, search, snapshot, tables
from .base import ESCAPE, SIGNATURE, Context, Earlier, Purified, Purifier
from .blobs import without_blobs
from .check import check, checked
from .repeats import refer
from .terminal import as_drawn
from .wrapped import unwrap

__all__ = ["PURIFIERS", "SIGNATURE", "Context", "Earlier", "Purified", "Purifier", "purify"]

# The first that changes the text without lengthening it wins. None is shown a file or a diff.
_BY_KIND = html, snapshot, search, hits, listings, logs, json, tables, links
PURIFIERS: tuple[Purifier, ...] = tuple(checked(module.purify) for module in _BY_KIND)
_SURROGATE = re.compile("[\ud800-\udfff]")


def purify(text: str, context: Context, purifiers: Sequence[Purifier] = PURIFIERS) -> Purified:
    """Take off the wrapping, shorten the payload by its kind, then deal with what is repeated."""
    head, payload, tail = frameworks.unwrap(text)
    opened = None if files.reads_json_file(context.call) else checked(unwrap)(payload, context)
    context = replace(context, first_line=None if opened else 1 + head.count("\n"))
    clean = opened or Purified(payload, "text")

    def step(purifier: Purifier, before: Purified) -> Purified:
        after = purifier(before.text, context)
        return replace(after, lossy=before.lossy or after.lossy) if after else before

    is_file = clean.kind == "wrapped file"
    if is_file := is_file or files.is_file_view(ESCAPE.sub("", clean.text), context):
        clean = step(checked(files.unpad), clean)
    else:
        clean = step(checked(without_blobs), step(checked(as_drawn), clean))
        # Equal length will do: a space in place of a line break saves a token.
        plain, tried = clean.text, (step(purifier, clean) for purifier in purifiers)
        clean = next((t for t in tried if t.text != plain and len(t.text) <= len(plain)), clean)
    # These two leave the cuts so far as they are, so no marker excuses what they lose.
    for stage in (echoes.without, refer):
        after = stage(clean, context)
        check(clean.text, replace(after, lossy=False), context)
        clean = after
    if clean.needs and context.upstream_clears:
        note = context.cut("this refers to earlier text, which may have been cleared")
        clean = replace(clean, text=f"{note}\n{clean.text}")
    shown = head + clean.text + tail
    if shown == text or len(shown) > len(text):
        return Purified(text, "file" if is_file else "text")
    return replace(clean, text=shown if shown.isascii() else _SURROGATE.sub("\ufffd", shown))
