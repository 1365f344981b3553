"""Find the blocks of a text that the model has in view already, whatever their gutters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...history.lines import DISTINCTIVE, Lines
from ..base import SIGNATURE, Earlier

_REACH = 4_000_000  # characters of history that are searched, newest first
_MOST_SOURCES = 12
_MOST_PLACES = 8  # tried for one line, which keeps the search linear
_MOST_TRIES = 10_000  # that find nothing; then the rest of the text is left as it is
_LINE_COST = 8  # a line's break and gutter cost as many tokens as this many characters


class Origin(NamedTuple):
    earlier: Earlier | None  # None for the text itself
    lines: Lines


class Block(NamedTuple):
    """Lines `start` up to `end` equal those of `origin` that are `shift` further on."""

    start: int
    end: int
    origin: Origin
    shift: int


def cost(lines: Lines, start: int, end: int) -> int:
    return sum(map(len, lines.whole[start:end])) + _LINE_COST * (end - start)


class Search:
    """Greedy: at each distinctive line, take the longest block around it."""

    def __init__(
        self, lines: Lines, earlier: Sequence[Earlier], smallest: int, *, within: bool
    ) -> None:
        self._lines = lines
        self._smallest = smallest
        self._within = within  # whether numbered lines may refer to others above them
        self._places = _places(lines, earlier, smallest // 3)
        self._taken: set[int] = set()
        self._floor = 0

    def __iter__(self) -> Iterator[Block]:
        lines, itself, tries = self._lines, Origin(None, self._lines), 0
        for index, line in enumerate(lines.contents if self._places or self._within else ()):
            if index < self._floor or len(line) < DISTINCTIVE:
                continue
            places = self._places.setdefault(line, [])
            grown = [self._grow(index, origin, at - index) for origin, at in places]
            if worthy := [b for b in grown if cost(lines, b.start, b.end) >= self._smallest]:
                best = max(worthy, key=lambda block: block.end - block.start)
                self._taken.update(range(best.start, best.end))
                self._floor = best.end
                yield best
            elif (tries := tries + len(grown)) > _MOST_TRIES:
                return
            elif self._within and len(places) < _MOST_PLACES and lines.number(index) is not None:
                places.append((itself, index))

    def _grow(self, index: int, origin: Origin, shift: int) -> Block:
        ours, theirs = self._lines, origin.lines
        # A block that refers upwards may neither overlap its origin nor find that replaced.
        longest, taken = (len(ours.whole), set()) if origin.earlier else (-shift, self._taken)

        def same(at: int) -> bool:
            line = ours.contents[at]
            shown = at + shift not in taken and SIGNATURE not in line
            return line == theirs.contents[at + shift] and shown

        if not same(index):
            return Block(index, index, origin, shift)
        start, end = index, index + 1
        first = max(self._floor, -shift, end - longest)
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


def _places(
    lines: Lines, earlier: Sequence[Earlier], least: int
) -> dict[str, list[tuple[Origin, int]]]:
    """Where each distinctive line has been seen, likeliest source first."""
    wanted = {line for line in lines.contents if len(line) >= DISTINCTIVE and SIGNATURE not in line}
    places: dict[str, list[tuple[Origin, int]]] = {}
    for source in _likeliest({hash(line): len(line) for line in wanted}, earlier, least):
        origin = Origin(source, Lines(source.source.text))
        for at, line in enumerate(origin.lines.contents):
            if line in wanted and len(found := places.setdefault(line, [])) < _MOST_PLACES:
                found.append((origin, at))
    return places


def _likeliest(sizes: dict[int, int], earlier: Sequence[Earlier], least: int) -> list[Earlier]:
    """The texts that share the most distinctive lines, and at least `least` characters of them."""
    wanted, reach = set(sizes), _REACH
    sharing: list[tuple[int, Earlier]] = []
    for candidate in reversed(earlier) if sum(sizes.values()) >= least else ():
        if (reach := reach - len(candidate.source.text)) < 0:
            break
        common = wanted.intersection(candidate.source.fingerprints)
        if common and (shared := sum(map(sizes.__getitem__, common))) >= least:
            sharing.append((shared, candidate))
    sharing.sort(key=lambda pair: -pair[0])
    return [candidate for _, candidate in sharing[:_MOST_SOURCES]]
