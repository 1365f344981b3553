"""Fold the routine lines of a log or a test run, and keep everything else."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from ...history.messages import clip
from .. import terminal
from ..base import Context, Purified, marker
from ..files import is_search
from ..verdicts import is_verdict, tells_of_failure
from . import lines as log_lines
from .lines import LONGEST

_SMALLEST = 3000  # characters
_SMALLEST_TEST_RUN = 800
_MOST_DISTINCT = 20_000  # lines, digits aside; bounds the work
_COMMON = 8  # lines of one shape that make it routine
_SMALLEST_GAP = 240  # characters; a marker must pay for itself
_LEAST_GAIN = 0.15  # a smaller saving is not worth a cut
_AROUND_FAILURE = 2  # lines kept on each side

_JSON = re.compile(r'\s{0,20}+(?:\[\s{0,20}+)?[{"]')
_STAMP = re.compile(r"(\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:[.,]\d{1,9})?Z?\]? ")
_STATUS = re.compile(r"HTTP|GET|POST|status|code")
_BAD_STATUS = re.compile(r"[ =:][45]\d\d(?![\d.]| ?ms)")
_PASSES = re.compile(r"\nok |PASS|\.\.\. ok\n")
_TEST_RUN = re.compile(r"==== (?:test session starts|FAILURES|ERRORS|short test summary info) =")


def purify(text: str, context: Context) -> Purified | None:
    if context.report or _JSON.match(text):
        return None
    is_test_run = bool(_TEST_RUN.search(text))
    has_tests = is_test_run or _PASSES.search(text, 0, _SMALLEST)
    # Without recall, a rerun after a cut comes whole, which costs more than a small cut saves.
    smallest = _SMALLEST_TEST_RUN if has_tests and context.recallable else _SMALLEST
    wanted = len(text) < smallest or is_search(context.call)
    if not wanted and (folded := _fold(text, context, is_test_run)):
        return Purified(terminal.shorten_rules(folded), "log", lossy=True)
    return Purified(terminal.shorten_rules(text), "log") if is_test_run else None


def _fold(text: str, context: Context, is_test_run: bool) -> str | None:
    bare = log_lines.without_digits(text)
    if len(counts := Counter(bare)) > _MOST_DISTINCT:
        return None
    stamped = log_lines.is_stamped_log(counts)
    shapes = {line: log_lines.shape(line, stamped=stamped) for line in counts}
    logged = sum(count for line, count in counts.items() if shapes[line])
    if not (stamped or is_test_run or 4 * logged > len(bare)):
        return None
    lines = text.split("\n")
    keep = _unusual(lines, [shapes[line] for line in bare])
    for index in _failure_blocks(lines, bare):
        keep[index] = True
    if stamped:
        for index, line in enumerate(lines):
            keep[index] &= len(line) <= LONGEST or is_verdict(line)
    return _explained(lines, list(_with_gaps(lines, keep, context)), stamped, context)


def _explained(lines: list[str], folded: list[str], stamped: bool, context: Context) -> str | None:
    """Thin the timestamps, and give the way back once, at the first change."""
    shown = _thin_stamps(folded) if stamped else folded
    if sum(map(len, shown)) > (1 - _LEAST_GAIN) * sum(map(len, lines)):
        return None
    first = next(index for index, line in enumerate(shown) if line != lines[index])
    if shown != folded:
        shown.insert(first, context.cut("a timestamp is dropped if its second is unchanged"))
    else:
        shown[first] = shown[first].replace(f", ref={context.ref}]", f"; {context.way_back}]")
    return "\n".join(shown)


def _unusual(lines: list[str], shapes: list[str]) -> list[bool]:
    """Lines of a rare shape; of a common one, the first, the last, and an outsize one."""
    members: defaultdict[str, list[int]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        members[shape].append(index)
    keep = [False] * len(lines)
    for shape, indices in members.items():
        if shape and len(indices) >= _COMMON:
            outsize = [] if shape == log_lines.PASSED else _outsize(lines, indices)
            indices = [indices[0], indices[-1], *outsize]
        for index in indices:
            keep[index] = True
    return keep


def _outsize(lines: list[str], indices: list[int]) -> list[int]:
    """The line that is longer than all its kind, as one with a far greater number would be."""
    lengths = [len(lines[index]) for index in indices]
    longest = max(lengths)
    return [indices[lengths.index(longest)]] if lengths.count(longest) == 1 else []


def _failure_blocks(lines: list[str], bare: list[str]) -> Iterator[int]:
    """Each failure with its neighbours, and on until the log's own chatter resumes."""
    distinct = set(bare)
    failing = set(filter(log_lines.is_failure, distinct))
    coded = set(filter(_STATUS.search, distinct))
    end = 0
    for index, line in enumerate(bare if failing or coded else ()):
        if line in failing or (line in coded and _BAD_STATUS.search(lines[index])):
            start = max(end, index - _AROUND_FAILURE)
            end = max(end, min(len(bare), index + 1 + _AROUND_FAILURE))
            while end < len(bare) and log_lines.continues_failure(bare[end]):
                end += 1
            yield from range(start, end)


def _with_gaps(lines: list[str], keep: list[bool], context: Context) -> Iterator[str]:
    start = 0
    for kept, group in groupby(keep):
        block = lines[start : start + len(list(group))]
        if kept or sum(map(len, block)) < _SMALLEST_GAP:
            yield from block
        else:
            yield _gap(block, start, context)
        start += len(block)


def _gap(block: list[str], start: int, context: Context) -> str:
    if context.first_line is None:
        which = f"{len(block)} lines" if block[1:] else "1 line"
    else:
        first = context.first_line + start
        which = f"lines {first}-{first + len(block) - 1}" if block[1:] else f"line {first}"
    note = " (no failures)" if all(map(log_lines.is_pass, block)) else " (routine)"
    if len(longest := max(block, key=len)) > LONGEST:
        note = f' ({len(longest)} characters start "{clip(longest, 160)}")'
    return marker(f"{which} omitted{note}, ref={context.ref}")


def _thin_stamps(lines: list[str]) -> list[str]:
    """Show the time where its second changes, and on every failure."""
    shown, second = [], ""
    for line in lines:
        stamp = _STAMP.match(line)
        redundant = stamp and stamp[1] == second and not tells_of_failure(line)
        shown.append(line[stamp.end() :] if stamp and redundant else line)
        second = stamp[1] if stamp else ""
    return shown
