"""Find the times of day and the durations in a log. A new one is never a new status."""

import re

from .outliers import Column

CLOCK = re.compile(r"(?<!\d)\d\d:\d\d:\d\d(?:[.,]\d{1,9})?|^\W?\d\d?:\d\d\b(?!:)")
UNITS = frozenset(unit.encode() for unit in ("s", "ms", "µs", "ns"))

# A search is many times as fast if its pattern opens with a fixed character. So a whole log is
# searched for the colon after an hour, and only the text just before that for the hour and date.
_FROM_MINUTES = re.compile(r":(?<=(?<!\d)\d\d:)\d\d:\d\d(?:[.,]\d{1,9})?")
_DATE = r"(?:\d{4}.\d\d.\d\d|(?:\d\d[ /]|\w{3} )?[A-Z][a-z]{2}[ /]+\d++)[T :]"
_TO_HOUR = re.compile(rf"(?:{_DATE})?\d\d\Z")
_LONGEST_DATE = 16  # characters, with its hour
_SHORT_CLOCK = re.compile(r"\n[^\w\n]?\d\d?:\d\d\b(?!:)")
_DURATION = re.compile(rb"\d(?:[mn]|\xc2\xb5)?s\b")


def without_clocks(text: str) -> str:
    """Each time of day, with its date, becomes one sign."""
    *timed, rest = _FROM_MINUTES.split(text)
    undated = [each[:-_LONGEST_DATE] + _TO_HOUR.sub("", each[-_LONGEST_DATE:]) for each in timed]
    return _SHORT_CLOCK.sub("\n@", "\n" + "@".join([*undated, rest]))[1:]


def are_durations(column: Column, following: Column = ()) -> bool:
    """Whether the words have a unit of time, which may stand in the following column."""
    has_unit = following and column[0][-1:].isdigit() and UNITS.issuperset(following)
    return bool(has_unit or _DURATION.search(column[0]))
