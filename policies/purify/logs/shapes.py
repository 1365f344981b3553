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
from .times import UNITS, are_durations, without_clocks

COMMON = 8  # lines of one shape; fewer are rare
_MOST_STATUSES = 8  # a column with more values than this holds names
_MOST_SHAPES = 12  # among lines with the same punctuation; each shape is shown once
_MOST_WORDS = 80
_MARKS = b"\"'()[]{}<>,;=|:"
_SPACED = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_UNMARKED = bytes(set(range(256)) - set(_MARKS + b"\n"))
_DIGITS = b"0123456789"
_AMOUNT = re.compile(rb"[\d.]+")
_LEADER = re.compile(r"\.\.\.\.*")
_ID = re.compile(rb"(?<![a-zA-Z\d])(?=[a-f]{0,64}+\d)[\da-f]{6,}+(?:-[\da-f]{4,}+)*+(?![a-zA-Z])")


class Shape(NamedTuple):
    lines: Sequence[int]
    words: list[str]  # that all its lines have
    statuses: list[str]  # those of its words in whose place other lines have another
    names: list[Column]  # the columns whose words differ
    numbers: list[Column]  # and those in which only numbers and ids do

    def ordinary_lines(self) -> list[int]:
        """Those with no value that breaks the pattern of its column."""
        odd = set(chain(*map(odd_names, self.names), odd_numbers(self.numbers)))
        return [line for at, line in enumerate(self.lines) if at not in odd]


def common_shapes(lines: list[str]) -> Iterator[list[Shape]]:
    """The shapes of each family of lines with the same punctuation and number of words."""
    plain = _LEADER.sub(" ... ", without_clocks("\n".join(lines)))
    data = plain.replace("::", "..").encode(errors="replace")
    rows = list(map(bytes.split, data.translate(_SPACED).split(b"\n")))
    outlines = zip(data.translate(None, _UNMARKED).split(b"\n"), map(len, rows), strict=True)
    for family in _grouped(range(len(rows)), outlines):
        if len(family) >= COMMON and 0 < len(rows[family[0]]) <= _MOST_WORDS:
            yield list(_shapes(family, list(zip(*itemgetter(*family)(rows), strict=True))))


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
    varying = [at for at, column in enumerate(columns) if _varies(column)]
    durations = {at for at in varying if are_durations(*columns[at : at + 2])}
    forms = {at: form for at in varying if (form := _forms(columns[at], at in durations))}
    # A measurement is never a status, however few its values are.
    measured = durations | {at for at in varying if b"." in columns[at][0].rstrip(b".")}
    whole = [columns[at] for at in varying if at not in measured]
    for group in _by_status(len(lines), [*forms.values(), *whole]):
        of = itemgetter(*group)
        shape = Shape(of(lines), [], [], [], [])
        for at, column in enumerate(columns):
            if at in varying and _varies(own := of(column)):
                are_names = at in forms and _varies(of(forms[at]))
                (shape.names if are_names else shape.numbers).append(own)
            elif (word := column[group[0]]) not in UNITS:
                shape.words.append(word.decode())
                shape.statuses.extend(shape.words[-1:] * (at in varying))
        yield shape


def _by_status(size: int, columns: list[Column]) -> list[list[int]]:
    """Split the lines by each column that holds a status, the plainest column first."""
    groups = [list(range(size))]
    totals = {column: Counter(column) for column in columns}
    for column in sorted(totals, key=lambda column: len(totals[column])):
        if len(counts := totals[column]) == size:
            break  # no value recurs, here or in the columns that follow
        splits = [_usual_parts(group, column, counts) for group in groups]
        parts = list(chain(*splits))
        if len(parts) > _MOST_SHAPES or any(len(part) < COMMON for part in parts):
            parts = [sorted(chain(*split)) for split in splits]
        groups = [part for part in parts if len(part) >= COMMON]
    return groups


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
    return column[0] != column[-1] or column.count(column[0]) < len(column)


def _forms(column: Column, are_measured: bool) -> Column | None:
    """The words without their numbers and ids, unless they are then all alike."""
    joined = b"\n".join(column)
    if are_measured:  # Each amount leaves a mark, so that 1m20s is not like 20.5ms.
        joined = _AMOUNT.sub(b".", joined)
    if (bare := joined.translate(None, _DIGITS)).isspace():
        return None
    if len(set(forms := tuple(bare.split(b"\n")))) > _MOST_STATUSES and bare != joined:
        forms = tuple(_ID.sub(b"", joined).translate(None, _DIGITS).split(b"\n"))
    return forms if _varies(forms) else None
