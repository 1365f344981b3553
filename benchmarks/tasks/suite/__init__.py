"""The tasks, by the kind of trouble that their tools make. Every fact in them is invented."""

from collections.abc import Iterable

from ..task import Builder
from . import dead_ends, flaky, logs, pages, records, reports

KINDS: dict[str, tuple[Builder, ...]] = {
    "page": pages.TASKS,
    "log": logs.TASKS,
    "json": records.TASKS,
    "flaky": flaky.TASKS,
    "dead-end": dead_ends.TASKS,
    "report": reports.TASKS,
}


def select(per_kind: int | None = None, kinds: Iterable[str] = KINDS) -> dict[str, Builder]:
    """The first tasks of each kind, or all of them, by name."""
    return {f"{kind}/{build.__name__}": build for kind in kinds for build in KINDS[kind][:per_kind]}
