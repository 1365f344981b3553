"""The earlier texts that a result may refer to."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...history.calls import files_named
from ...history.lines import DISTINCTIVE, Lines
from ..base import Context, Earlier
from .naming import Names

_REACH = 4_000_000  # characters of history that are searched, newest first
_MOST_SOURCES = 24
_MOST_FILES = 50
_HEADING = re.compile(r"^(?:\+\+\+ )?[\w./-]{3,300}+(?=:\d|$)", re.M)
_CHANGED = re.compile(r"^\+\+\+ (?:b/)?(\S{1,300})", re.M)


class Origin(NamedTuple):
    lines: Lines
    key: str = ""  # empty for the result itself
    name: str = ""
    foreign: bool = False  # is about none of the files that the result shows


def origins(lines: Lines, context: Context, names: Names, *, is_file: bool) -> Iterator[Origin]:
    """Likeliest first. Each argument of a call is a text of its own: old and new stay apart."""
    files = files_named(context.call) + _CHANGED.findall(lines.text) if is_file else []
    tails = ["/".join(file.removeprefix("./").split("/")[-2:]) for file in files[:_MOST_FILES]]
    for earlier in _likeliest(lines, context.earlier):
        call, text = earlier.call, earlier.source.text
        about = "\n".join([call.arguments if call else "", *_HEADING.findall(text)])
        foreign = bool(tails) and not any(_mentions(about, tail) for tail in tails)
        parts = call.values.items() if call and earlier.written else [("", text)]
        for argument, part in parts:
            if isinstance(part, str) and (name := names.of(earlier, argument)):
                yield Origin(Lines(part), earlier.key, name, foreign)


def _mentions(text: str, file: str) -> bool:
    return bool(re.search(rf"{re.escape(file)}(?![\w.])(?<![\w.-].{{{len(file)}}})", text))


def _likeliest(lines: Lines, earlier: Sequence[Earlier]) -> list[Earlier]:
    """The texts that share the most distinctive lines."""
    sizes = {hash(line): len(line) for line in lines.contents if len(line) >= DISTINCTIVE}
    wanted, reach = set(sizes), _REACH
    sharing: list[tuple[int, Earlier]] = []
    for candidate in reversed(earlier) if sizes else ():
        if (reach := reach - len(candidate.source.text)) < 0:
            break
        common = wanted.intersection(candidate.source.fingerprints)
        if common and (shared := sum(map(sizes.__getitem__, common))) >= 3 * DISTINCTIVE:
            sharing.append((shared, candidate))
    sharing.sort(key=lambda pair: -pair[0])
    return [candidate for _, candidate in sharing[:_MOST_SOURCES]]
