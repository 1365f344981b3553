"""What a purifier is given, and what it returns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..history.messages import Call

SIGNATURE = "[leadrope"  # opens every marker, so that one which an agent copies can be found
SMALLEST = 500  # characters; on less, the gain is never worth the model's surprise
MOST_LINES = 50_000  # a longer text is not worked on line by line
# The terminal's codes for colours, erasing and modes. A cursor move may be all that parts two
# words, and a hyperlink holds an address, so those are not among them.
CODE = r"(?:\[[0-?]{0,40}[mKJhl]|\(B)"
ESCAPE = re.compile(rf"\x1b{CODE}")


@dataclass(frozen=True)
class Context:
    call: Call | None = None
    failed: bool = False
    report: bool = False  # whether a sub-agent wrote the text
    ref: str = ""
    recallable: bool = False
    oversized: bool = True  # only then may a built-in purifier leave anything out
    off: Sequence[str] = ()  # the names of the behaviours that are switched off
    latest_rewrites: Sequence[str] = ()  # of the results just before, as the model sees them
    # The original's number for the text's first line; None once decoding has moved the lines.
    first_line: int | None = 1

    @property
    def way_back(self) -> str:
        """How the model gets the original of something that was cut."""
        if self.recallable:
            return f"leadrope_recall has the original, ref={self.ref}"
        return f"repeating the call shows everything, ref={self.ref}"

    def cut(self, statement: str) -> str:
        """A marker that says what is missing, and how to get it."""
        return marker(f"{statement}; {self.way_back}")

    def omitted(self, lines: range, what: str = "") -> str:
        """The marker for some lines of the text, given by their indexes, and what they were."""
        first = self.first_line
        place = f"lines {first + lines[0]}-{first + lines[-1]}" if first else f"{len(lines)} lines"
        return self.cut(f"{place} omitted: {what}" if what else f"{place} omitted")


@dataclass(frozen=True)
class Purified:
    text: str
    kind: str
    lossy: bool = False
    needs: tuple[str, ...] = ()  # keys of the earlier results that `text` refers to


Purifier = Callable[[str, Context], Purified | None]


def marker(statement: str) -> str:
    return f"{SIGNATURE}: {statement}]"


def sendable(text: str) -> str:
    """Surrogate pairs become the characters that they spell, and half a pair a replacement sign."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
