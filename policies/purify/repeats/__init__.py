"""Replace what the model has already seen or written with a reference to it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from ...history.lines import MOST_LINES, Lines
from ...history.messages import parse_json
from ..base import Context, Purified, marker
from ..json.notation import depends_on
from ..verdicts import is_verdict
from .blocks import Block, Search, cost
from .naming import Names

_SMALLEST = 220  # characters that a reference must replace to be worth the look back
_NEARBY = 20  # lines within which "that" still clearly means the last text named
_QUOTED = 30  # characters by which a single line is named


def refer(text: str, context: Context, *, is_file: bool) -> Purified | None:
    if len(text) < _SMALLEST or not context.earlier or text.count("\n") > MOST_LINES:
        return None
    lines = Lines(text)
    found = list(Search(lines, context.earlier, _SMALLEST, within=is_file))
    if found and text.lstrip()[:1] in "[{" and parse_json(text) is not None:
        # A reference inside JSON would break it, so JSON is referred to whole or not at all.
        whole = found[0].start == 0 and not any(lines.whole[found[0].end :])
        blocks = found[:1] if whole and not context.failed else []
    else:
        parts = (part for block in found for part in _replaceable(block, lines, is_file))
        blocks = [part for part in parts if cost(lines, part.start, part.end) >= _SMALLEST]
    if not blocks:
        return None
    needs = dict.fromkeys(block.origin.earlier.key for block in blocks if block.origin.earlier)
    shown = _with_references(lines, blocks, Names(context.earlier))
    return Purified("\n".join(shown), "repeat", needs=tuple(needs))


def _replaceable(block: Block, lines: Lines, is_file: bool) -> Iterator[Block]:
    """A block's first and last lines stay, unless numbers can locate it."""
    filled = [at for at in range(block.start, block.end) if lines.contents[at].strip()]
    if len(filled) == 1:
        inner = range(filled[0], filled[0] + 1)
    elif lines.span(block.start, block.end) and _their_span(block):
        inner = range(block.start, block.end)
    else:
        inner = range(filled[0] + 1, filled[-1])
    staying = set() if is_file else _staying(lines, inner)
    for stays, group in groupby(inner, staying.__contains__):
        part = list(group)
        # A reference to one line does not give its gutter, so there must be none.
        if not stays and (len(part) > 1 or lines.contents[part[0]] == lines.whole[part[0]]):
            yield block._replace(start=part[0], end=part[-1] + 1)


def _staying(lines: Lines, inner: range) -> set[int]:
    """Verdicts, and the heading of any table that keeps a row in view."""
    staying, next_shown = set(), inner.stop
    for at in reversed(inner):
        line = lines.whole[at]
        if is_verdict(line) or at + depends_on(line) >= next_shown:
            staying.add(next_shown := at)
    return staying


def _with_references(lines: Lines, blocks: list[Block], names: Names) -> Iterator[str]:
    position, named = 0, None
    for block in blocks:
        yield from lines.whole[position : block.start]
        earlier, line = block.origin.earlier, lines.whole[block.start]
        if not earlier:
            where = "this result"
        elif block.start and block.end - block.start == 1 and names.is_known(line[:_QUOTED], line):
            where, earlier = "", None  # boilerplate: its opening words are name enough
        elif earlier is named and block.start - position <= _NEARBY:
            where = "that turn" if earlier.written else "that result"
        else:
            where = names.of(earlier)
        yield marker(_statement(block, lines, where))
        position, named = block.end, earlier
    yield from lines.whole[position:]


def _statement(block: Block, lines: Lines, where: str) -> str:
    count = block.end - block.start
    if count == 1:
        quoted = f'"{lines.whole[block.start][:_QUOTED].rstrip()}…"'
        return f"{quoted} as in {where}" if where else f"{quoted} as before"
    here, there = lines.span(block.start, block.end), _their_span(block)
    signs = {lines.sign(at) for at in range(block.start, block.end)}
    change = "added " if signs == {"+"} else "removed " if signs == {"-"} else ""
    if not there or there == here:
        return f"{here or f'{count} {change}lines'} same as in {where}"
    place = f"of {where}" if block.origin.earlier else "above"
    return f"{here or f'{count} {change}lines'} same as {there} {place}"


def _their_span(block: Block) -> str:
    return block.origin.lines.span(block.start + block.shift, block.end + block.shift)
