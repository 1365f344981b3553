"""Fold a log or a test run: lines that are like a shown one are counted, and the rest stay."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, pairwise

from ...history.calls import is_search
from ..base import MOST_LINES, Context, Purified
from .copies import Gap, cycles, stack_traces
from .narration import narrates, without_verbatim
from .passes import passes, with_headings
from .shapes import Shape, common_shapes, usual
from .times import CLOCK

_ITEMS = re.compile(r"(?:, [^\s,]{1,400}+(?=,))++")
_QUOTABLE = re.compile(r"[\w./-]{0,20}\w\w[\w./-]{0,20}")
_MOST_ITEMS = 100  # in a list within one line
_MOST_QUOTED = 4  # words in one marker
_FEWEST_LINES = 3  # under one marker
_MOST_LEFT = 0.95  # of the text; otherwise another purifier may have more to gain


def purify(text: str, context: Context) -> Purified | None:
    lines = text.split("\n")
    if context.report or is_search(context.call) or len(lines) > MOST_LINES:
        return None
    markers = dict(_markers(lines, text, context)) if len(lines) > _FEWEST_LINES else {}
    for gap in sorted(markers, key=lambda gap: -gap.start):
        lines[gap.start : gap.stop] = [markers[gap]]
    lines = [_without_lists(each, context) if len(each) > _MOST_ITEMS else each for each in lines]
    short = "\n".join(lines)
    return Purified(short, "log", lossy=True) if len(short) < _MOST_LEFT * len(text) else None


def _markers(lines: list[str], text: str, context: Context) -> Iterator[tuple[range, str]]:
    # Each search sees only the lines that may still go. The others are blank in `rest`.
    rest = without_verbatim(text)
    for search in (stack_traces, _passing_tests, _alike_lines, cycles):
        for gap, what in list(search(rest, lines)):
            note = context.omitted(gap, what)
            if len(gap) >= _FEWEST_LINES and sum(map(len, lines[gap.start : gap.stop])) > len(note):
                rest[gap.start : gap.stop] = [""] * len(gap)
                yield gap, note


def _passing_tests(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    if kinds := passes(rest):
        for run in _runs(kinds.keys() - {*with_headings(lines, kinds)}, lines):
            gap, counts = range(run[0], run[-1] + 1), Counter(map(kinds.__getitem__, run))
            yield gap, ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))


def _alike_lines(rest: list[str], lines: list[str]) -> Iterator[Gap]:
    families = list(common_shapes(rest))
    sizes = [sum(len(shape.lines) for shape in family) for family in families]
    common = usual(sizes)
    found = chain(*(each for each, size in zip(families, sizes, strict=True) if size in common))
    shapes = [shape for shape in found if narrates(shape, rest[shape.lines[0]][:2000])]
    members = [shape.ordinary_lines() for shape in shapes]
    kinds = {at: kind for kind, own in enumerate(members) for at in own}
    examples = {own[0] for own in members if own}
    # A run keeps its ends, so that the marker can point at a line and news has its neighbours.
    inner = chain(*(run[1:-1] for run in _runs(kinds, lines)))
    for run in _runs(filterfalse(examples.__contains__, inner), lines):
        omitted: defaultdict[int, list[str]] = defaultdict(list)
        for at in run:
            omitted[kinds[at]].append(lines[at])
        like = "the line above" if [*omitted] == [kinds.get(run[0] - 1)] else "earlier lines"
        what = _described([shapes[kind] for kind in omitted], [*omitted.values()], like)
        yield range(run[0], run[-1] + 1), what


def _runs(chosen: Iterable[int], lines: list[str]) -> list[list[int]]:
    """The chosen lines, in stretches that only empty lines interrupt."""
    order = sorted(chosen)
    steps = enumerate(pairwise(order), 1)
    breaks = [n for n, (a, b) in steps if b > a + 1 and any(map(str.strip, lines[a + 1 : b]))]
    return [order[start:stop] for start, stop in pairwise([0, *breaks, len(order)]) if order]


def _described(shapes: list[Shape], groups: list[list[str]], like: str) -> str:
    """How many lines there were, what differs among them, and some words that they contain."""
    lines = list(chain(*groups))
    said = [f"{len(lines)} more like {like}"]
    if any(shape.names or shape.numbers for shape in shapes):
        said[0] += f", with other {'names' if any(s.names for s in shapes) else 'ids'} or numbers"
    elif CLOCK.search(lines[0]):
        said[0] += ", with only the time changed"
    shared = [word for word in shapes[0].statuses if all(word in s.words for s in shapes)]
    if words := list(dict.fromkeys(_quotable(shared, lines)))[:_MOST_QUOTED]:
        said.append(f"all contain {' and '.join(words)}")
    if 1 < len(groups) <= _MOST_QUOTED:
        for shape, own in zip(shapes, groups, strict=True):
            others = "\n".join(chain(*(group for group in groups if group is not own)))
            if word := next(_quotable(shape.words, own, others), None):
                said.append(f"{len(own)} contain {word}")
    return "; ".join(said)


def _quotable(words: list[str], lines: list[str], others: str = "") -> Iterator[str]:
    plain = (word for word in words if _QUOTABLE.fullmatch(word) and word not in others)
    return (f'"{word}"' for word in plain if all(word in line for line in lines))


def _without_lists(line: str, context: Context) -> str:
    """Only in a timed line, and only long lists of names: one word each, and no two alike."""

    def counted(items: re.Match[str]) -> str:
        names = items[0].split(", ")[1:]
        is_long = len(set(names)) == len(names) > _MOST_ITEMS
        note = context.cut(f"{len(names)} items of this list omitted")
        return f", {note}" if is_long else items[0]

    is_list = line.lstrip()[:1] not in '{["' and line.count(", ") > _MOST_ITEMS  # and no JSON
    return _ITEMS.sub(counted, line) if is_list and CLOCK.search(line, 0, 150) else line
