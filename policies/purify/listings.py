"""Put the names that `ls` gives for a folder on one line. A path is never taken apart."""

import re
from collections import Counter
from itertools import accumulate

from ..history.calls import by_own_code, command_of
from .base import MOST_LINES, Context, Purified

_FEWEST = 5  # names; a short listing is cheap
_UPPER_LEVELS = 2000  # characters; an oversized `ls -R` is opened to the depth that shows this much
_LISTS = re.compile(r"(?:cd \S{1,400} && )?ls(?: [^\n;&|]{0,400})?")
_RECURSIVE = re.compile(r"\bls -\w{0,8}R")
_NAME = r"[^\s/:<]{1,200}+/?(?=\n|\Z)"
# All of a folder's names, so that none with a space can stand beside them and pass for two.
_NAMES = re.compile(rf"(?:\A|(?<=:\n)){_NAME}(?:\n{_NAME}){{{_FEWEST},}}+(?=\n\n|\n?\Z)")
# A section of `ls -R` in which no name has a space.
_SECTION = re.compile(rf"\n\n([^\s:]{{1,400}}+):((?:\n{_NAME})*+)(?=\n\n|\n?\Z)")
_LONG_ROW = re.compile(r"^[-dl][-rwxsStT]{9}[@+.]?(?: {1,20}+\S{1,40}+){5}", re.M)  # of `ls -l`


def purify(text: str, context: Context) -> Purified | None:
    if not 2 < text.count("\n") <= MOST_LINES:
        return None
    command = command_of(context.call) if context.call else ""
    lists = bool(_LISTS.fullmatch(command))
    short = whole = text
    if text.count(":\n") > 2 and (lists or "\n\n./" in text or "\n\n/" in text):
        if context.oversized and _RECURSIVE.search(command):
            whole = _pruned(text, context)
        short = _SECTION.sub(lambda it: f"\n\n{it[1]}:" + it[2].replace("\n", " "), whole)
    if lists:
        short = _NAMES.sub(lambda names: names[0].replace("\n", " "), short)  # as on a terminal
    short = _LONG_ROW.sub(lambda columns: " ".join(columns[0].split()), short)
    if short == text or by_own_code(context.call):
        return None
    return Purified(short, "listing", lossy=whole != text)


def _pruned(text: str, context: Context) -> str:
    """Deep folders stay in their parents' lists, but are not opened.

    This guesses at relevance: no replay shows how often a model would spend a request on the rest.
    """
    sizes: Counter[int] = Counter()
    for found in _SECTION.finditer(text):
        sizes[found[1].count("/")] += len(found[0])
    levels = sorted(sizes)
    above = dict(zip(levels, accumulate(map(sizes.__getitem__, levels), initial=0), strict=False))
    deep = [it[1] for it in _SECTION.finditer(text) if above[it[1].count("/")] >= _UPPER_LEVELS]
    if not deep:
        return text
    example = min(deep, key=lambda path: path.count("/"))
    what = f"the contents of {len(deep)} folders omitted, all as deep as {example} or deeper"
    short = _SECTION.sub(lambda it: it[0] * (above[it[1].count("/")] < _UPPER_LEVELS), text)
    return f"{context.cut(what)}\n{short}"
