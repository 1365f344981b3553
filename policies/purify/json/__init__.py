"""Shorten JSON, whether it is the whole result or stands among other text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...history.calls import by_own_code
from ..base import Context, Purified
from .cuts import spare_links
from .notation import SHORT_FORM, notation
from .tree import Tree, affordable, minified, read

_VALUE = r'(?:\{\s{0,200}+"|\[\s{0,200}+(?:[\["{]|-?\d[\d.]{0,30}+,))'
_FIRST = re.compile(rf"\s{{0,200}}+(?:[\w ]{{1,40}}+: ?)?(?={_VALUE})")
_LATER = re.compile(rf"\n(?={_VALUE})")
_NEXT_RECORD = re.compile(r'(?:\r?\n){1,2}(?=\{\s{0,200}+")')
_LINE_END = re.compile(r"[ \t\r]{0,200}+(?:\n|\Z)")

_LEAST_GAIN = 0.01
_MOST_MISSES = 8  # each failed parse may have read the rest of the text
_SMALLEST_CUT = 200  # characters; a cut must pay for the words that announce it


class _Found(NamedTuple):
    start: int
    end: int
    values: list[Tree]  # several for JSON Lines


def purify(text: str, context: Context) -> Purified | None:
    if not (found := list(_find(text))):
        return None
    among_text = len(found) > 1 or bool((text[: found[0].start] + text[found[0].end :]).strip())
    if among_text and (context.failed or context.report):
        return None  # quoted as evidence, where even the layout may be the point
    keeps_shape = context.report or context.failed or by_own_code(context.call)
    pieces: list[str] = []
    position, lossy = 0, False
    for part in found:
        before, source = text[position : part.start], text[part.start : part.end]
        if keeps_shape or before.rstrip().rpartition("\n")[2].startswith("```"):
            pieces += before, _as_json(part.values)
        elif cut := _with_cuts(part.values, source, context):
            pieces += before, cut
            lossy = True
        else:
            pieces += before, _shortest(part.values, context)
        position = part.end
    short = "".join(pieces) + text[position:]
    # Where JSON is a small part of a page or a log, their own purifiers have more to gain.
    if len(short) >= len(text) * (1 - _LEAST_GAIN if among_text else 1):
        return None
    return Purified(short, "json", lossy)


def _find(text: str) -> Iterator[_Found]:
    """Objects and arrays that have their lines to themselves."""
    if text[:200].lstrip()[:14].lower().startswith(("<!doctype", "<html")):
        return
    if ("{" not in text and "[" not in text) or not affordable(text):
        return
    opening = _FIRST.match(text) or _LATER.search(text)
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
    while (parsed := read(text, position)) and _LINE_END.match(text, parsed[1]):
        value, end = parsed
        values.append(value)
        if not (following := _NEXT_RECORD.match(text, end)):
            break
        position = following.end()
    return _Found(start, end, values) if values else None


def _as_json(values: list[Tree]) -> str:
    return "\n".join(map(minified, values))


def _with_cuts(values: list[Tree], source: str, context: Context) -> str | None:
    # Without recall the way back is to call again, and a call to an API may change something.
    may_cut = context.oversized and (context.recallable or not context.call)
    if not may_cut or '_url"' not in source:
        return None
    links = spare_links(values, context.call.arguments if context.call else "")
    if sum(len(key) + len(record[key]) for record, key in links) < _SMALLEST_CUT:
        return None
    for record, key in links:
        del record[key]
    what = f"{len(links)} *_url fields omitted: avatars, and API links below their object's own url"
    return notation(values, cut=f"{what}; {context.way_back}")


def _shortest(values: list[Tree], context: Context) -> str:
    introduced = any(SHORT_FORM in each[:40] for each in context.latest_rewrites)
    return min(_as_json(values), notation(values, introduced=introduced), key=len)
