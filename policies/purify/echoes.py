"""What one result says over again: a line many times running, or a long path."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby

from ..history.calls import by_own_code, is_search
from .base import Context, Purified, marker
from .files import has_gutter

PROGRAM_OUTPUT = ("text", "terminal output", "log")
_EDITOR = re.compile(r"edit|write", re.I)
_CONFIRMS = re.compile(r"[A-Z].{0,600}(?:updated|edited|created)")
_SMALLEST_RUN = 200  # characters
_NAME = re.compile(r"/([\w.@+-]{1,400}+)")
_PATH = re.compile(r"/(?<![^\s\"'(]/)[\w.@+/-]{40,400}+")


def without(clean: Purified, context: Context) -> Purified:
    """The last step for every kind of content, so it must know which kinds are to be left alone."""
    text = clean.text
    if clean.kind == "file":
        return replace(clean, text=_confirmation(text, context))
    if clean.kind not in PROGRAM_OUTPUT or context.report or is_search(context.call):
        return clean
    text = _counted(text)
    if context.failed or not by_own_code(context.call):
        text = _with_short_paths(text, context)
    return clean if text == clean.text else replace(clean, text=text, kind="log")


def _confirmation(text: str, context: Context) -> str:
    """The line with which an editor answers is its own, and no part of the file."""
    first, newline, rest = text.partition("\n")
    edits = context.call and _EDITOR.search(context.call.name)
    if edits and _CONFIRMS.match(first) and (not rest or has_gutter(rest)):
        return _with_short_paths(first, context) + newline + rest
    return text


def _counted(text: str) -> str:
    """A run of equal lines becomes one, and their number."""
    lines = text.split("\n")
    if not any(map(str.__eq__, lines, lines[2:])):
        return text
    shown: list[str] = []
    for line, run in groupby(lines):
        count = len(list(run))
        if count > 2 and len(line.strip()) * (count - 1) >= _SMALLEST_RUN:
            shown += line, marker(f"the line above occurs {count} times in a row")
        else:
            shown += [line] * count
    return "\n".join(shown)


def _with_short_paths(text: str, context: Context) -> str:
    """A long path that the call or this text has given whole becomes `…/name`."""
    if not (found := _PATH.findall(text)):
        return text
    given = {p.rstrip(".") for p in _PATH.findall(context.call.arguments if context.call else "")}
    # Only where the name alone can mean no other file.
    names = Counter(name.rstrip(".") for name in _NAME.findall(text))
    paths = Counter(path.rstrip(".") for path in found)

    def short(match: re.Match[str]) -> str:
        path = match[0].rstrip(".")
        name = path.rpartition("/")[2]
        if path in given and "." in name and names[name] == paths[path]:
            return f"…/{name}{match[0][len(path) :]}"
        given.add(path)
        return match[0]

    return _PATH.sub(short, text)
