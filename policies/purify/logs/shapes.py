"""Sort lines by their shape: the same punctuation, and the same words in the same places.

Nothing here knows a format or a language. Lines are judged a column of words at a time.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from operator import eq, gt, itemgetter, lt, sub
from typing import NamedTuple

COMMON = 8  # lines of one shape; fewer are rare
CLOCK = re.compile(r"(?<!\d)\d\d:\d\d:\d\d(?:[.,]\d{1,9})?")
_MOST_STATUSES = 8  # a column with more values than this holds names
_LONG_NAME = 32  # bytes; of several statuses, at least one is shorter
_MOST_WORDS = 80
_MARKS = b"\"'()[]{}<>,;=|:"
_SPACED = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_UNMARKED = bytes(set(range(256)) - set(_MARKS + b"\n"))
_LEADER = re.compile(r"\.\.\.+")
_ID = re.compile(rb"(?<![a-zA-Z\d])(?=[a-f]{0,64}+\d)[\da-f]{7,}+(?:-[\da-f]{4,}+)*+(?![a-zA-Z])")
_NUMBER = re.compile(rb"\d{1,30}(?:\.\d{1,30})?")
# A status may be joined to a name, as in `-cart` or `cart/ok`.
_ENDS = (slice(1), slice(2), slice(-2, None), slice(-1, None))

Column = tuple[bytes, ...]


class Shape(NamedTuple):
    lines: Sequence[int]
    words: list[str]  # that all its lines have
    names: list[Column]  # the columns whose words differ
    numbers: list[Column]  # and those in which only numbers and ids do
    odd: set[int]  # lines with a value that breaks the pattern of its column

    @property
    def series(self) -> list[list[float]]:
        """Each number that every line has in one place."""
        found = (list(map(float, _NUMBER.findall(b" ".join(each)))) for each in self.numbers)
        sized = ((each, *divmod(len(each), len(self.lines))) for each in found)
        return [each[at::width] for each, width, ids in sized if not ids for at in range(width)]

    @property
    def counts_up(self) -> bool:
        """Whether some number is one higher on most lines than on the line before."""
        return any(2 * list(map(sub, each[1:], each)).count(1) > len(each) for each in self.series)


def common_shapes(text: str) -> Iterator[Shape]:
    plain = _LEADER.sub(" ... ", CLOCK.sub("0", text) if ":" in text else text)
    data = plain.replace("::", "..").encode(errors="replace")
    rows = list(map(bytes.split, data.translate(_SPACED).split(b"\n")))
    outlines = zip(data.translate(None, _UNMARKED).split(b"\n"), map(len, rows), strict=True)
    for lines in _grouped(range(len(rows)), outlines):
        if 0 < len(rows[lines[0]]) <= _MOST_WORDS:
            yield from _shapes(lines, list(zip(*map(rows.__getitem__, lines), strict=True)))


def _grouped(members: Iterable[int], keys: Iterable[Hashable]) -> list[list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for member, key in zip(members, keys, strict=True):
        groups[key].append(member)
    return [group for group in groups.values() if len(group) >= COMMON]


def _shapes(lines: list[int], columns: list[Column]) -> Iterator[Shape]:
    """Split the lines by each column that holds a status, the plainest column first."""
    forms = [_forms(column) for column in columns]
    whole = (each for each in columns if _varies(each) and b"." not in each[0])  # no measurements
    groups = [list(range(len(lines)))]
    for keys in sorted((*filter(_varies, forms), *whole), key=lambda keys: len(set(keys))):
        groups = [part for group in groups for part in _split(group, keys)]
    for group in groups:
        of = itemgetter(*group)
        shape = Shape(of(lines), [], [], [], set())
        for column, form in zip(map(of, columns), forms, strict=True):
            if not _varies(column):
                shape.words.append(column[0].decode())
            else:
                (shape.names if _varies(of(form)) else shape.numbers).append(column)
        odd = chain(*map(_odd_names, shape.names), _odd_numbers(shape.series))
        shape.odd.update(shape.lines[at] for at in odd)
        yield shape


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


def _split(group: list[int], column: Column) -> list[list[int]]:
    """A status has few values, which recur, or else a few common ones that fill most lines."""
    keys = itemgetter(*group)(column)
    counts = sorted(Counter(keys).values())
    are_few = len(counts) <= min(_MOST_STATUSES, 0.75 * len(keys))
    are_few = are_few and min(map(len, keys)) < _LONG_NAME
    filled = sum(count for count in counts[-_MOST_STATUSES:] if count >= COMMON)
    return _grouped(group, keys) if are_few or 2 * filled > len(keys) else [group]


def _odd_names(names: Column) -> Iterator[int]:
    """A name that comes once where the others recur, or that starts or ends unlike all the rest."""
    counts = Counter(names)
    if 5 * len(counts) < 2 * len(names):
        yield from (at for at, name in enumerate(names) if counts[name] == 1)
    for end in _ENDS:
        yield from _unusual([name[end] for name in names], few=min(COMMON - 1, len(names) // 2))
    for case in (bytes.isupper, bytes.islower):
        yield from _unusual(list(map(case, names)))


def _odd_numbers(series: list[list[float]]) -> Iterator[int]:
    """Beyond Tukey's fences, the only zero, against the trend, or short of its usual equal."""
    for values in series:
        ranked = sorted(values)
        low, high = ranked[len(ranked) // 4], ranked[-1 - len(ranked) // 4]
        low, high = low - 1.5 * (high - low), high + 1.5 * (high - low)
        if ranked[0] < low or ranked[-1] > high:
            yield from (at for at, value in enumerate(values) if not low <= value <= high)
        if ranked[0] == 0 < ranked[1]:
            yield values.index(0)
        if len(set(values)) > len(values) / 2:
            for at in _unusual(list(map(gt if values[0] < values[-1] else lt, values, values[1:]))):
                yield from (at, at + 1)
    for left, right in pairwise(series):
        if 2 * sum(equal := list(map(eq, left, right))) > len(equal):
            yield from _unusual(equal)


def _unusual(traits: Sequence[Hashable], few: int = 0) -> list[int]:
    """The exceptions to what nine in ten have, or all but a `few`."""
    usual, count = Counter(traits).most_common(1)[0]
    is_rule = 0 < len(traits) - count <= max(few, len(traits) / 10)
    return [at for at, own in enumerate(traits) if own != usual] if is_rule else []
