"""Sort lines by their shape: the same punctuation, and the same words in the same places.

Nothing here knows a format or a language. Lines are judged a column of words at a time.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from .outliers import Column, odd_names, odd_numbers

COMMON = 8  # lines of one shape; fewer are rare
CLOCK = re.compile(r"(?<!\d)\d\d:\d\d:\d\d(?:[.,]\d{1,9})?|^\W?\d\d?:\d\d\b(?!:)", re.M)
_DATE = re.compile(r"(?:\d{4}.\d\d.\d\d|(?:\d\d[ /]|\w{3} )?[A-Z][a-z]{2}[ /]+\d++)[T :](?=@)")
_DURATION = re.compile(r"([0-9](?<![\w.].)[0-9]*+) ?(?=[mµn]?s\b)")
_MOST_STATUSES = 8  # a column with more values than this holds names
_MOST_SHAPES = 12  # among lines with the same punctuation; each shape is shown once
_MOST_WORDS = 80
_MARKS = b"\"'()[]{}<>,;=|:"
_SPACED = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_UNMARKED = bytes(set(range(256)) - set(_MARKS + b"\n"))
_LEADER = re.compile(r"\.\.\.\.*")
_ID = re.compile(rb"(?<![a-zA-Z\d])(?=[a-f]{0,64}+\d)[\da-f]{6,}+(?:-[\da-f]{4,}+)*+(?![a-zA-Z])")


class Shape(NamedTuple):
    lines: Sequence[int]
    words: list[str]  # that all its lines have
    statuses: list[str]  # those of its words in whose place other lines have another
    names: list[Column]  # the columns whose words differ
    numbers: list[Column]  # and those in which only numbers and ids do
    odd: set[int]  # lines with a value that breaks the pattern of its column


def common_shapes(lines: list[str]) -> Iterator[list[Shape]]:
    """The shapes of each family of lines with the same punctuation and number of words."""
    # Times become one sign, since a new day or hour is no new status.
    if re.search(r":\d\d", plain := "\n".join(lines)):
        plain = _DATE.sub("", CLOCK.sub("@", plain))
    # With a decimal point, a duration counts as a measurement and never as a status.
    plain = _LEADER.sub(" ... ", _DURATION.sub(lambda number: f"{number[1]}.0", plain))
    data = plain.replace("::", "..").encode(errors="replace")
    rows = list(map(bytes.split, data.translate(_SPACED).split(b"\n")))
    outlines = zip(data.translate(None, _UNMARKED).split(b"\n"), map(len, rows), strict=True)
    for family in _grouped(range(len(rows)), outlines):
        if len(family) >= COMMON and 0 < len(rows[family[0]]) <= _MOST_WORDS:
            yield list(_shapes(family, list(zip(*map(rows.__getitem__, family), strict=True))))


def usual(counts: Sequence[int]) -> set[int]:
    """Those of the counts that are not lower than the rest by more than chance."""
    most = max(counts, default=0)
    common = [count for count in counts if 4 * count > most]
    if len(common) <= 3 or 2 * most > sum(counts):
        return {n for n in counts if (most - n) ** 2 <= 4 * (most + n)}  # a sign test
    typical = sum(common) / len(common)  # many common values are names, such as paths
    return {count for count in counts if 3 * count >= typical}


def _grouped(members: Iterable[int], keys: Iterable[Hashable]) -> list[list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for member, key in zip(members, keys, strict=True):
        groups[key].append(member)
    return list(groups.values())


def _shapes(lines: list[int], columns: list[Column]) -> Iterator[Shape]:
    """Split the lines by each column that holds a status, the plainest column first."""
    forms = [_forms(column) for column in columns]
    whole = (each for each in columns if _varies(each) and b"." not in each[0])  # no measurements
    groups = [list(range(len(lines)))]
    for keys in sorted((*filter(_varies, forms), *whole), key=lambda keys: len(set(keys))):
        totals = Counter(keys)
        splits = [_usual_parts(group, keys, totals) for group in groups]
        parts = list(chain(*splits))
        if len(parts) > _MOST_SHAPES or any(len(part) < COMMON for part in parts):
            parts = [sorted(chain(*split)) for split in splits]
        groups = [part for part in parts if len(part) >= COMMON]
    for group in groups:
        of = itemgetter(*group)
        shape = Shape(of(lines), [], [], [], [], set())
        for everyones, form in zip(columns, forms, strict=True):
            if not _varies(column := of(everyones)):
                shape.words.append(column[0].decode())
                shape.statuses.extend(shape.words[-1:] * _varies(everyones))
            else:
                (shape.names if _varies(of(form)) else shape.numbers).append(column)
        odd = chain(*map(odd_names, shape.names), odd_numbers(shape.numbers))
        shape.odd.update(shape.lines[at] for at in odd)
        yield shape


def _usual_parts(group: list[int], column: Column, totals: Counter[bytes]) -> list[list[int]]:
    """The group by its status in this column, without the lines of a rarer status."""
    counts = sorted(Counter(values := itemgetter(*group)(column)).values())
    # A status has few values, which recur, or else a few common ones that fill most lines.
    are_few = len(counts) <= min(_MOST_STATUSES, 0.75 * len(group))
    if not are_few and 2 * sum(n for n in counts[-_MOST_STATUSES:] if n >= COMMON) <= len(group):
        return [group]
    sizes, parts = usual(counts), _grouped(group, values)
    return [part for part in parts if len(part) in sizes and totals[column[part[0]]] >= COMMON]


def _varies(column: Column) -> bool:
    return column.count(column[0]) < len(column)


def _forms(column: Column) -> Column:
    """The words without their numbers and ids."""
    if not _varies(column) or b"".join(column).isdigit():
        return (b"",) * len(column)
    forms = (joined := b"\n".join(column)).translate(None, b"0123456789").split(b"\n")
    if len(set(forms)) > _MOST_STATUSES:
        forms = _ID.sub(b"", joined).translate(None, b"0123456789").split(b"\n")
    return tuple(forms)
