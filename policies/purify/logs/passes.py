"""Find passing tests, and build steps with nothing to do. Only their mark is always alike.

The marks are a list of what is safe to count. A runner that has none of them only saves less.
"""

import re
from collections import Counter

from .shapes import COMMON

# What CI systems, containers and parallel runners put before a line.
_PREFIX = r"(?:.{0,120}?\d\d:\d\d:\d\d\S{0,20}+ |\S{1,60}+ ++\| |\S{1,60}: |#\d++ [\d.]++ )"
_BRACKETS = r"(?:\[[\w %/]{1,20}+\] ++){0,3}?"
_TOOK = r"(?:\s{1,200}+[(\[]?[ <]{0,9}+\d[\d.]*+ ?(?:[mµn]?s|sec|seconds|%)[)\]]?\.?)?\s*+"
_MARK_FIRST = re.compile(
    rf"{_PREFIX}??\s*+{_BRACKETS}(?P<mark>[✓✔√]\ufe0f?|✅|--- PASS|PASS(?:ED)?|Passed|\(pass\)"
    r"|\[ ++OK \]|\[PASS(?:ED)?\]|ok(?= \d| ++\t)):? \s*+(?:\d++ (?:- )?)?(?P<name>\S.*)"
)
_MARK_LAST = re.compile(
    r"(?P<name>\S.*?)(?:\s|\.\.)(?P<mark>PASS(?:ED)?|[✓✔]|passed(?= \()|(?<=s = )\."
    r"|UP-TO-DATE|FROM-CACHE|NO-SOURCE"
    rf"|(?:(?<=\.\.)|(?<=\.\. )|(?<=   ))(?:ok|OK|[Pp]assed)){_TOOK}"
)
_ANY_MARK = re.compile(r"[✓✔√✅]|PASS|[Pp]ass|ok|OK|s = \.|-(?:DATE|CACHE|SOURCE)")
_DURATION = re.compile(rf"(?<!\s){_TOOK}\Z")
# Beside a mark, these say that the line is a total, a quotation, or more than a plain pass.
_BEFORE = re.compile(r"(?:\s(?:[A-Z]{2,}|not|\d+)\s*$|^(?:FAIL|ERROR|E\s|not ok|[-+✗✕✖] ))")
_AFTER = re.compile(r"(?i:# (?:skip|todo)|[(\[](?:retry|flaky|skip))|\b\d++ (?:pass|skipp|fail)ed")
_SLOW = re.compile(r"[(\[ ](?:\d{4,}+(?:\.\d++)? ?ms|[1-9]\d*+(?:\.\d++)? ?s\w*+)[)\]]?\s*+$")
_START = re.compile(rf"{_PREFIX}?\s*+(?:=== [A-Z]++|\[ RUN ++\]|# Subtest:|Start ++\d++:)?\s*+(.*)")
_TAP_DETAIL = re.compile(rf"{_PREFIX}??\s++(?:---|\.\.\.|duration_ms: [\d.]++|type: '\w++')\s*+")
_LONGEST = 600  # characters in a line


def passes(lines: list[str]) -> tuple[dict[int, str], set[int]]:
    """The mark of each line that reports a pass, and the lines that only start or time one."""
    found = {at: match for at, line in enumerate(lines) if (match := _as_pass(line))}
    counts = Counter(match["mark"] for match in found.values())
    marks = {at: match["mark"] for at, match in found.items() if counts[match["mark"]] >= COMMON}
    if not marks:
        return {}, set()
    if 10 * len(slow := {at for at in marks if _SLOW.search(lines[at])}) < len(marks):
        marks = {at: mark for at, mark in marks.items() if at not in slow}  # they stand out
    names = {_DURATION.sub("", found[at]["name"]) for at in marks}
    beside: set[int] = set()
    for at, line in enumerate(lines):
        follows = (at - 1 in marks or at - 1 in beside) and _TAP_DETAIL.fullmatch(line)
        if follows or ((start := _START.match(line)) and start[1].rstrip() in names):
            beside.add(at)
    return marks, beside - marks.keys()


def _as_pass(line: str) -> re.Match[str] | None:
    if len(line) > _LONGEST or not _ANY_MARK.search(line) or _AFTER.search(line):
        return None
    if first := _MARK_FIRST.fullmatch(line):
        return first
    last = _MARK_LAST.fullmatch(line.lstrip())
    return last if last and not _BEFORE.search(last["name"]) else None
