"""Everything that commands print. Observations and names are hostile, and stay text."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

# Control codes but for tab and line feed, the marks that reorder text, and half surrogates.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_EXCERPT_LINES = 12
_EXCERPT_WIDTH = 200


class CommandError(Exception):
    """Ends a command with one line that names the cause."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def inert(text: str) -> str:
    """The text with what a terminal would act on spelled out, as in \\x1b."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return inert(" ".join(text.split()))


def say(line: str) -> None:
    print(one_line(line))


def tell(*lines: str) -> None:
    """Lines of Leadrope's own, kept apart from a command's output."""
    for line in lines:
        print(f"leadrope: {one_line(line)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def dollars(amount: float | None) -> str:
    return "-" if amount is None else f"{'-' if amount < 0 else ''}${abs(amount):,.4f}"


@cache
def console(stderr: bool = False) -> Console:
    from rich.console import Console

    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = max(plain.width, 120)
    return plain


def heading(text: str) -> None:
    console().print(f"\n{one_line(text)}", style="bold", soft_wrap=True)


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print the rows, if there are any. A column whose name starts with > holds figures."""
    grid = _grid(columns)
    for row in rows:
        grid.add_row(*(f"{c:,}" if isinstance(c, int) else one_line(str(c)) for c in row))
    if grid.row_count:
        heading(title)
        console().print(grid)


def before_and_after(title: str, before: str, after: str, labels: Sequence[str] = ()) -> None:
    labels = labels or ("Before", "After")
    grid = _grid(
        [f"{n}: {len(t):,} characters" for n, t in zip(labels, (before, after), strict=True)]
    )
    grid.expand = True
    for column in grid.columns:
        column.ratio = 1
    grid.add_row(_excerpt(before), _excerpt(after))
    heading(title)
    console().print(grid)


def _grid(columns: Sequence[str]) -> Table:
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for name in columns:
        if name.startswith(">"):
            grid.add_column(name[1:], justify="right", no_wrap=True)
        else:
            grid.add_column(name, overflow="fold")
    return grid


def _excerpt(text: str) -> str:
    """Both ends, since verdicts, markers and notes stand last."""
    lines, half = text.split("\n"), _EXCERPT_LINES // 2
    if len(lines) > _EXCERPT_LINES + 1:
        lines[half:-half] = [f"⋮ ({len(lines) - 2 * half:,} more lines)"]
    width = _EXCERPT_WIDTH * max(1, half // len(lines))
    return inert("\n".join(line if len(line) <= width else line[:width] + "…" for line in lines))
