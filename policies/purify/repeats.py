"""Replace what the model has already seen or written with a reference to it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from ..messages import Call, clip, parse_json
from .base import Context, Earlier, Purified, marker
from .blocks import SMALLEST, Block, Search, cost
from .lines import MOST_LINES, Lines
from .verdicts import is_verdict

_NAMING_KEYS = ("file_path", "command", "cmd", "pattern", "query", "url", "path")
_QUOTED = 40  # characters by which a single line is named


def refer(text: str, context: Context, *, is_file: bool) -> Purified | None:
    if len(text) < SMALLEST or text.count("\n") > MOST_LINES:
        return None
    lines = Lines(text)
    found = list(Search(lines, context.earlier, within=is_file))
    if found and text[0] in "[{" and parse_json(text) is not None:
        # A reference inside JSON would break it, so JSON is referred to whole or not at all.
        parts = [b for b in found if not b.start and not any(lines.whole[b.end :])]
    else:
        parts = [part for block in found for part in _parts(block, lines, is_file)]
    if not parts:
        return None
    shown: list[str] = []
    position, names = 0, _Names(context)
    for part in parts:
        shown += [*lines.whole[position : part.start], marker(_reference(part, lines, names))]
        position = part.end
    needs = dict.fromkeys(part.origin.earlier.key for part in parts if part.origin.earlier)
    return Purified("\n".join([*shown, *lines.whole[position:]]), "repeat", needs=tuple(needs))


def _parts(block: Block, lines: Lines, is_file: bool) -> Iterator[Block]:
    """What may go. Verdicts stay; so do a block's ends, unless line numbers can locate it."""
    theirs, count = block.origin.lines, block.end - block.start
    filled = [at for at in range(block.start, block.end) if lines.contents[at].strip()]
    if len(filled) == 1:
        exact = lines.whole[filled[0]] == theirs.whole[filled[0] + block.shift]
        inner = range(filled[0], filled[0] + (exact and not is_file))
    elif _span(lines, block.start, count) and _span(theirs, block.start + block.shift, count):
        inner = range(block.start, block.end)
    else:
        inner = range(filled[0] + 1, filled[-1])
    for stays, group in groupby(inner, lambda at: not is_file and is_verdict(lines.whole[at])):
        part = list(group)
        if not stays and cost(lines, part[0], part[-1] + 1) >= SMALLEST:
            yield block._replace(start=part[0], end=part[-1] + 1)


def _reference(block: Block, lines: Lines, names: _Names) -> str:
    theirs, count = block.origin.lines, block.end - block.start
    earlier = block.origin.earlier
    here = _span(lines, block.start, count)
    there = _span(theirs, block.start + block.shift, count)
    if not earlier:
        return f"{here or f'{count} lines'} same as {there or 'those'} above"
    if count == 1:
        line = lines.whole[block.start]
        quoted = f'"{line[:_QUOTED].strip()}…"'
        return (
            f"{quoted} as before" if names.is_known(line) else f"{quoted} as in {names.of(earlier)}"
        )
    added = "added " if lines.sign(block.start) == "+" and not theirs.is_diff else ""
    same = f"same as {there} in" if there and there != here else "same as in"
    return f"{here or f'{count} {added}lines'} {same} {names.of(earlier)}"


class _Names:
    def __init__(self, context):
        self.context = context

    def of(self, earlier):
        return _describe(earlier, self.context)

    def is_known(self, line):
        start = "\n" + line[:_QUOTED]
        texts = ["\n" + e.source.text for e in self.context.earlier]
        return all(t.count(start) == t.count("\n" + line) for t in texts)


def _span(lines: Lines, start: int, count: int) -> str:
    first, last = lines.number(start), lines.number(start + count - 1)
    return f"lines {first}-{last}" if first is not None and last == first + count - 1 else ""


def _describe(earlier: Earlier, context: Context) -> str:
    """Name a text by its call. Namesakes are counted from here, as the start may be out of view."""
    name = _name(earlier.call)
    namesakes = [
        other.key
        for other in reversed(context.earlier)
        if other.written == earlier.written and _name(other.call) == name
    ]
    back = namesakes.index(earlier.key)
    which = "earlier" if len(namesakes) == 1 else f"{_ordinal(back + 1)}-last" if back else "last"
    if earlier.written:
        return f"your {which} {name} turn" if name else f"your {which} message"
    return f"the {which} {name or 'tool'} result"


def _name(call: Call | None) -> str:
    if not call:
        return ""
    subject = next((call.values[key] for key in _NAMING_KEYS if key in call.values), None)
    if not isinstance(subject, str):
        return call.label
    if subject.count("/") > 2 and " " not in subject and "://" not in subject:
        subject = "…/" + "/".join(subject.split("/")[-2:])
    return f"{call.name}({clip(subject, 60)})"


def _ordinal(number: int) -> str:
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{'th' if number % 100 in (11, 12, 13) else suffix}"
