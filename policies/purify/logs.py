"""Fold the routine lines of a log or a test run, and keep everything else."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from ..messages import clip
from . import terminal
from .base import Context, Purified, marker, way_back
from .files import command_of
from .verdicts import is_verdict, tells_of_failure

_SMALLEST = 3000  # characters
_COMMON = 8  # lines of one shape that make it routine
_SMALLEST_GAP = 240  # characters; a marker must pay for itself
_LONGEST_LINE = 2000
_AROUND_FAILURE = 2  # routine lines kept on each side

_STAMP = re.compile(r"\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?P<rest>(?:[.,]\d{1,9})?Z?\]? )")
# The patterns below see lines whose digits have been removed.
_BARE_STAMP = re.compile(r"\[?--[T ]::[.,]?Z?\]? ")
_PASSED = re.compile(
    r"^\s{0,12}(?:(?:--- )?PASS(?:ED)?\b|ok\s|[✓✔√]|=== (?:RUN|PAUSE|CONT)\b)"
    r"|\sPASSED(?:\s{1,200}\[[ %.s]{1,6}\]){0,2}\s{0,4}$|\.\.\. ok\s{0,4}$"
)
_CHATTER = re.compile(
    r"^[^,|\t]{0,80}?(?<![^\s\[(:])(?:INFO|DEBUG|TRACE|WARN(?:ING)?)[\s\]:]|level=(?:info|debug)"
    r"|^[-/ :.,]{4,12}[|-] (?:\S{1,60} - )?(?:INFO|DEBUG)\b|\"(?:GET|POST|PUT|HEAD) \S{1,300} HTTP/"
    r"|^\s{0,8}(?:\[ {0,4}[/%]\] |remote: |Requirement already|Get: |(?:Download|Compil|Collect"
    r"|Install|Unpack|Extract|Build|Fetch|Resolv|Receiv|Copy|copy|inflat|creat)ing\b|Setting up )"
)
_STATUS = re.compile(r"HTTP|GET|POST|status|code")
_BAD_STATUS = re.compile(r"[ =:][45]\d\d(?![\d.]| ?ms)")
_WORD = re.compile(r"[\[(]?(?:[A-Z]?[a-z]{1,20}|[A-Z]{1,20})[\]):,.]{0,3}|\w{1,30}=[A-Za-z]{1,20}")
_COLUMNS = re.compile(r"\t|\||\S {2,9}\S.{0,80}?\S {2}|,\S{0,80},")
_SEARCH = re.compile(r"\b(?:e?grep|rg|Grep)\b")
_TEST_RUN = re.compile(r"={12} (?:test session starts|FAILURES|ERRORS|short test summary info) =")


def purify(text: str, context: Context) -> Purified | None:
    if len(text) >= _SMALLEST and not _is_selection(context) and (folded := _fold(text, context)):
        return Purified(terminal.shorten_rules(folded), "log", lossy=True)
    return Purified(terminal.shorten_rules(text), "log") if _TEST_RUN.search(text) else None


def _is_selection(context: Context) -> bool:
    """Lines that someone has already picked out are all wanted."""
    call = context.call
    return context.report or bool(call and _SEARCH.search(f"{call.name} {command_of(call)}"))


def _fold(text: str, context: Context) -> str | None:
    lines = text.split("\n")
    # Without their digits, most lines of a log are equal, and need to be judged only once.
    bare = text.encode(errors="replace").translate(None, b"0123456789").decode().split("\n")
    counts = Counter(bare)
    stamped = 2 * sum(n for line, n in counts.items() if _is_stamped_message(line)) > len(lines)
    shapes = {line: _shape(line, stamped) for line in counts}
    sizes: Counter[str] = Counter()
    for line, count in counts.items():
        sizes[shapes[line]] += count
    if not stamped and len(lines) - sizes[""] < 2 * _COMMON:
        return None
    routine = {line for line, shape in shapes.items() if shape and sizes[shape] >= _COMMON}
    keep = [line not in routine for line in bare]
    for index in _examples([shapes[line] for line in bare]):
        keep[index] = True
    failures = _failures(lines, bare)
    _keep_failure_blocks(keep, failures, bare)
    if stamped:
        for index, line in enumerate(lines):
            keep[index] &= len(line) <= _LONGEST_LINE or is_verdict(line)
    shown = list(_with_gaps(lines, keep, context))
    if stamped:
        shown = _thin_stamps(shown)
    if shown == lines:
        return None
    what = "routine log lines are omitted where marked"
    if stamped:
        what += "; a line without a timestamp has the same second as the one before"
    return "\n".join([marker(f"{what}; {way_back(context.ref, context.recallable)}"), *shown])


def _is_stamped_message(line: str) -> bool:
    """A time followed by words. Followed by values or columns, it is a row of data."""
    stamp = _BARE_STAMP.match(line)
    message = line[stamp.end() : 200] if stamp else ""
    return len(message.strip(" .,-")) > 8 and not _COLUMNS.search(message)


def _shape(line: str, stamped: bool) -> str:
    """What a line shares with others of its sort; empty for one that is never routine."""
    stamp = _BARE_STAMP.match(line)
    message = line[stamp.end() if stamp else 0 :][:_LONGEST_LINE]
    if _PASSED.search(message):
        return "" if "FAIL" in message else "passed"
    if not (_CHATTER.search(message) or (stamped and _is_stamped_message(line))):
        return ""
    words = [word if _WORD.fullmatch(word) else "*" for word in message.split()]
    return "" if is_verdict(message) or set(words) <= {"*"} else " ".join(words)


def _examples(shapes: list[str]) -> set[int]:
    """The first and the last line of each shape."""
    last = dict(zip(shapes, range(len(shapes)), strict=True))
    first = dict(zip(reversed(shapes), reversed(range(len(shapes))), strict=True))
    return {*first.values(), *last.values()}


def _failures(lines: list[str], bare: list[str]) -> list[int]:
    distinct = set(bare)
    failing = {line for line in distinct if tells_of_failure(line) and not _PASSED.search(line)}
    coded = {line for line in distinct if _STATUS.search(line)}
    return [
        index
        for index, line in enumerate(bare)
        if line in failing or (line in coded and _BAD_STATUS.search(lines[index]))
    ]


def _keep_failure_blocks(keep: list[bool], failures: list[int], bare: list[str]) -> None:
    """A failure's block runs on until the log's own chatter resumes."""
    end = 0
    for index in failures:
        end = max(end, index + 1)
        while end < len(bare) and _continues(bare[end]):
            keep[end] = True
            end += 1
        for near in range(max(0, index - _AROUND_FAILURE), index + _AROUND_FAILURE + 1):
            keep[min(near, len(keep) - 1)] = True


def _continues(line: str) -> bool:
    stamp = _BARE_STAMP.match(line)
    message = line[stamp.end() if stamp else 0 :][:_LONGEST_LINE]
    return message[:1] in " \t+->?" and not _PASSED.search(message)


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
        which = f"{len(block)} lines" if len(block) > 1 else "1 line"
    else:
        first = context.first_line + start
        which = f"lines {first}-{first + len(block) - 1}" if len(block) > 1 else f"line {first}"
    longest = max(block, key=len)
    if len(longest) > _LONGEST_LINE:
        which += f' ({len(longest)} characters starting "{clip(longest, 160)}")'
    return marker(f"{which} omitted, ref={context.ref}")


def _thin_stamps(lines: list[str]) -> list[str]:
    """Show the time where its second changes, and on every failure."""
    shown, second = [], ""
    for line in lines:
        stamp = _STAMP.match(line)
        previous, second = second, line[: stamp.start("rest")] if stamp else ""
        redundant = stamp and second == previous and not tells_of_failure(line)
        shown.append(line[stamp.end() :] if stamp and redundant else line)
    return shown
