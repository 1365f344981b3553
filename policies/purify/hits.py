"""Name a file once for all of its search hits, as `rg --heading` does."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ..history.calls import by_own_code, is_search
from .base import MOST_LINES, Context, Purified

_HIT = re.compile(r"^((?:[A-Z]:)?[^\s:]{1,300}+):\d{1,7}:", re.M)
_PATH_LIKE = re.compile(r"(?:[/\\][A-Za-z_][^/\\]{0,80}|\.[A-Za-z]\w{0,9})$")
_NUMBER = re.compile(r"-\d{1,7}-")
_ROOT = re.compile(r"(?:/\S{0,300}/)?")


class _Line(NamedTuple):
    file: str  # empty for a line that is neither a hit nor its context
    spelling: str  # some tools give hits a relative path, and their context an absolute one
    rest: str


def purify(text: str, context: Context) -> Purified | None:
    if (call := context.call) and not (is_search(call) or "search" in call.name.lower()):
        return None  # a compiler's `path:line:` is best left as it is
    if not _HIT.search(text) or text.count("\n") > MOST_LINES or by_own_code(call):
        return None
    return Purified("\n".join(_under_headings(_parse(text))), "search_hits")


def _parse(text: str) -> list[_Line]:
    lines = [_as_hit(line) for line in text.split("\n")]
    # Paths hold dashes too, so `path-12-text` can only be read with the help of a neighbour.
    for step in (1, -1):
        for index in range(len(lines))[::step][1:]:
            if not lines[index].file and (file := lines[index - step].file):
                lines[index] = _as_context(lines[index].rest, file)
    for index in range(1, len(lines) - 1):
        if lines[index].rest == "--" and lines[index - 1].file == lines[index + 1].file:
            lines[index] = _Line(lines[index - 1].file, "", "--")
    return lines


def _as_hit(line: str) -> _Line:
    file = hit[1] if (hit := _HIT.match(line)) and _PATH_LIKE.search(hit[1]) else ""
    return _Line(file, file, line[len(file) + 1 :] if file else line)


def _as_context(line: str, file: str) -> _Line:
    start = line.find(f"{file}-", 0, 600)
    end = start + len(file)
    if start >= 0 and _ROOT.fullmatch(line, 0, start) and _NUMBER.match(line, end):
        return _Line(file, line[:end], line[end + 1 :])
    return _Line("", "", line)


def _under_headings(lines: list[_Line]) -> Iterator[str]:
    under_heading, before = False, ""
    for file, group in groupby(lines, lambda line: line.file):
        hits = list(group)
        was_headed, under_heading = under_heading, bool(file) and len(hits) > 1
        if (was_headed and (file or hits[0].rest not in ("", "--"))) or (under_heading and before):
            yield ""
        before = file
        if under_heading:
            yield max((hit.spelling for hit in hits), key=len)
        for hit in hits:
            yield f"{file}:{hit.rest}" if file and not under_heading else hit.rest
