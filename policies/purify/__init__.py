"""Shorten an observation by its kind of content."""

from __future__ import annotations

from collections.abc import Sequence

from .base import Context, Earlier, Purified, Purifier, Source, way_back

__all__ = [
    "PURIFIERS",
    "Context",
    "Earlier",
    "Purified",
    "Purifier",
    "Source",
    "purify",
    "way_back",
]

PURIFIERS: tuple[Purifier, ...] = ()


def purify(text: str, context: Context, purifiers: Sequence[Purifier] = PURIFIERS) -> Purified:
    for purifier in purifiers:
        if (clean := purifier(text, context)) and len(clean.text) < len(text):
            return clean
    return Purified(text, "text")
