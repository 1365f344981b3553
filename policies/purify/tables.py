"""Take the padding out of tables and banners. Every cell and every row stays."""

import re
from itertools import groupby

from ..history.calls import by_own_code, is_search
from ..history.lines import MOST_LINES
from .base import Context, Purified
from .files import has_gutter

_BAR = re.compile(r"[|│] {1,400}+\w|\w {1,400}+[|│]")
_PADDING = re.compile(r"(?<=[^\s|│]) {2,}+(?=[|│]|\r?$)|(?<=[|│]) {2,}+(?=[|│]|-?\d)")
_GAP = re.compile(r"(?<=\S) {2,}+(?=\S)")
_RULE = re.compile(r"(?<![-=_─━═])([-=_─━═])\1{11,}+(?= |[+|┼┬┴┐┤┘]|$)", re.M)
_FEWEST_ROWS = 5
_LEAST_GAIN = 0.1  # spaces are cheap, and columns are easier to read


def purify(text: str, context: Context) -> Purified | None:
    if "   " not in text or not _FEWEST_ROWS <= text.count("\n") <= MOST_LINES:
        return None
    if context.report or by_own_code(context.call) or is_search(context.call) or has_gutter(text):
        return None
    blocks = (_unpadded(list(rows)) for _, rows in groupby(text.split("\n"), bool))
    short = _RULE.sub(r"\1\1\1", "\n".join(blocks))
    return Purified(short, "table") if len(short) < (1 - _LEAST_GAIN) * len(text) else None


def _unpadded(rows: list[str]) -> str:
    """Without bars, only its padding shows which of a row's cells is empty."""
    bars = [row.count("|") + row.count("│") for row in rows if _BAR.search(row)]
    if len(set(bars)) == 1 and len(bars) >= _FEWEST_ROWS:
        rows = [_PADDING.sub(" ", row).rstrip(" ") for row in rows]
    elif len(rows) >= _FEWEST_ROWS and len({len(_GAP.findall(row)) for row in rows}) == 1:
        rows = [_GAP.sub("  ", row).rstrip(" ") for row in rows]
    return "\n".join(rows)
