"""Find lines that one result says over again: many times running, or as the same stack trace."""

from collections.abc import Iterator
from itertools import islice, takewhile

from ...history.messages import clip
from .narration import PLACE
from .shapes import COMMON

Gap = tuple[range, str]  # lines to omit, and what they were

_LONGEST_CYCLE = 4  # lines


def copies(lines: list[str]) -> Iterator[Gap]:
    firsts = {line: at for at, line in reversed(list(enumerate(lines)))}
    end = 0
    for at, line in enumerate(lines):
        if at >= end and line and (gap := _cycle(lines, at) or _stack(lines, firsts[line], at)):
            yield gap
            end = gap[0].stop


def _cycle(lines: list[str], at: int) -> Gap | None:
    for size in range(1, min(at, _LONGEST_CYCLE) + 1):
        end = at
        while end < len(lines) and lines[end] and lines[end] == lines[end - size]:
            end += 1
        if (times := (end - at) // size) > 1:
            what = "the line above" if size == 1 else f"the {size} lines above"
            return range(at, at + size * times), f"{times} more copies of {what}"
    return None


def _stack(lines: list[str], first: int, at: int) -> Gap | None:
    """Frames are indented, and name places in files."""
    pairs = ((lines[first + n], lines[at + n]) for n in range(min(at - first, len(lines) - at)))
    frames = takewhile(lambda pair: pair[0] == pair[1] and pair[0][:1].isspace(), pairs)
    places = sum(bool(PLACE.search(frame)) for frame, _ in islice(frames, COMMON))
    if 2 * places < COMMON or (count := COMMON + len(list(frames))) == COMMON:
        return None
    what = f"a copy of the {count} stack trace lines that start at the first"
    return range(at, at + count), f"{what} `{clip(lines[at], 200)}` above"
