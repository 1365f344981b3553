"""The runs of a period, searched, sorted and paged."""

import asyncio
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from ...ledger import books, runs
from ...ledger.runs import Mark, RunSums
from .visit import View, Visit

_PAGE = 25  # rows
_SEARCHED = ("run", "agent", "model", "upstream", "team", "mode")

_ORDERS: dict[str, Callable[[RunSums, str], Any]] = {
    "started": lambda run, _: run.totals["<at"],
    "cost": lambda run, _: (run.totals["cost"], run.totals.tokens),
    "saved": lambda run, _: (run.totals["dollars_saved"], run.totals["saved"]),
    "steps": lambda run, _: run.totals["calls"],
    "model": lambda run, _: run.values_of("model"),
    "task": lambda run, task: (task.strip() or run.name).casefold(),
}


class _Asked(BaseModel):
    q: str = ""
    show: Literal["all", "marked"] | Mark = "all"
    sort: Literal["started", "cost", "saved", "steps", "model", "task"] = "started"
    order: Literal["descending", "ascending"] = "descending"
    page: int = Field(1, ge=1)


async def view(visit: Visit) -> View:
    """A run's figures are those of its calls in the period, so that they add up to the overview."""
    asked = _Asked.model_validate(dict(visit.query))
    stored = await books.rows(visit.store, visit.period, ["run"], visit.where("team"))
    found = await asyncio.to_thread(_using, stored, visit.where("model", "upstream"))
    tasks = await visit.tasks(found) if asked.q or asked.sort == "task" else [""] * len(found)
    found = await asyncio.to_thread(_searched, zip(found, tasks, strict=True), asked)
    filtered = await asyncio.to_thread(by_filter, found)
    ordered = filtered[asked.show]
    pages = max(1, math.ceil(len(ordered) / _PAGE))
    page = min(asked.page, pages)
    return asked.model_dump() | {
        "teams": await visit.teams(),
        "page": page,
        "pages": pages,
        "counts": {name: len(some) for name, some in filtered.items()},
        "runs": await rows(visit, ordered[(page - 1) * _PAGE : page * _PAGE]),
    }


async def rows(visit: Visit, found: Sequence[RunSums]) -> list[View]:
    return [*map(row, found, await visit.tasks(found))]


def row(run: RunSums, task: str) -> View:
    names = {f"{key}s": run.values_of(key) for key in ("mode", "model", "upstream", "agent")}
    more = {"task": task, "restored": run.totals["restored"]}
    return run.listed() | names | more


def by_filter(found: list[RunSums]) -> dict[str, list[RunSums]]:
    """The runs that each filter shows."""
    marked = [run for run in found if run.marks]
    by_mark = {mark: [run for run in marked if mark in run.marks] for mark in get_args(Mark)}
    return {"all": found, "marked": marked} | by_mark


def _using(stored: Iterable[books.Row], keys: Mapping[str, str]) -> list[RunSums]:
    """The runs that have a call with these keys, each with its other calls too."""
    found = runs.among(stored)
    if not keys:
        return found
    return [run for run in found if any(keys.items() <= row.keys.items() for row in run.rows)]


def _searched(with_tasks: Iterable[tuple[RunSums, str]], asked: _Asked) -> list[RunSums]:
    terms, order = asked.q.casefold().split(), _ORDERS[asked.sort]
    found = [each for each in with_tasks if not terms or _matches(*each, terms)]
    # Equal rows keep their places from one update to the next.
    found.sort(key=lambda e: (order(*e), e[0].totals["<at"]), reverse=asked.order == "descending")
    return [run for run, _ in found]


def _matches(run: RunSums, task: str, terms: Iterable[str]) -> bool:
    words = " ".join([task, *(row.keys[key] for row in run.rows for key in _SEARCHED)]).casefold()
    return all(term in words for term in terms)
