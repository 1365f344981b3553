"""Shorten JSON, whether it is the whole result or stands among other text. No value is lost."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import json_tree
from .base import Context, Purified
from .json_notation import SHORT_FORM, notation
from .json_tree import Tree, minified
from .printed import by_own_code

_VALUE = r'(?:\{\s{0,200}+"|\[\s{0,200}+(?:[\["{]|-?\d[\d.]{0,30}+,))'
_FIRST = re.compile(rf"\s{{0,200}}+(?:[\w ]{{1,40}}+: ?)?(?={_VALUE})")
_LATER = re.compile(rf"\n(?={_VALUE})")
_NEXT_RECORD = re.compile(r'\r?\n(?=\{\s{0,200}+")')
_LINE_END = re.compile(r"[ \t\r]{0,200}+(?:\n|\Z)")

_LEAST_GAIN = 0.03
_LATELY = 40  # texts in view
_MOST_MISSES = 8  # each failed parse may have read the rest of the text
_SHORTEST_NOTATION = 300  # below this, the notation's first line costs what the rest saves


class _Found(NamedTuple):
    start: int
    end: int
    values: list[Tree]  # several for JSON Lines


def purify(text: str, context: Context) -> Purified | None:
    pieces: list[str] = []
    position = 0
    for found in _find(text):
        among_text = found.end - found.start < len(text) and bool(
            position or text[: found.start].strip() or text[found.end :].strip()
        )
        if among_text and (context.failed or context.report):
            return None  # quoted as evidence, where even the layout may be the point
        fenced = text.startswith("```", text.rfind("\n", 0, max(0, found.start - 1)) + 1)
        as_json = fenced or context.report or context.failed or by_own_code(context.call)
        pieces += text[position : found.start], _shortest(found, as_json, context)
        position = found.end
    if not pieces:
        return None
    short = "".join(pieces) + text[position:]
    # Where JSON is a small part of a page or a log, their own purifiers have more to gain.
    gain = _LEAST_GAIN if among_text else 0
    return Purified(short, "json") if len(short) < (1 - gain) * len(text) else None


def _find(text: str) -> Iterator[_Found]:
    """Objects and arrays that have their lines to themselves."""
    if text[:200].lstrip()[:14].lower().startswith(("<!doctype", "<html")):
        return
    opening = _FIRST.match(text) or _LATER.search(text)
    if not opening or not json_tree.affordable(text):
        return
    misses = 0
    while opening and misses < _MOST_MISSES:
        if found := _values_at(text, opening.end()):
            yield found
        else:
            misses += 1
        opening = _LATER.search(text, found.end if found else opening.end())


def _values_at(text: str, start: int) -> _Found | None:
    values: list[Tree] = []
    position = end = start
    while (parsed := json_tree.read(text, position)) and _LINE_END.match(text, parsed[1]):
        value, end = parsed
        values.append(value)
        if not (following := _NEXT_RECORD.match(text, end)):
            break
        position = following.end()
    return _Found(start, end, values) if values else None


def _shortest(found: _Found, as_json: bool, context: Context) -> str:
    values, size = found.values, found.end - found.start
    if as_json or size < _SHORTEST_NOTATION:
        return "\n".join(map(minified, values))
    if len(values) == 1:
        short = notation(values[0], "JSON", introduced=_is_introduced(context))
    else:
        short = notation(values, "JSON Lines", introduced=False)
    if len(short) < size * 0.45:
        return short  # which spares writing a long table a second time
    plain = "\n".join(map(minified, values))
    return short if len(short) < len(plain) else plain


def _is_introduced(context: Context) -> bool:
    """Whether a result has lately been announced as JSON in short form."""
    return any(SHORT_FORM in earlier.source.text[:40] for earlier in context.earlier[-_LATELY:])
