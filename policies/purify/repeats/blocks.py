"""Find the blocks of a text that the model has in view already, whatever their gutters."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...history.lines import DISTINCTIVE, Lines
from ..base import SIGNATURE
from .origins import Origin

SMALLEST = 110  # characters that a reference must replace to be worth the look back
_MOST_PLACES = 8  # tried for one line, which keeps the search linear
_MOST_TRIES = 10_000  # that find nothing; then the rest of the text is left as it is
_LINE_COST = 8  # a line's break and gutter cost as many tokens as this many characters


class Block(NamedTuple):
    """Lines `start` up to `end` equal those of `origin` that are `shift` further on."""

    start: int
    end: int
    origin: Origin
    shift: int

    def pays(self, lines: Lines) -> bool:
        block = lines.whole[self.start : self.end]
        return sum(map(len, block)) + _LINE_COST * len(block) >= SMALLEST


def search(ours: Lines, origins: Iterable[Origin], *, is_file: bool) -> Iterator[Block]:
    """Greedy: at each distinctive line, take the longest block around it."""
    places = _places(ours, origins)
    # Lines that were replaced, and in a file those already matched: a second likeness is new code.
    spent: set[tuple[int, int]] = set()
    floor = tries = 0
    for index, line in enumerate(ours.contents if places else ()):
        if index < floor or tries > _MOST_TRIES:
            continue
        grown = [
            _grow(ours, Block(index, index + 1, origin, at - index), floor, spent)
            for origin, at in places.get(line, ())
            if (origin.key or at < index) and (not is_file or _is_reread(ours, index, origin))
        ]
        if not (worthy := [block for block in grown if block.pays(ours)]):
            tries += len(grown)
            continue
        yield (best := max(worthy, key=lambda block: block.end - block.start))
        floor = best.end
        lines, shift = (best.origin.lines, best.shift) if is_file else (ours, 0)
        spent.update((id(lines), at + shift) for at in range(best.start, best.end))


def _is_reread(ours: Lines, index: int, origin: Origin) -> bool:
    """Whether the origin shows this part of this file. A tool's remarks are no part of it."""
    number, theirs = ours.number(index), origin.lines.numbers
    if origin.foreign:
        return number is None and bool(ours.numbers)
    return number is None or not theirs or number in theirs


def _grow(ours: Lines, seed: Block, floor: int, spent: set[tuple[int, int]]) -> Block:
    start, end, origin, shift = seed
    theirs = origin.lines
    longest = len(ours.whole) if origin.key else -shift  # a block may not overlap its origin

    def same(at: int) -> bool:
        line = ours.contents[at]
        if theirs.sign(at + shift) == "-" != ours.sign(at):
            return False  # what a diff removed is not there any more
        shown = (id(theirs), at + shift) not in spent and SIGNATURE not in line
        return line == theirs.contents[at + shift] and shown

    if not same(start):
        return seed._replace(end=start)
    first = max(floor, -shift, end - longest)
    while start > first and same(start - 1) and _joined(ours, theirs, start, shift):
        start -= 1
    last = min(len(ours.whole), len(theirs.whole) - shift, start + longest)
    while end < last and same(end) and _joined(ours, theirs, end, shift):
        end += 1
    return Block(start, end, origin, shift)


def _joined(ours: Lines, theirs: Lines, at: int, shift: int) -> bool:
    """Whether a line's gutter follows from the one before, so that a reference implies it."""
    there = at + shift
    if ours.whole[at - 1 : at + 1] == theirs.whole[there - 1 : there + 1]:
        return True
    if ours.is_diff and (theirs.is_diff or ours.sign(at) != ours.sign(at - 1)):
        return False
    return ours.follows_on(at) and theirs.follows_on(there)


def _places(lines: Lines, origins: Iterable[Origin]) -> dict[str, list[tuple[Origin, int]]]:
    """Where each distinctive line has been seen."""
    places: dict[str, list[tuple[Origin, int]]] = {}
    wanted = set(lines.contents)
    for origin in origins:
        for at, line in enumerate(origin.lines.contents):
            known = len(line) >= DISTINCTIVE and line in wanted
            if known and len(found := places.setdefault(line, [])) < _MOST_PLACES:
                found.append((origin, at))
    return places
