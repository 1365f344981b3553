"""What one result says over again: a line many times running, or a long path."""

import re
from collections import Counter
from dataclasses import replace

from ..history.calls import by_own_code, is_search
from .base import Context, Purified, marker
from .files import has_gutter

PROGRAM_OUTPUT = ("text", "terminal output", "log")
_EDITOR = re.compile(r"edit|write", re.I)
_CONFIRMS = re.compile(r"[A-Z].{0,600}(?:updated|edited|created)")
_RUN = re.compile(r"^((?:.*+\n){1,4}?)\1{2,}", re.M)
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
    text = _RUN.sub(_counted, f"{text}\n")[:-1]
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


def _counted(run: re.Match[str]) -> str:
    """Lines that come again and again become one copy, and their number."""
    once, size = run[1], run[1].count("\n")
    count, what = len(run[0]) // len(once), f"{size} lines above occur"
    note = marker(f"the {what if size > 1 else 'line above occurs'} {count} times in a row")
    return f"{once}{note}\n" if len(once.strip()) * (count - 1) >= _SMALLEST_RUN else run[0]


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
