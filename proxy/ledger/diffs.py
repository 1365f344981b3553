"""What is kept of a result before and after a change, for a person to compare."""

from collections.abc import Callable

from ..store.records import Diff

_LONGEST = 200_000  # characters a side
_ENDS = 15_000  # of each end, where a side is longer


def kept(before: str, after: str, masked: Callable[[str], str]) -> Diff:
    lines, is_abridged = (_lines(before), _lines(after)), max(len(before), len(after)) > _LONGEST
    if is_abridged:
        before, after = ends(before, _ENDS), ends(after, _ENDS)
    return Diff(masked(before), masked(after), lines, is_abridged)


def ends(text: str, each: int) -> str:
    """So many characters from each end."""
    if len(text) <= 2 * each:
        return text
    gap = f"… {len(text) - 2 * each:,} characters not kept for this view …"
    return f"{text[:each]}\n{gap}\n{text[-each:]}"


def _lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))
