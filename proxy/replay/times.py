"""The time of a record, however its logger names and spells it."""

import re
from datetime import UTC, datetime
from typing import Any

from dateutil import parser

from ..dialects.rawjson import Json

_KEY = re.compile(r"time|date|created|start|^_?(ts|at)$|[_a-z]at$", re.I)
_AFTERWARDS = re.compile(r"end|finish|complet|respon|updat|expir|export|ingest", re.I)
_CLOCK = re.compile(r"\d[:T]\d")  # a date alone would hide every pause within its day
# From 2020 to 2100. A number outside these years is a duration or a count.
_EARLIEST, _LATEST = 1_577_836_800, 4_102_444_800
_UNITS = (1, 1e3, 1e6, 1e9)  # in a second
_BLANK = datetime(1970, 1, 1, tzinfo=UTC)  # supplies what a text leaves out


def time_in(record: Json) -> float | None:
    """When a request started or, failing that, a time that came afterwards.

    Of several times the latest is the request's own, and the others are its session's or its day's.
    """
    times = {key: at for key in filter(_KEY.search, record) if (at := moment(record[key]))}
    starts = [at for key, at in times.items() if not _AFTERWARDS.search(key)]
    return max(starts) if starts else min(times.values(), default=None)


def moment(value: Any) -> float | None:
    """Seconds since 1970, or None for what is no time, or could be either of two."""
    try:
        readings = [float(value) / unit for unit in _UNITS]
    except (TypeError, ValueError, OverflowError):
        readings = _readings(value[:100]) if isinstance(value, str) else []
    plausible = {each for each in readings if _EARLIEST < each < _LATEST}
    return plausible.pop() if len(plausible) == 1 else None


def _readings(text: str) -> list[float]:
    """Unless the year comes first, 01/02 is January to some writers and February to others."""
    if not _CLOCK.search(text):
        return []
    orders = [False] if text[:4].isdecimal() else [False, True]
    try:
        return [
            parser.parse(text, default=_BLANK, dayfirst=order, tzinfos=_offset).timestamp()
            for order in orders
        ]
    except (ValueError, OverflowError):
        return []


def _offset(_zone: str | None, seconds: int | None) -> int:
    """A time without an offset is taken as UTC, which keeps its date and the pauses around it."""
    return seconds or 0
