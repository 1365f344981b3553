"""A text's lines, each split into its gutter and its content."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from propcache import cached_property

MOST_LINES = 50_000  # longer texts are not compared line by line
DISTINCTIVE = 24  # characters; shorter lines recur by chance
_NUMBER = re.compile(r" {0,8}(\d{1,7})[\t→:|│-]")
_GUTTERS = re.compile(r"\n {0,8}(\d{1,7})[\t→:|│-]")
_SIGNS = re.compile(r"\n[-+ ]")
_DIFF = re.compile(r"\n(?:diff --git |@@ -\d{1,9}(?:,\d{1,9})? \+\d|\*\*\* (?:Update|Add) File: )")


def is_diff(text: str) -> bool:
    return bool(_DIFF.search("\n" + text))


class Lines:
    """A gutter is a line number or, in a diff, a line's sign."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_diff = is_diff(text)

    @cached_property
    def whole(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def contents(self) -> list[str]:
        gutters = _SIGNS if self.is_diff else _GUTTERS
        return gutters.sub("\n", "\n" + self.text).split("\n")[1:]

    def number(self, index: int) -> int | None:
        found = None if self.is_diff else _NUMBER.match(self.whole[index])
        return int(found[1]) if found else None

    def sign(self, index: int) -> str:
        return self.whole[index][:1] if self.is_diff else ""

    def follows_on(self, index: int) -> bool:
        """Whether a line's number, or its lack of one, is what the line before leads to expect."""
        before = self.number(index - 1)
        return self.number(index) == (None if before is None else before + 1)

    def span(self, start: int, end: int) -> str:
        """These lines by their numbers, if they have numbers that no other line has."""
        first, last = self.number(start), self.number(end - 1)
        if first is None or last != first + end - start - 1:
            return ""
        return f"lines {first}-{last}" if self._uses[first] == self._uses[last] == 1 else ""

    @cached_property
    def numbers(self) -> range:
        """From its lowest line number to its highest."""
        return range(min(self._uses), max(self._uses) + 1) if len(self._uses) > 2 else range(0)

    @cached_property
    def _uses(self) -> Counter[int]:
        return Counter(map(int, _GUTTERS.findall("\n" + self.text)))

    def fingerprints(self) -> Sequence[int]:
        if self.text.count("\n") > MOST_LINES:
            return ()
        return array("q", {hash(line) for line in self.contents if len(line) >= DISTINCTIVE})


@dataclass(frozen=True)
class Source:
    """A text in the model's view. It outlives requests, so indexes of it are cached here."""

    text: str

    @cached_property
    def fingerprints(self) -> Sequence[int]:
        """Enough to rule this text out as the origin of a repeat, in eight bytes a line."""
        return Lines(self.text).fingerprints()
