"""Find lines that one result says over again: many times running, or as the same stack trace."""

from collections.abc import Iterator
from itertools import groupby, takewhile
from operator import eq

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
    """Traces that end as a shown one does, which is named by a line that first occurs with it."""
    firsts = {line.strip(): at for at, line in reversed(list(enumerate(lines)))}
    shown: dict[tuple[str, ...], tuple[list[str], str]] = {}
    for is_indented, group in groupby(range(len(lines)), lambda at: lines[at][:1].isspace()):
        block = list(group) if is_indented else []
        frames = [lines[at] for at in reversed(block)]
        if (ending := tuple(frames[:COMMON])) in shown:
            earlier, name = shown[ending]
            count = sum(takewhile(bool, map(eq, frames, earlier)))
            what = f"a copy of the {'last ' * (count < len(earlier))}{count} indented lines"
            yield range(block[-count], block[-1] + 1), f"{what} at `{name}` above"
        elif COMMON <= len(frames) < 3 * sum(bool(PLACE.search(frame)) for frame in frames):
            texts = ((at, lines[at].strip()) for at in (block[0] - 1, *block))
            new = (text for at, text in texts if firsts[text] == at)
            if name := next((text for text in new if 0 < len(text) < _LONGEST_QUOTATION), ""):
                shown[ending] = frames, name
