"""Remove what a terminal would not have shown, or shows only for looks. Lines keep their places."""

import re
from collections import Counter
from itertools import pairwise

from ..history.calls import is_search
from .base import ESCAPE, Context, Purified
from .logs.narration import VERDICT
from .logs.shapes import COMMON

# Text up to a reset that is inverse, struck, in a signal or custom colour, or on a background.
_MARKED = re.compile(
    r"(\x1b\[(?:\d{1,3};){0,4}0?(?:7|9|[39][123]|38|4[1-8])(?:;\d{1,3}){0,6}m"
    r"(?:[^\x1b]++|\x1b\[(?!0{0,2}m|39)){0,6}+(?:\x1b\[[\d;]{0,12}m)?)"
)
_GREEN = re.compile(r"\x1b\[[39]2m")
_PROGRESS = re.compile(r"(?<![\d/,.])(\d{1,9})(?:\.\d{1,2})?(?:%|/\d++(?!/))|B/s\b|[⠀-⣿█━]")
_WORD = re.compile(r"[^\W\d]{2,}")
_MANY_LINES = 50
_SMALLEST_CUT = 200  # characters


def purify(text: str, context: Context) -> Purified:
    plain = _uncoloured(text, context) if "\x1b" in text else text
    if not (context.oversized and "\r" in plain):
        return Purified(plain, "terminal")
    short = "\n".join(_last_frames(line, context) for line in plain.split("\n"))
    return Purified(short, "terminal", lossy=short != plain)


def _uncoloured(text: str, context: Context) -> str:
    """A colour stays unless the words say as much. In search hits it only marks the pattern."""
    if context.oversized and 2 * len(_GREEN.findall(text)) > text.count("\n") > _MANY_LINES:
        text = _GREEN.sub("", text)  # where green is the rule, the exceptions still stand out
    pieces = [text] if is_search(context.call) else _MARKED.split(text)
    plain = [ESCAPE.sub("", piece) for piece in pieces]
    # Words that come often, and always in one colour, lose nothing without it.
    bare, often = "".join(plain), Counter(pieces[1::2]).most_common(COMMON)
    usual = {each for each, n in often if COMMON <= n == bare.count(ESCAPE.sub("", each))}
    plain[1::2] = (
        words if coloured in usual or VERDICT.search(words) or not words.strip() else coloured
        for words, coloured in zip(plain[1::2], pieces[1::2], strict=True)
    )
    return "".join(plain)


def _last_frames(line: str, context: Context) -> str:
    """Drop each frame of a progress bar that is drawn over with the same words."""
    frames = [frame for frame in line.split("\r") if frame.strip()]
    kept = [
        frame
        for frame, following in pairwise([*frames, ""])
        if not (following and _PROGRESS.search(frame))
        or _WORD.findall(frame) != _WORD.findall(following)
    ]
    done = [int(found[1] or 0) for found in map(_PROGRESS.search, frames) if found]
    is_bar = done == sorted(done)  # rows of data go up and down
    if not is_bar or sum(map(len, frames)) - sum(map(len, kept)) < _SMALLEST_CUT:
        return line
    note = context.cut(f"{len(frames) - len(kept)} earlier states of this line omitted")
    return "\r".join(kept) + f" {note}"
