"""Tell lines that narrate work, and may be counted, from lines that may each be an answer.

`PASSED a` and `modified: a` have the same shape, so this takes a sign: a time, a duration, a
gauge of progress, or a call that builds or tests. A missed sign costs only some saving.
"""

import re
from enum import Enum

from ..verdicts import PLACE, is_verdict
from .shapes import CLOCK, COMMON, Shape

_MANY = 100  # lines or names; more are not read one by one
_TIME = re.compile(rf"{CLOCK.pattern}|\b1\d{{9}}|^\[ *\d+\.\d{{6}}\]")
_GAUGE, _LEVEL = re.compile(r"\[ {0,2}(\d{1,3})%\]"), "…%"
_DURATION = re.compile(r"\d ?[mµ]?s\b")
_LOGGED = re.compile(r"(?i:(?<!,)\b(?:info|debug|trace|level)\b)| HTTP/\d")
QUOTED = re.compile(r"[-+E] |[ >]{0,8}\d{1,7} ?[|│→\t]")  # by a diff, an assertion or a compiler
_WORD = re.compile(r"(?<!\S)[^\W\d_][^\s\d,|:]*+(?=[\s:]|$)")
_JSON_VALUE = re.compile(r'\s{0,20}+(?:\[\s{0,20}+[\[{"]|\{(?![^\n]*+(?<=[}\r])\n\{))')
_HEADING = re.compile(r"(?:[-+─┌┬┐ ]*+\n)?(?![^\n]*[\d/=:])[^\n]{0,80}?\w(?: *[|│\t]|,\w|  +\w)")


class Spare(Enum):
    """What can be left out of a shape's lines."""

    NOTHING, NUMBERS, NAMES = range(3)


def is_data(text: str) -> bool:
    """One JSON value, or a table under its heading."""
    return bool(_JSON_VALUE.match(text) or _HEADING.match(text, 0, 1000))


def with_level_gauge(text: str) -> str:
    """A percentage that only rises, up to 100, tells where a line is and nothing of its kind."""
    done = list(map(int, _GAUGE.findall(text)))
    rises = len(set(done)) >= COMMON and done[-1] == 100 and done == sorted(done)
    return _GAUGE.sub(f"[{_LEVEL}]", text) if rises else text


def spare(shape: Shape, line: str, largest: int, works: bool) -> Spare:
    """Judged by one of its lines, and beside the `largest` shape: a minority is news."""
    size, timed, logged = len(shape.lines), _TIME.search(line), _LOGGED.search(line)
    works = works or _LEVEL in shape.words
    words = [word for word in shape.words if word[0].isalpha()]
    speaks = len(words) > 2 and line[0] != "{" and {*_WORD.findall(line)} & {*words}
    place = PLACE.search(line)  # a logger's own place is the same on every line
    if (
        not (speaks or logged or (works and words))
        or 5 * size < min(largest, 2 * _MANY)
        or (place and not any(map(place[0].endswith, shape.words)))
        or len(shape.names) > 2
        or QUOTED.match(line)
        or (is_verdict(f". {' '.join(shape.words)}") and (shape.names or not timed))
    ):
        return Spare.NOTHING
    took = _DURATION.search(line)
    if not shape.names:
        goes_on = (works or logged) and (size > _MANY or shape.counts_up)
        return Spare.NUMBERS if timed or took or goes_on or not shape.numbers else Spare.NOTHING
    endless = timed and len(set(shape.names[0])) > _MANY
    # In a script without spaces, what looks like a name may be a whole sentence.
    are_names = all(b"".join(column).isascii() for column in shape.names)
    if are_names and (works or took or endless) and 2 * size >= min(largest, 2 * _MANY):
        return Spare.NAMES
    return Spare.NUMBERS if timed else Spare.NOTHING
