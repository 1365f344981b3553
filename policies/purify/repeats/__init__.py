"""Replace what the model has already seen or written with a reference to it."""

from collections.abc import Iterator
from itertools import groupby

from ...history.calls import is_search
from ...history.lines import MOST_LINES, Lines
from ...history.messages import parse_json
from ..base import Context, Purified, marker
from ..echoes import PROGRAM_OUTPUT
from ..json.notation import depends_on
from ..verdicts import PLACE, is_verdict
from .blocks import SMALLEST, Block, search
from .naming import Names
from .origins import Origin, origins

_NEARBY = 40  # lines within which "that" still clearly means the last text named
_QUOTED = 18  # characters by which a single line is named


def refer(clean: Purified, context: Context) -> Purified:
    text, is_file = clean.text, clean.kind == "file"
    if len(text) < SMALLEST or text.count("\n") > MOST_LINES:
        return clean
    lines, names = Lines(text), Names(context.earlier)
    known = list(origins(lines, context, names, is_file=is_file))
    printed = clean.kind in PROGRAM_OUTPUT and not is_search(context.call)
    # Only stack traces and warnings refer upwards. In code, a likeness is where a fault hides.
    if printed and PLACE.search(text):
        known.append(Origin(lines))
    found = list(search(lines, known, is_file=is_file)) if known else []
    if found and text.lstrip()[:1] in "[{" and parse_json(text) is not None:
        # A reference inside JSON would break it, so JSON is referred to whole or not at all.
        whole = found[0].start == 0 and not any(lines.whole[found[0].end :])
        blocks = found[:1] if whole and not context.failed else []
    else:
        is_code = is_file or clean.kind == "search hits"
        parts = (part for block in found for part in _replaceable(block, lines, is_code))
        blocks = [part for part in parts if part.pays(lines) and _can_be_found(part, lines)]
    if not blocks:
        return clean
    needs = dict.fromkeys(block.origin.key for block in blocks if block.origin.key)
    shown = _with_references(lines, blocks, names)
    return Purified("\n".join(shown), "repeat", clean.lossy, (*clean.needs, *needs))


def _replaceable(block: Block, lines: Lines, is_code: bool) -> Iterator[Block]:
    """A block's first and last lines stay, unless numbers can locate it."""
    filled = [at for at in range(block.start, block.end) if lines.contents[at].strip()]
    if len(filled) == 1:
        inner = range(filled[0], filled[0] + 1)
    elif lines.span(block.start, block.end) and _their_span(block):
        inner = range(block.start, block.end)
    else:
        inner = range(filled[0] + 1, filled[-1])
    staying = set() if is_code else _staying(lines, inner)
    for stays, group in groupby(inner, staying.__contains__):
        part = list(group)
        # A reference to one line does not give its gutter, so there must be none.
        if not stays and (len(part) > 1 or lines.contents[part[0]] == lines.whole[part[0]]):
            yield block._replace(start=part[0], end=part[-1] + 1)


def _can_be_found(block: Block, lines: Lines) -> bool:
    """A reference upwards is located by the line before it."""
    if block.origin.key:
        return True
    anchor = lines.whole.index(lines.whole[block.start - 1])
    has_place = any(map(PLACE.search, lines.whole[block.start - 1 : block.end]))
    return has_place and anchor == block.start - 1 + block.shift and block.end - block.start > 1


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
        origin, line, count = block.origin, lines.whole[block.start], block.end - block.start
        opening = line[:_QUOTED].rsplit(" ", 1)[0] or line[:_QUOTED]
        near = origin is named and block.start - position <= _NEARBY
        where = "that text" if near else origin.name
        position, named = block.end, origin
        if not origin.key:
            yield marker(f"the same {count} lines as after the first copy of the line above")
        elif count > 1:
            yield marker(_statement(block, lines, where))
        elif block.start and names.is_known(opening, line):
            named = None  # boilerplate: its opening words are name enough
            yield marker(f'"{opening}…" as before')
        else:
            yield marker(f'"{opening}…" as in {where}')
    yield from lines.whole[position:]


def _statement(block: Block, lines: Lines, where: str) -> str:
    here, there = lines.span(block.start, block.end), _their_span(block)
    signs = {lines.sign(at) for at in range(block.start, block.end)}
    change = "added " if signs == {"+"} else "removed " if signs == {"-"} else ""
    place = f"{there} of" if there and there != here else "in"
    return f"{here or f'{block.end - block.start} {change}lines'} same as {place} {where}"


def _their_span(block: Block) -> str:
    return block.origin.lines.span(block.start + block.shift, block.end + block.shift)
