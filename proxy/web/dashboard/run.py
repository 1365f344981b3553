"""The page of one run. Its figures are of all its calls, and its timeline is of the latest."""

import asyncio

from msgspec.structs import asdict

from ...ledger import runs
from ...ledger.runs import Run
from ...store.base import AT, FOR_DISPLAY
from ...store.records import Diff
from ...support.errors import Refusal
from ..access import TOKEN_REQUIRED
from . import causes, credit, listing
from .visit import View, Visit

_MOST_CALLS = 2_000


async def view(visit: Visit) -> View:
    if not (sums := await runs.sums_of(visit.store, visit.query.get("run", ""))).rows:
        raise Refusal(404, "unknown_run", "No such run is stored. It may have expired.")
    [task] = await visit.tasks([sums])
    return await asyncio.to_thread(_shown, await visit.load(sums, _MOST_CALLS), task)


async def diff(visit: Visit) -> View:
    if not visit.is_admin:
        raise Refusal(401, "admin_token_required", TOKEN_REQUIRED)
    key = visit.query.get("key", "")
    # The store also holds whole histories, which are not the dashboard's to show.
    found = await visit.store.one(key, Diff) if key.startswith(FOR_DISPLAY) else None
    if not found or not (found.before or found.after):
        raise Refusal(404, "unknown_diff", "The text of this change is not stored.")
    return asdict(found)


def _shown(run: Run, task: str) -> View:
    """What programs get for a run, and what the page adds to that."""
    sums, board = run.sums, run.board
    mentioned = {agent for post in board.messages.values() for agent in post.mentions}
    return run.shown() | {
        "summary": listing.row(sums, task),
        "to": sums.totals[AT] / 1000,
        "cause": causes.why_nothing_was_saved(sums.rows, run.calls),
        "changes": [credit.divide(run, applied=applied) for applied in (True, False)],
        "unheard": {agent: [post.id for post in board.unheard(agent)] for agent in mentioned},
    }
