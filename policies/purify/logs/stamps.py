"""Say once what opens line after line of a log: its job, its step and its time to the second."""

import re

from ..base import Context

_STAMP = re.compile(r"(.{0,120}?\d\d:\d\d:\d\d)(?:[.,]\d{1,9})?(?:Z|[-+][\d:]{4,5})?\]?(?: |\r?$)")
_ITEMS = re.compile(r"(?:, [^\s,]{1,400}+(?=,))++")
_MANY = 100  # items in one line
_SMALLEST_CUT = 600  # characters


def thinned(lines: list[str], context: Context) -> str:
    whole, thin, last = [], [], ""
    for line in lines:
        stamp = _STAMP.match(line) if ":" in line else None
        if stamp and line.count(", ") > _MANY:
            line = _ITEMS.sub(lambda items: _counted(items[0], context), line)
        whole.append(line)
        thin.append(line[stamp.end() :] if stamp and stamp[1] == last else line)
        last = stamp[1] if stamp else ""
    if sum(map(len, whole)) - sum(map(len, thin)) < _SMALLEST_CUT:
        return "\n".join(whole)
    note = context.cut("a line's time, and all before it, is omitted within the same second")
    thin.insert(list(map(str.__eq__, whole, thin)).index(False), note)
    return "\n".join(thin)


def _counted(items: str, context: Context) -> str:
    """Only names: one word each, and no two alike."""
    names = items.split(", ")[1:]
    is_long = len(set(names)) == len(names) > _MANY
    return f", {context.cut(f'{len(names)} more names')}" if is_long else items
