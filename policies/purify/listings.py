"""Lists of files: name a folder once, and put its entries on one line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from .base import Context, Purified, marker
from .lines import MOST_LINES
from .printed import by_own_code

_FEWEST = 20  # entries; a short listing is cheap, and whole paths are easier to copy
_PATH = re.compile(r"^(?=[^\s:]{2,400}+$)(.*/)[^/\n]++/?$", re.M)
_ANY_PATH = re.compile(r"/[^\s/]{1,200}+/?\n")
# A section of `ls -R` in which no name has a space.
_SECTION = re.compile(r"\n\n([^\s:]{1,400}+:)((?:\n[^\s/:<]{1,200}+(?=\n|\Z))*+)(?=\n\n|\n?\Z)")
# The columns of `ls -l` before the name, whose own spaces must stay.
_DETAILS = re.compile(r"\n[-dl][-rwxsStT]{9}[@+.]?(?: {1,20}+\S{1,40}+){7}(?= )")


def purify(text: str, context: Context) -> Purified | None:
    if not 2 < text.count("\n") <= MOST_LINES:
        return None
    short = _DETAILS.sub(lambda row: "\n" + " ".join(row[0].split()), text)
    if text.count(":\n") > 2 and ("\n\n./" in text or "\n\n/" in text):
        short = _join_sections(short)
    elif len(_ANY_PATH.findall(text)) >= _FEWEST - 1:
        short = "\n".join(_group_paths(short.split("\n")))
    return None if short == text or by_own_code(context.call) else Purified(short, "listing")


def _join_sections(text: str) -> str:
    """As `ls -R` prints to a terminal, with names side by side."""
    return _SECTION.sub(lambda found: f"\n\n{found[1]}{found[2].replace(chr(10), ' ')}", text)


def _group_paths(lines: list[str]) -> Iterator[str]:
    """Neighbours only, since a listing's order can mean something."""
    explained = False
    for folder, group in groupby(lines, _folder):
        paths = list(group)
        if not folder or len(paths) == 1:
            yield from paths
            continue
        if not explained:
            explained = True
            yield marker('"dir/: a b" means the paths dir/a and dir/b')
        yield f"{folder}: {' '.join(path[len(folder) :] for path in paths)}"


def _folder(line: str) -> str:
    return path[1] if (path := _PATH.match(line)) else ""
