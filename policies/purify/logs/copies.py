"""Find lines that one result says over again: many times running, or as the same stack trace."""

from collections.abc import Iterator
from itertools import groupby

from .narration import PLACE
from .shapes import COMMON

Gap = tuple[range, str]  # lines to omit, and what they were

_LONGEST_CYCLE = 4  # lines
_LONGEST_QUOTATION = 200


def cycles(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    end = 0
    for at, line in enumerate(rest):
        for size in range(1, min(at, _LONGEST_CYCLE) + 1) if line and at >= end else ():
            stop = at
            while stop < len(rest) and rest[stop] and rest[stop] == rest[stop - size]:
                stop += 1
            if (times := (stop - at) // size) > 1:
                what = "the line above" if size == 1 else f"the {size} lines above"
                yield range(at, end := at + size * times), f"{times} more copies of {what}"
                break


def stack_traces(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    """Whole traces only, each named by a line that comes nowhere before its first copy."""
    firsts = {line.strip(): at for at, line in reversed(list(enumerate(lines)))}
    names: dict[tuple[str, ...], str] = {}
    for is_indented, group in groupby(range(len(lines)), lambda at: lines[at][:1].isspace()):
        places = list(group) if is_indented else []
        frames = tuple(lines[at] for at in places)
        if name := names.get(frames):
            yield (
                range(places[0], places[-1] + 1),
                f"a copy of the indented lines at `{name}` above",
            )
        elif len(frames) >= COMMON and 3 * sum(map(bool, map(PLACE.search, frames))) > len(frames):
            texts = ((at, lines[at].strip()) for at in (max(places[0] - 1, 0), *places))
            new = (text for at, text in texts if firsts[text] == at)
            names[frames] = next((text for text in new if 0 < len(text) < _LONGEST_QUOTATION), "")
