"""The headings that a line stands under. Without them, it could be read as part of another.

Lines are given by their indexes. Each kind of outline yields, for every line, those above it.
"""

import re
from collections.abc import Callable, Container, Iterator, Sequence

# A page's title or address, or an introduction.
_LABEL = re.compile(r"(?:\d{1,3}\. |\[).*https?://|(?i:title|url|link|address): |\S.*:$")
_MARKDOWN = re.compile(r"(#{1,6}) ")
_DIVIDER = re.compile(r"[=*_-]{3,}$")
_LONGEST_TITLE = 100  # characters


def headings_of(kept: Container[int], lines: Sequence[str], titles: Container[int]) -> set[int]:
    """`titles` are lines that are known to head what follows them."""
    lines = [line.rstrip() for line in lines]
    outlines = zip(
        _nearest(lines, titles),
        _divided(lines),
        _nested(lines, _markdown_level),
        _nested(lines, _indentation),
        strict=True,
    )
    found: set[int] = set()
    for at, above in enumerate(outlines):
        if at in kept and lines[at]:
            found.update(*above)
    return found


def _nearest(lines: Sequence[str], titles: Container[int]) -> Iterator[list[int]]:
    """The latest label or table's header. Up to three in a row count as one."""
    heading: list[int] = []
    for at, line in enumerate(lines):
        opens_table = "|" in line and "|" not in lines[at - 1]
        if _LABEL.match(line) or _MARKDOWN.match(line) or at in titles or opens_table:
            heading = [*heading[-2:], at] if heading[-1:] == [at - 1] else [at]
        yield heading


def _divided(lines: Sequence[str]) -> Iterator[list[int]]:
    """The latest dividing line, with a title that it underlines or a label that follows it."""
    heading: list[int] = []
    for at, line in enumerate(lines):
        if _DIVIDER.match(line):
            underlines = at > 1 and not lines[at - 2] and 0 < len(lines[at - 1]) < _LONGEST_TITLE
            heading = [at - 1, at] if underlines else [at]
        elif heading[-1:] == [at - 1] and _DIVIDER.match(lines[at - 1]) and _LABEL.match(line):
            heading = [*heading, at]
        yield heading


def _nested(lines: Sequence[str], depth_of: Callable[[str], int | None]) -> Iterator[list[int]]:
    """The chain of ever shallower lines. One with no depth belongs to the line before it."""
    depths: dict[int, int] = {}
    for at, line in enumerate(lines):
        if (depth := depth_of(line)) is not None:
            depths = {above: own for above, own in depths.items() if own < depth} | {at: depth}
        yield list(depths)


def _markdown_level(line: str) -> int | None:
    return len(found[1]) if (found := _MARKDOWN.match(line)) else None


def _indentation(line: str) -> int | None:
    return len(line) - len(line.lstrip()) if line else None
