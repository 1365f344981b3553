"""Fold a log or a test run: lines that are like a shown one are counted, and the rest stay."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby

from ...history.calls import is_search
from ...history.messages import clip
from ..base import MOST_LINES, Context, Purified
from .copies import Gap, copies
from .narration import narrates, verbatim
from .passes import passes
from .shapes import CLOCK, Shape, common_shapes, usual

_ITEMS = re.compile(r"(?:, [^\s,]{1,400}+(?=,))++")
_MOST_ITEMS = 100  # in a list within one line
_MOST_TALLIED = 3  # shapes that one marker names
_LEAST_GAIN = 0.05


def purify(text: str, context: Context) -> Purified | None:
    lines = text.split("\n")
    if context.report or is_search(context.call) or len(lines) > MOST_LINES:
        return None
    # Each search sees only the lines that may still go. The others are blank in `rest`.
    staying = set(verbatim(lines))
    rest = ["" if at in staying else line for at, line in enumerate(lines)]
    markers: dict[range, str] = {}
    for search in (_passing_tests, _alike_lines, lambda rest, _: copies(rest)):
        for gap, what in list(search(rest, lines)):
            if sum(len(lines[at]) for at in gap) > len(note := context.omitted(gap, what)):
                markers[gap], rest[gap.start : gap.stop] = note, [""] * len(gap)
    for gap in sorted(markers, key=lambda gap: -gap.start):
        lines[gap.start : gap.stop] = [markers[gap]]
    short = "\n".join(_without_long_lists(line, context) for line in lines)
    pays = len(short) < (1 - _LEAST_GAIN) * len(text)
    return Purified(short, "log", lossy=True) if pays else None


def _passing_tests(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    marks, beside = passes(rest)
    examples = {mark: at for at, mark in reversed(marks.items())}.values()
    last = max(marks, default=0)  # which may be a total
    for gap in _runs({*marks, *beside} - {*examples, last}, lines):
        counts = Counter(marks[at] for at in gap if at in marks)
        what = " and ".join(f'{count} marked "{mark}"' for mark, count in counts.items())
        if others := len(beside.intersection(gap)):
            what += f"{what and ', and '}{others} that only start or time a passing test"
        yield gap, what


def _alike_lines(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    families = list(common_shapes(rest))
    sizes = [sum(len(shape.lines) for shape in family) for family in families]
    common = usual(sizes)
    found = chain(*(each for each, size in zip(families, sizes, strict=True) if size in common))
    shapes = [shape for shape in found if narrates(shape, rest[shape.lines[0]][:2000])]
    kinds = {at: n for n, shape in enumerate(shapes) for at in sorted({*shape.lines} - shape.odd)}
    examples = {kind: at for at, kind in reversed(kinds.items())}.values()
    # A run keeps its ends, so that the marker can point at a line and news has its neighbours.
    ends = {at for run in _runs({*kinds}, lines) for at in (run[0], run[-1])}
    for gap in _runs(kinds.keys() - ends - {*examples}, lines):
        counts = Counter(kinds[at] for at in gap if at in kinds)
        others = (
            "names and numbers" if any(shapes[kind].names for kind in counts) else "ids and numbers"
        )
        if [*counts] == [kinds.get(gap.start - 1)]:
            yield gap, f"{counts.total()} more like the line above, apart from {others}"
        else:
            tally = _tally(shapes, counts)
            yield gap, f"{counts.total()} like lines shown above, apart from {others}{tally}"


def _runs(chosen: set[int], lines: list[str]) -> list[range]:
    """Stretches of chosen lines, which may have empty lines between them."""
    groups = groupby((at for at, line in enumerate(lines) if line.strip()), chosen.__contains__)
    runs = (list(group) for is_chosen, group in groups if is_chosen)
    return [range(run[0], run[-1] + 1) for run in runs]


def _tally(shapes: list[Shape], counts: Counter[int]) -> str:
    """How many lines had each shape, by the words that tell it from the other shapes."""
    shared = set(shapes[0].words).intersection(*(shapes[kind].words for kind in (-1, *counts)))
    tally: Counter[str] = Counter()
    for kind, count in counts.items():
        words = [word for word in shapes[kind].words if any(map(str.isalnum, word))]
        tally[clip(" ".join([word for word in words if word not in shared] or words), 60)] += count
    said = ", ".join(f'{count} with "{words}"' for words, count in tally.items())
    return f" ({said})" if len(tally) <= _MOST_TALLIED else ""


def _without_long_lists(line: str, context: Context) -> str:
    """Only in a timed line, and only names: one word each, and no two alike."""

    def counted(items: re.Match[str]) -> str:
        names = items[0].split(", ")[1:]
        is_long = len(set(names)) == len(names) > _MOST_ITEMS
        return (
            f", {context.cut(f'{len(names)} items of this list omitted')}" if is_long else items[0]
        )

    is_list = line.count(", ") > _MOST_ITEMS and line.lstrip()[0] not in '{["'  # and no JSON
    return _ITEMS.sub(counted, line) if is_list and CLOCK.search(line, 0, 150) else line
