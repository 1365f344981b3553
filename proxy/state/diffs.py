"""What is kept of a result before and after a change, for a person to compare."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ..store.records import Diff

_LONGEST = 200_000  # characters a side
_ENDS = 15_000  # of each end, where a side is longer
_GAP = re.compile(r"^… [\d,]+ characters not kept for this view …$", re.M)


def kept(before: str, after: str) -> Diff:
    lines = _lines(before), _lines(after)
    if max(len(before), len(after)) <= _LONGEST:
        return Diff(before, after, lines)
    return Diff(_abridged(before), _abridged(after), lines, abridged=True)


def completed(diff: Diff) -> Diff:
    """With what the first release did not record, as far as its texts tell."""
    if diff.lines:
        return diff
    if _GAP.search(diff.before) or _GAP.search(diff.after):
        return replace(diff, abridged=True)
    return kept(diff.before, diff.after)


def _lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


def _abridged(text: str) -> str:
    if len(text) <= 2 * _ENDS:
        return text
    gap = f"… {len(text) - 2 * _ENDS:,} characters not kept for this view …"
    return f"{text[:_ENDS]}\n{gap}\n{text[-_ENDS:]}"
