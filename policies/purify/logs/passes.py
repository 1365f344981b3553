"""Find passing tests, and build steps with nothing to do. Only their mark is always alike.

The marks are a list of what is safe to count. A runner that has none of them only saves less.
"""

import re
from collections import Counter
from collections.abc import Container, Iterator

from .shapes import COMMON

# What CI systems, containers and parallel runners put before a line.
_PREFIX = (
    r"(?:(?:[^:]{0,122}+:){1,6}?(?<=\d\d:)\d\d:\d\d\S{0,20}+ "
    r"|\S{1,61}+(?: ++\| |(?<=\S:) )|#\d++ [\d.]++ )"
)
_BRACKETS = r"(?:\[[\w %/]{1,20}+\] ++){0,3}?"
_TIME = r"[(\[]?[ <]{0,9}+\d[\d.]*+ ?(?:[mµn]?s|sec|seconds|%)[)\]]?\.?"
_MARK_FIRST = re.compile(
    rf"{_PREFIX}??\s*+{_BRACKETS}(?P<mark>[✓✔√]\ufe0f?|--- PASS|PASS(?:ED)?|Passed|\(pass\)"
    r"|\[ ++OK \]|\[PASS(?:ED)?\]|ok(?= \d| ++\t)):? \s*+(?:\d++ (?:- )?)?(?P<name>\S.*)"
)
_MARK_LAST = re.compile(
    r"(?P<name>\S.*)(?:\s|\.\.)(?P<mark>PASS(?:ED)?|[✓✔]|passed(?= \()|(?<=s = )\."
    r"|UP-TO-DATE|FROM-CACHE|NO-SOURCE"
    rf"|(?:(?<=\.\.)|(?<=\.\. )|(?<=   ))(?:ok|OK|[Pp]assed))(?:\s{{1,200}}+{_TIME})?\s*+"
)
_ANY_MARK = (*"✓✔√", "PASS", "Pass", "pass", "ok", "OK", "s = .", "-DATE", "-CACHE", "-SOURCE")
_DURATION = re.compile(rf"\s(?<!\s\s)\s{{0,199}}+{_TIME}\s*+\Z")
# Beside a mark, these say that the line is a total, a quotation, or more than a plain pass.
_BEFORE = re.compile(r"(?:\s(?:[A-Z]{2,}|not|\d+)\s*$|^(?:FAIL|ERROR|E\s|not ok|[-+✗✕✖] ))")
_AFTER = re.compile(
    r"[#(\[](?i:(?<=#) (?:skip|todo)|(?<!#)(?:retry|flaky|skip))|[✗✘✕✖❌]|coverage:"
)
_TOTAL = re.compile(r"\d(?<!\w\d)\d*+ (?:passed|skipped|failed|failures|errors|warnings)")
_SLOW = re.compile(r"[(\[ ](?:\d{4,}+(?:\.\d++)? ?ms|[1-9]\d*+(?:\.\d++)? ?s\w*+)[)\]]?\s*+$")
_START = re.compile(
    rf"{_PREFIX}?(?P<indent>\s*+)(?P<verb>=== [A-Z]++|\[ RUN ++\]|# Subtest:|Start ++\d++:|)"
    r"\s*+(?P<name>.*)"
)
_TAP_DETAIL = re.compile(rf"{_PREFIX}??\s++(?:---|\.\.\.|duration_ms: [\d.]++|type: '\w++')\s*+")
_TAIL = 30  # characters at the end of a line that may hold its duration
_LONGEST = 600  # characters in a line
_STARTS, _TIMINGS = "start lines of passed tests", "timing lines of passed tests"


def passes(lines: list[str]) -> dict[int, str]:
    """What each line that may be counted is, in a marker's words."""
    text = "\n".join(lines)
    # Plain searches are far faster than a pattern, and one for a single character faster still.
    marks = [mark for mark in _ANY_MARK if mark[-1] in text and text.count(mark) >= COMMON]
    marked = sorted({at for mark in marks for at, line in enumerate(lines) if mark in line})
    found = {at: match for at in marked if (match := _as_pass(lines[at]))}
    counts = Counter(match["mark"] for match in found.values())
    # A much rarer mark is that of a whole file or package, as Go's `ok` is.
    fewest = max(COMMON, max(counts.values(), default=0) / 10)
    found = {at: match for at, match in found.items() if counts[match["mark"]] >= fewest}
    slow = {at for at in found if _SLOW.search(lines[at].rstrip()[-_TAIL:])}
    if 10 * len(slow) < len(found):
        found = {at: match for at, match in found.items() if at not in slow}  # they stand out
    kinds: dict[int, str] = {}
    # Names recur in other suites, so a pass claims only the latest start of its name.
    started: dict[str, dict[str, int]] = {}
    for at, line in enumerate(lines if found else ()):
        if match := found.get(at):
            kinds[at] = f'marked "{match["mark"]}"'
            if starts := started.pop(_DURATION.sub("", match["name"]).rstrip(), None):
                kinds |= dict.fromkeys(starts.values(), _STARTS)
        elif at - 1 in kinds and _TAP_DETAIL.fullmatch(line):
            kinds[at] = _TIMINGS
        elif start := _START.match(line):
            earlier = started.get(name := start["name"].rstrip(), {})
            started[name] = ({} if start["verb"] in earlier else earlier) | {start["verb"]: at}
    # The first of each mark is an example, and the last of all may be a total.
    examples = {match["mark"]: at for at, match in reversed(found.items())}.values()
    return {at: kinds[at] for at in kinds.keys() - {*examples, max(found, default=0)}}


def with_headings(lines: list[str], going: Container[int]) -> Iterator[int]:
    """The lines that stay, with each heading that one of them is indented under."""
    below = 0
    for at in reversed(range(len(lines))):
        start = _START.match(lines[at]) if below or at not in going else None
        if start and start["name"] and (at not in going or len(start["indent"]) < below):
            below = len(start["indent"])
            yield at


def _as_pass(line: str) -> re.Match[str] | None:
    if len(line) > _LONGEST or _AFTER.search(line) or _TOTAL.search(line):
        return None
    if first := _MARK_FIRST.fullmatch(line):
        return first
    last = _MARK_LAST.fullmatch(line.lstrip())
    return last if last and not _BEFORE.search(last["name"]) else None
