"""Shorten an observation by its kind of content."""

from collections.abc import Sequence
from dataclasses import replace

from ..history import frameworks
from ..history.calls import asked_for_file, may_read_json
from . import blobs, files, hits, html, json, listings, logs, search, snapshot, terminal
from .base import SIGNATURE, SMALLEST, Context, Purified, Purifier, sendable
from .check import check
from .wrapped import unwrap

__all__ = ["PURIFIERS", "SIGNATURE", "Context", "Purified", "Purifier", "purify"]


def _built_in(name: str, purifier: Purifier, *, only_cuts: bool = False) -> Purifier:
    """Give a purifier the switch for its name in `BEHAVIOURS`, its size limits and the check."""

    def guarded(text: str, context: Context) -> Purified | None:
        if name in context.off or len(text) < SMALLEST or (only_cuts and not context.oversized):
            return None
        clean = purifier(text, context)
        return check(text, clean, context) if clean and clean.text != text else None

    return guarded


_unwrap = _built_in("wrapped", unwrap)
_unpad = _built_in("file", files.unpad)
_terminal = _built_in("terminal", terminal.purify)
_base64 = _built_in("base64", blobs.purify, only_cuts=True)
_log = _built_in("log", logs.purify, only_cuts=True)
# The first that changes the text without lengthening it wins.
PURIFIERS: tuple[Purifier, ...] = (
    _built_in("html", html.purify, only_cuts=True),
    _built_in("snapshot", snapshot.purify),
    _built_in("search_results", search.purify),
    _built_in("search_hits", hits.purify),
    _built_in("listing", listings.purify),
    _log,
    _built_in("json", json.purify),
)


def purify(text: str, context: Context, purifiers: Sequence[Purifier] = PURIFIERS) -> Purified:
    """Shorten the payload of a result. What the client wrote around it stays."""
    head, payload, tail = frameworks.unwrap(text)
    context = replace(context, first_line=1 + head.count("\n")) if head else context
    clean = _shortened(payload, context, purifiers)
    shown = head + clean.text + tail
    if shown == text or len(shown) > len(text):
        return Purified(text, "file" if clean.kind == "file" else "text")
    return replace(clean, text=sendable(shown))


def _shortened(text: str, context: Context, purifiers: Sequence[Purifier]) -> Purified:
    clean = Purified(text, "text")
    if not may_read_json(context.call) and (opened := _unwrap(text, context)):
        clean, context = opened, replace(context, first_line=None)
    if clean.kind == "file" or asked_for_file(context.call, clean.text):
        return _then(_unpad, replace(clean, kind="file"), context)
    if files.looks_like_a_file(clean.text):
        return _beside_a_file(clean, context)
    clean = _then(_base64, _then(_terminal, clean, context), context)
    for purifier in purifiers:
        short = _then(purifier, clean, context)
        # Equal length will do, since a space in place of a line break saves a token.
        if short.text != clean.text and len(short.text) <= len(clean.text):
            return short
    return clean


def _beside_a_file(clean: Purified, context: Context) -> Purified:
    """A test run may quote numbered lines, which the fold keeps, or end in a diff."""
    before, diff = files.split_at_diff(clean.text)
    folded = _then(_log, _then(_terminal, replace(clean, text=before), context), context)
    if folded.kind == "log":
        return replace(folded, text=folded.text + diff)
    return _then(_unpad, replace(clean, kind="file"), context)


def _then(purifier: Purifier, before: Purified, context: Context) -> Purified:
    after = purifier(before.text, context)
    return replace(after, lossy=before.lossy or after.lossy) if after else before
