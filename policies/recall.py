"""The recall tool: pages of an original observation, by query or by lines."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .history.messages import Tool, clip
from .history.trace import Trace

_TEXT = {"type": "string"}
# Some models give null for what they leave out, and some servers check a call against its schema.
_OPTIONAL = {"type": ["string", "null"]}
# Every request pays for these words, so they are few.
TOOL = Tool(
    "leadrope_recall",
    "Read what [leadrope] cut.",
    {"type": "object", "properties": {"ref": _TEXT, "query": _OPTIONAL, "lines": _OPTIONAL}},
)
PAGE = 8_000  # characters
_PIECE = 500  # a longer line is numbered in pieces: 7, 7.1, 7.2
_WORD = re.compile(r"\w+")
_RANGE = re.compile(r"\D*(\d{1,9})(?:\.(\d{1,9}))?(?:\s*([-–:,]|\.\.|to)\D*(\d{0,9}))?")


class _Piece(NamedTuple):
    line: int
    part: int
    text: str

    @property
    def number(self) -> str:
        return f"{self.line}.{self.part}" if self.part else str(self.line)


def answer(trace: Trace, arguments: dict[str, Any], room: int = PAGE) -> str:
    """`room` is the window's free tokens. A page of that many characters takes about a third."""
    ref, query, lines = (str(arguments.get(name) or "") for name in ("ref", "query", "lines"))
    ref = ref.rpartition("ref=")[2].strip(" \"'`[].").lower()  # models copy what stands around it
    if lines.strip().lower() in ("null", "none"):  # a server's parser has made text of it
        lines = ""
    if not ref:
        return "ref is required: it is the value after ref= in a [leadrope] marker."
    # Older markers have the ref without the letter that opens it.
    step = next((step for step in reversed(trace.steps) if step.ref in (ref, f"r{ref}")), None)
    if step is None:
        return (
            f"Nothing in this conversation has ref={clip(ref, 40)}, and retrying will not find it. "
            "Running the original call again gives its result."
        )
    return page(step.observation.text, query, lines, min(room, PAGE))


def page(text: str, query: str = "", lines: str = "", size: int = PAGE) -> str:
    wanted = _RANGE.match(lines.strip() or "1-")
    if not wanted:
        return 'lines must be a number or a range, such as "10-40".'
    rows = text.removesuffix("\n").split("\n")
    first = int(wanted[1]), int(wanted[2] or 0)
    last = int(wanted[4] or len(rows)) if wanted[3] else first[0]
    pieces: Iterable[_Piece] = (p for p in _pieces(rows, first[0], last) if p[:2] >= first)
    if query.strip():
        pieces = _matching(list(pieces), query)
    heading = f"The original has {len(rows)} line{'s' * (len(rows) > 1)}."
    shown: list[str] = []
    in_pieces = False
    for piece in pieces:
        row = f"{piece.number}:{piece.text}"
        if (size := size - len(row) - 1) < 0 and shown:
            again = " with the same query" if query.strip() else ""
            shown.append(f'More follows: lines="{piece.number}-{last}"{again} is the next page.')
            break
        shown.append(row)
        in_pieces |= piece.part > 0
    if in_pieces:
        heading += " A long line n goes on, with no break, in n.1, n.2 and so on."
    return "\n".join([heading, *shown]) if shown else f"{heading} Nothing in it matches."


def _pieces(rows: list[str], first: int, last: int) -> Iterator[_Piece]:
    for line in range(max(first, 1), min(last, len(rows)) + 1):
        row = rows[line - 1]
        for part, start in enumerate(range(0, len(row) or 1, _PIECE)):
            yield _Piece(line, part, row[start : start + _PIECE])


def relevance(text: str, query: str) -> int:
    """How many of the query's words the text holds, and one more for the whole phrase."""
    text, phrase = text.lower(), query.strip().lower()
    return (phrase in text) + sum(word in text for word in set(_WORD.findall(phrase)[:20]))


def _matching(pieces: list[_Piece], query: str) -> list[_Piece]:
    """The most relevant pieces, each with its neighbours."""
    scores = []
    for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
        overlap = following.text[: len(query)] if following and following.part else ""
        scores.append(relevance(piece.text + overlap, query))
    best = max(scores, default=0)
    hits = {index for index, score in enumerate(scores) if score == best and best}
    return [p for i, p in enumerate(pieces) if not hits.isdisjoint((i - 1, i, i + 1))]
