"""Put the names that `ls -R` gives for a folder on one line. A path is never taken apart."""

import re
from itertools import accumulate

from ..history.calls import by_own_code
from .base import MOST_LINES, Context, Purified

_UPPER_LEVELS = 2000  # characters; an oversized `ls -R` is opened to the depth that shows this much
_RECURSIVE = re.compile(r"\bls(?: -\w{1,8}){0,3} -\w{0,8}R")
_NAME = r"[^\s/:<]{1,200}+/?(?=\n|\Z)"
# A section of `ls -R` in which no name has a space.
_SECTION = re.compile(rf"\n\n([^\s:]{{1,400}}+):((?:\n{_NAME})*+)(?=\n\n|\n?\Z)")
_LONG_ROW = re.compile(r"\n[-dl][-rwxsStT]{9}[@+.]?(?: {1,20}+\S{1,40}+){5}")  # of `ls -l`


def purify(text: str, context: Context) -> Purified | None:
    if not 2 < text.count("\n") <= MOST_LINES:
        return None
    short = whole = text
    if context.call and _RECURSIVE.search(context.call.command):
        whole = _pruned(text, context) if context.oversized else text
        short = _SECTION.sub(lambda it: f"\n\n{it[1]}:" + it[2].replace("\n", " "), whole)
    short = _LONG_ROW.sub(lambda columns: "\n" + " ".join(columns[0].split()), "\n" + short)[1:]
    if short == text or by_own_code(context.call):
        return None
    return Purified(short, "listing", lossy=whole != text)


def _pruned(text: str, context: Context) -> str:
    """Deep folders stay in their parents' lists, but are not opened.

    This guesses at relevance: no replay shows how often a model would spend a request on the rest.
    """
    sections = sorted((it[1].count("/"), it[1], len(it[0])) for it in _SECTION.finditer(text))
    totals = zip(sections, accumulate(size for *_, size in sections), strict=True)
    last = next((depth for (depth, *_), total in totals if total >= _UPPER_LEVELS), len(text))
    if not (deep := [path for depth, path, _ in sections if depth > last]):
        return text
    what = f"the contents of {len(deep)} folders omitted, all as deep as {deep[0]} or deeper"
    short = _SECTION.sub(lambda it: it[0] * (it[1].count("/") <= last), text)
    return f"{context.cut(what)}\n{short}"
