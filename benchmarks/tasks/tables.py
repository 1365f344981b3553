"""Markdown tables, ready for the docs."""

from collections.abc import Iterable, Sequence

from .logbook import Row


def grouped(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows of each arm."""
    arms: dict[str, list[Row]] = {}
    for row in rows:
        arms.setdefault(row["arm"], []).append(row)
    return arms


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join([_line(head), "|---" * len(head) + "|", *map(_line, rows)])


def _line(cells: Sequence[object]) -> str:
    texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
    return f"| {' | '.join(texts)} |"
