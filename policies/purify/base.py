"""What a purifier is given, and what it returns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..history.lines import Source
from ..history.messages import Call

SIGNATURE = "[leadrope"  # opens every marker, so that one which an agent copies can be found
# Colours and cursor moves; then titles, links and other strings addressed to the terminal.
ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]|[\]_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B)"
)


class Earlier(NamedTuple):
    key: str
    source: Source
    call: Call | None
    written: bool = False  # by the model, in the arguments of `call`, rather than returned to it


@dataclass(frozen=True)
class Context:
    call: Call | None = None
    failed: bool = False
    report: bool = False
    ref: str = ""
    recallable: bool = False
    earlier: Sequence[Earlier] = ()  # oldest first
    # The original's number for the text's first line; None once decoding has moved the lines.
    first_line: int | None = 1
    upstream_clears: bool = False  # so that the model may no longer see what is in `earlier`

    @property
    def way_back(self) -> str:
        """How the model gets the original of something that was cut."""
        if self.recallable:
            return f"leadrope_recall has the original, ref={self.ref}"
        return f"repeating the call shows everything, ref={self.ref}"

    def cut(self, statement: str) -> str:
        """A marker that says what is missing, and how to get it."""
        return marker(f"{statement}; {self.way_back}")


@dataclass(frozen=True)
class Purified:
    text: str
    kind: str
    lossy: bool = False
    needs: tuple[str, ...] = ()  # keys of the earlier texts that `text` refers to


Purifier = Callable[[str, Context], Purified | None]


def marker(statement: str) -> str:
    return f"{SIGNATURE}: {statement}]"
