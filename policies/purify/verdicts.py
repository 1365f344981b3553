"""The lines of a program's output that say how it went."""

from __future__ import annotations

import re

_FAILURE = re.compile(
    r"\b(?:(?i:errors?|err|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|critical|exception|traceback"
    r"|denied|refused|killed|abort(?:ed)?|timed out|segmentation fault|not ok|cannot|unable))\b"
    r"|[a-z](?:Error|Exception)\b|^E {2}|[✗✘✕❌]"
)
_TOTAL = re.compile(
    r"\b(?:\d{1,9} (?:passed|passing|skipped|tests?|warnings?)\b"
    r"|[Ee]xit(?:ed with)? (?:code|status)|returncode|[Tt]otal\b)|^(?:OK|PASS)\s{0,9}$"
)


def tells_of_failure(line: str) -> bool:
    return bool(_FAILURE.search(line))


def is_verdict(line: str) -> bool:
    """A failure, a total or an exit code."""
    return bool(_FAILURE.search(line) or _TOTAL.search(line))
