"""Name a file once for all of its search hits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from .base import Context, Purified
from .lines import MOST_LINES
from .printed import by_own_code

_HIT = re.compile(r"((?:[A-Z]:)?[^\s:]{1,300}):\d{1,7}:")
_PATH_LIKE = re.compile(r"[/\\]|\.[A-Za-z]\w{0,9}$")
_NUMBERED = re.compile(r"([:-])(?=\d{1,7}\1)")
_ANY_HIT = re.compile(r"\n(?:[A-Z]:)?[^\s:]{1,300}+:\d{1,7}:")


def purify(text: str, context: Context) -> Purified | None:
    if not _ANY_HIT.search(text) or text.count("\n") > MOST_LINES or by_own_code(context.call):
        return None
    return Purified("\n".join(_group_hits(text.split("\n"))), "search hits")


def _group_hits(lines: list[str]) -> Iterator[str]:
    """The layout of `rg --heading`: a path, its numbered lines, and a blank line."""
    under_heading = False
    for path, group in groupby(zip(_files(lines), lines, strict=True), key=lambda pair: pair[0]):
        hits = [line for _, line in group]
        if under_heading and hits[0] not in ("", "--"):
            yield ""
        under_heading = bool(path) and len(hits) > 1
        if under_heading:
            yield path
            yield from (hit if hit == "--" else hit[len(path) + 1 :] for hit in hits)
        else:
            yield from hits


def _files(lines: list[str]) -> list[str]:
    """The file of each line. A line of context, `path-12-text`, takes it from a hit nearby."""
    files = [
        hit[1] if (hit := _HIT.match(line)) and _PATH_LIKE.search(hit[1]) else "" for line in lines
    ]
    for order in (range(len(lines)), reversed(range(len(lines)))):
        path = ""
        for index in order:
            line = lines[index]
            if path and line.startswith(path) and _NUMBERED.match(line, len(path)):
                files[index] = path
            path = files[index] or path
    for index in range(1, len(lines) - 1):
        if lines[index] == "--" and files[index - 1] == files[index + 1]:
            files[index] = files[index - 1]
    return files
