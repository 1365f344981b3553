"""Find the names and numbers that break the pattern of their column."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from operator import countOf, eq, gt, itemgetter, lt, sub

Column = tuple[bytes, ...]

_NUMBER_OR_END = re.compile(rb"\d{1,30}(?:\.\d{1,30})?|\n")
# A status may be joined to a name, as in `-cart` or `cart/ok`.
_ENDS = (slice(1), slice(2), slice(-2, None), slice(-1, None))
_FAR = 5  # interquartile ranges; nearer fences would keep the ordinary tail of any latency


def odd_names(names: Column) -> Iterator[int]:
    """A name that comes once where the others recur, or that starts or ends unlike all the rest."""
    counts = Counter(names)
    if 10 * countOf(counts.values(), 1) < len(names):
        yield from (at for at, name in enumerate(names) if counts[name] == 1)
    for end in _ENDS:
        yield from _unusual(list(map(itemgetter(end), names)), few=min(7, len(names) // 2))
    for case in (bytes.isupper, bytes.islower):
        yield from _unusual(list(map(case, names)))


def odd_numbers(columns: list[Column]) -> Iterator[int]:
    """Far from the rest, a peak, a rare zero, against the trend, or short of its usual equal."""
    series = list(_series(columns))
    for values in series:
        ranked = sorted(values)
        low, high = ranked[len(ranked) // 4], ranked[-1 - len(ranked) // 4]
        reach = _FAR * (high - low)
        if ranked[0] < low - reach or ranked[-1] > high + reach:
            yield from (at for at, n in enumerate(values) if not low - reach <= n <= high + reach)
        is_curve = 2 * sum(map(abs, map(sub, values, values[1:]))) < len(values) * (high - low)
        if is_curve or not all(map(float.is_integer, values)):
            yield from (values.index(ranked[0]), values.index(ranked[-1]))
        if ranked[0] == 0 < ranked[max(1, len(ranked) // 20)]:
            yield from (at for at, n in enumerate(values) if n == 0)
        if len(set(values)) > len(values) / 2:
            for at in _unusual(list(map(gt if values[0] < values[-1] else lt, values, values[1:]))):
                yield from (at, at + 1)
    for left, right in pairwise(series):
        if 2 * sum(equal := list(map(eq, left, right))) > len(equal):
            yield from _unusual(equal)


def _series(columns: list[Column]) -> Iterator[list[float]]:
    """Each number that every line has in one place. The digits of an id come in no such order."""
    for column in columns:
        if b"".join(column).isdigit():
            yield list(map(float, column))
            continue
        found = _NUMBER_OR_END.findall(b"\n".join(column) + b"\n")
        width = found.index(b"\n") + 1
        if found[width - 1 :: width] == [b"\n"] * len(column):
            yield from (list(map(float, found[at::width])) for at in range(width - 1))


def _unusual(traits: Sequence[Hashable], few: int = 0) -> list[int]:
    """The exceptions to what nine in ten have, or all but a `few`."""
    exceptions = max(few, len(traits) // 10)
    # The usual trait fills more than half of any stretch that is twice as long as its exceptions.
    [(usual, _)] = Counter(traits[: 2 * exceptions + 1]).most_common(1)
    is_rule = 0 < len(traits) - traits.count(usual) <= exceptions
    return [at for at, own in enumerate(traits) if own != usual] if is_rule else []
