"""Tell the routine lines of a log from the rest.

Everything here sees lines without their digits. Most lines of a log are then equal, and need to be
judged only once.
"""

from __future__ import annotations

import re
from collections import Counter

from ..verdicts import is_verdict, tells_of_failure

LONGEST = 2000  # characters of a line that anyone would read
PASSED = "passed"  # the shape of every test that did
_STAMP = re.compile(r"\[?--[T ]::[.,]?Z?\]? ")
_PASSED = re.compile(
    r"^\s{0,12}+(?:(?:--- )?PASS(?:ED)?[ :]|\[PASS\]|ok (?!=)|(?<=\s)[✓✔√]|=== (?:RUN|PAUSE|CONT) )"
    r"| PASSED(?: {1,200}+\[[ %/]{1,6}\])?\s{0,4}$|\.\.\. (?:ok|PASS)\s{0,4}$|\t\[no test files\]$"
)
_CHATTER = re.compile(
    r"[^,|\t]{0,80}?(?<![^\s\[(:])(?:(?:INFO|DEBUG|TRACE|WARN(?:ING)?)[ \]:]|level=(?:info|debug)"
    r"|\"(?:GET|POST|PUT|HEAD) \S{1,300}+ HTTP/)"
    r"|\s{0,8}+(?:\[ {0,4}[/%]\] |remote: |Requirement already|Get: |Setting up |(?:Download|Compil"
    r"|Collect|Install|Unpack|Extract|Build|Fetch|Resolv|Receiv|Copy|copy|inflat|creat)ing\b)"
)
_WORD = re.compile(r"[\[(]?(?:[A-Z]?[a-z]{1,20}|[A-Z]{1,20})[\]):,.]{0,3}|\w{1,30}=[A-Za-z]{1,20}")
_VARIED = 5  # different numbers of words; the rows of a report all have about the same


def without_digits(text: str) -> list[str]:
    return text.encode(errors="replace").translate(None, b"0123456789").decode().split("\n")


def is_stamped_log(counts: Counter[str]) -> bool:
    """Whether most lines are a time and a message, as opposed to a time and some values."""
    stamped = [line for line in counts if _STAMP.match(line)]
    if 2 * sum(counts[line] for line in stamped) <= counts.total():
        return False
    messages = [_message(line) for line in stamped]
    if any(_CHATTER.match(message) or _passed(message) for message in messages):
        return True
    sentences = [message for message in messages if not _has_columns(message)]
    return len({len(sentence.split()) for sentence in sentences}) >= _VARIED


def shape(line: str, *, stamped: bool) -> str:
    """What a line shares with others of its sort; empty for one that is never routine."""
    message = _message(line)
    if _passed(message):
        return PASSED
    logged = _CHATTER.match(message) or (stamped and not _has_columns(message))
    if not logged or is_verdict(line):
        return ""
    if "warn" in message.lower():
        return message  # warnings about different things are different warnings
    words = [word if _WORD.fullmatch(word) else "*" for word in message.split()]
    if set(words) <= {"*"}:  # no words: a request in an access log, or else bare values
        return message if _CHATTER.match(message) else ""
    return " ".join(words)


def is_pass(line: str) -> bool:
    return _passed(line[:LONGEST])


def is_failure(line: str) -> bool:
    return tells_of_failure(line) and not _passed(_message(line))


def continues_failure(line: str) -> bool:
    """Whether a line can be part of a trace or an assertion's diff."""
    message = _message(line)
    return message[:1] in " \t\r+->?E" and not _passed(message)


def _message(line: str) -> str:
    stamp = _STAMP.match(line)
    return line[stamp.end() if stamp else 0 :][:LONGEST]


def _passed(message: str) -> bool:
    return bool(_PASSED.search(message)) and "FAIL" not in message and " | " not in message


def _has_columns(message: str) -> bool:
    return "\t" in message or "|" in message or message.count(",") > message.count(", ")
