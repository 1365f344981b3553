"""Remove what a terminal would not have shown, or shows only for looks. Lines keep their places."""

import re
from collections import Counter
from itertools import pairwise

from ..history.calls import is_search
from .base import CODE, ESCAPE, SIGNATURE, Context, Purified
from .logs.narration import VERDICT
from .logs.shapes import COMMON

# Text up to a reset that is inverse, struck, in a signal or custom colour, or on a background.
_MARKED = re.compile(
    r"(\x1b\[(?:\d{1,3};){0,4}0?(?:7|9|[39][123]|38|4[1-8])(?:;\d{1,3}){0,6}m"
    r"(?:[^\x1b]++|\x1b\[(?!0{0,2}m|39)){0,6}+(?:\x1b\[[\d;]{0,12}m)?)"
)
# Two numbers that only colour sets apart.
_FUSED = re.compile(rf"\x1b(?<=\d\x1b){CODE}(?:\x1b{CODE}){{1,3}}\d")
_PROGRESS = re.compile(r"(?<![\d/,.])(\d{1,9})(?:\.\d{1,2})?(?:%|/\d++(?!/))|B/s\b|[⠀-⣿█━]")
_WORD = re.compile(r"[^\W\d]{2,}")
_SMALLEST_CUT = 200  # characters


def purify(text: str, context: Context) -> Purified:
    short = _uncoloured(text, context) if "\x1b" in text else text
    if context.oversized and "\r" in short:
        short = "\n".join(_last_frames(line, context) for line in short.split("\n"))
    lossy = short != text and short.count(SIGNATURE) > text.count(SIGNATURE)
    return Purified(short, "terminal", lossy)


def _uncoloured(text: str, context: Context) -> str:
    """All colours go or none does, since a few left over would seem to mean something."""
    bare = ESCAPE.sub("", text)
    if is_search(context.call) or _words_say_as_much(Counter(_MARKED.findall(text)), bare):
        return bare  # in search hits, colour only marks the pattern
    # A long run that states its outcome in words mostly uses colour to highlight code.
    verdicts = filter(VERDICT.search, reversed(bare.split("\n")))
    if context.oversized and any(verdicts) and not _FUSED.search(text):
        return f"{bare}\n{context.cut('colour codes removed')}\n"
    return text


def _words_say_as_much(coloured: Counter[str], bare: str) -> bool:
    """Whether all that is coloured is a verdict, or comes often and always in one colour."""
    plain = ((ESCAPE.sub("", each).strip(), count) for each, count in coloured.items())
    return all(not w or VERDICT.search(w) or COMMON <= n == bare.count(w) for w, n in plain)


def _last_frames(line: str, context: Context) -> str:
    """Drop each frame of a progress bar that is drawn over with the same words."""
    if len(line) < _SMALLEST_CUT:
        return line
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
