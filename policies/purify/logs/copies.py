"""Find lines that one result says over again: many times running, or as the same stack trace."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress, count, takewhile
from operator import eq

from .narration import PLACE
from .shapes import COMMON

Gap = tuple[range, str]  # lines to omit, and what they were

_LONGEST_CYCLE = 4  # lines
_LONGEST_QUOTATION = 200
_INDENTED = re.compile(rb"\x01{%d,}" % COMMON)  # in a row of flags, one for each line


def cycles(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    end = 0
    for at in compress(count(), rest):
        if at < end or rest[at] not in rest[max(0, at - _LONGEST_CYCLE) : at]:
            continue
        for size in range(1, min(at, _LONGEST_CYCLE) + 1):
            stop = at
            while stop < len(rest) and rest[stop] and rest[stop] == rest[stop - size]:
                stop += 1
            if (times := (stop - at) // size) > 1:
                what = "the line above" if size == 1 else f"the {size} lines above"
                yield range(at, end := at + size * times), f"{times} more copies of {what}"
                break


def stack_traces(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    """Traces that end as a shown one does, which is named by a line that first occurs with it."""
    flags = bytes([line[:1].isspace() for line in lines])
    blocks = [range(*found.span()) for found in _INDENTED.finditer(flags)]
    endings = [tuple(lines[block.stop - COMMON : block.stop]) for block in blocks]
    recurring = {ending for ending, times in Counter(endings).items() if times > 1}
    firsts = {lines[at].strip(): at for at in reversed(range(len(lines)))} if recurring else {}
    shown: dict[tuple[str, ...], tuple[list[str], str]] = {}
    for block, ending in zip(blocks, endings, strict=True):
        frames = lines[block.start : block.stop]
        if ending in shown:
            earlier, name = shown[ending]
            size = sum(takewhile(bool, map(eq, reversed(frames), reversed(earlier))))
            what = f"a copy of the {'last ' * (size < len(earlier))}{size} indented lines"
            yield block[-size:], f"{what} at `{name}` above"
        elif ending in recurring and len(frames) < 3 * len([*filter(PLACE.search, frames)]):
            texts = ((at, lines[at].strip()) for at in (block.start - 1, *block))
            new = (text for at, text in texts if firsts[text] == at)
            if name := next((text for text in new if 0 < len(text) < _LONGEST_QUOTATION), ""):
                shown[ending] = frames, name
