"""Fold the lines of a log or a test run into shown lines of the same shape."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby
from os.path import commonprefix

from ...history.calls import does_work, is_search
from ...history.lines import MOST_LINES
from ...history.messages import clip
from ..base import Context, Purified, marker
from ..verdicts import PLACE, is_verdict
from . import stamps
from .narration import QUOTED, Spare, is_data, spare, with_level_gauge
from .shapes import Shape, common_shapes

_SMALLEST = 3000  # characters
_SMALLEST_RECALLABLE = 500  # without recall a rerun comes whole, which costs more than this saves
_LEAST_GAIN = 0.05
_WORD_END = re.compile(r"(?<![\w./@+-])[\w./@+-]*+\Z")


def purify(text: str, context: Context) -> Purified | None:
    smallest = _SMALLEST_RECALLABLE if context.recallable else _SMALLEST
    if len(text) < smallest or context.report or is_data(text) or is_search(context.call):
        return None
    if len(lines := text.split("\n")) > MOST_LINES:
        return None
    fold = _Fold(lines, list(common_shapes(with_level_gauge(text))), context)
    short = stamps.thinned(list(fold.shown()), context)
    if context.way_back not in short:  # it is given once, at the first cut
        short = short.replace(f"ref={context.ref}]", f"{context.way_back}]", 1)
    if len(short) > (1 - _LEAST_GAIN) * len(text):
        return None
    return Purified(short, "log", lossy=context.way_back in short)


class _Fold:
    def __init__(self, lines: list[str], shapes: list[Shape], context: Context) -> None:
        self._lines, self._shapes, self._context = lines, shapes, context
        self._works = does_work(context.call)
        largest = max((len(shape.lines) for shape in shapes), default=0)
        self._kinds = [0] * len(lines)  # the number of each line's shape; 0 for a rare one
        self._counts = [not line for line in lines]  # whether a line may be counted, not shown
        self._firsts: set[int] = set()
        self._names: dict[int, tuple[bytes, ...]] = {}  # that a marker must still give, by line
        for kind, shape in enumerate(shapes, 1):
            spared = spare(shape, lines[shape.lines[0]][:2000], largest, self._works)
            usual, counts = sorted({*shape.lines} - shape.odd), spared is not Spare.NOTHING
            self._firsts.update(usual[:1])
            for at in usual:
                self._kinds[at], self._counts[at] = kind, counts
            if spared is Spare.NUMBERS:
                self._names.update(zip(shape.lines, zip(*shape.names, strict=True), strict=False))

    def shown(self) -> Iterator[str]:
        """A run of lines keeps its ends, and the first line of each shape."""
        lines, keys = self._lines, zip(self._counts, self._kinds, strict=True)
        runs = [counts or (kind,) for counts, kind in keys]
        for key, group in groupby(range(len(lines)), runs.__getitem__):
            run = list(group)
            block = lines[run[0] : run[-1] + 1]
            if len({*block}) == 1:  # equal lines are counted later, with nothing lost
                yield from block
                continue
            if key is not True:
                asked = key != (0,) and (self._works or PLACE.search(block[0]))
                yield from _listed(block) if asked else block
                continue
            filled = list(filter(lines.__getitem__, run))
            kept = {*filled[:1], *filled[-1:], *self._firsts.intersection(run)}
            for stays, part in groupby(run, kept.__contains__):
                gap = list(part)
                yield from map(lines.__getitem__, gap) if stays else self._counted(gap)

    def _counted(self, gap: list[int]) -> list[str]:
        block, context = self._lines[gap[0] : gap[-1] + 1], self._context
        kinds = Counter(filter(None, self._kinds[gap[0] : gap[-1] + 1]))
        shapes = [self._shapes[kind - 1] for kind in kinds]
        if not kinds or kinds.total() < 2 * len(kinds):
            return block
        if [*kinds] == [self._kinds[gap[0] - 1]]:
            what = f"{kinds.total()} more like the last"
        else:
            what = f"{kinds.total()} like those above{_tally(shapes, [*kinds.values()])}"
        others = "names" if any(shape.names for shape in shapes) else "numbers"
        names = dict.fromkeys(chain.from_iterable(filter(None, map(self._names.get, gap))))
        if names:
            others = f"numbers, and the names {b' '.join(names).decode()}"
        if any(shape.names or shape.numbers for shape in shapes):
            what += f", with other {others}"
        if context.first_line is not None:
            first = context.first_line + gap[0]
            what = f"lines {first}-{first + len(gap) - 1} omitted: {what}"
        note = marker(f"{what}; ref={context.ref}")
        return [note] if 2 * len(note) < sum(map(len, block)) else block


def _listed(block: list[str]) -> list[str]:
    """Neighbours that may each be an answer lose only what they all share."""
    start = len(_WORD_END.sub("", commonprefix(block)))  # noqa: RUF071
    backwards = [line[start:][::-1] for line in block]
    end = len(_WORD_END.sub("", commonprefix(backwards)))  # noqa: RUF071
    first, *others = (line[start : len(line) - end] for line in block)
    between = "; ".join(others)
    note = marker(f'{len(others)} more like the last, with these for "{first}": {between}')
    plain = first and all(others) and between.count(";") == len(others) - 1
    pays = sum(map(len, block)) > 3 * len(note)
    stays = is_verdict(block[0]) or QUOTED.match(block[0])
    return [block[0], note] if plain and pays and not stays else block


def _tally(shapes: list[Shape], counts: list[int]) -> str:
    """How many lines had each shape, by the words that tell it from the others."""
    shared = set(shapes[0].words).intersection(*(shape.words for shape in shapes[1:]))
    tally: Counter[str] = Counter()
    for shape, count in zip(shapes, counts, strict=True):
        own = [word for word in shape.words if word not in shared] or shape.words
        tally[clip(" ".join(own), 40)] += count
    return " (" + ", ".join(f'{count} with "{words}"' for words, count in tally.items()) + ")"
