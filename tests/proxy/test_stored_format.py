"""What a release stored opens, whole, in every later one.

`formats/` has a store of each format version, with a request and what was forwarded for it. Those
files never change. The first test writes the pair for a new version.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from leadrope.proxy.store import FORMAT
from tests.support.agent import Agent
from tests.support.model import Say, calling

FOLDER = Path(__file__).with_name("formats")
WHO = {"X-Leadrope-Run": "saved", "X-Leadrope-Agent": "ann", "Authorization": "Bearer saved"}
RUN = "/_leadrope/runs/saved"


async def save(proxy, state):
    """A run with a rewrite, a note, a hidden round, a radio message and a handoff."""
    plan = "Read the third quarter's report first, and then add up all the rows of ledger L-7731."
    await Agent(proxy, "Plan it.", headers=WHO | {"X-Leadrope-Agent": "bob"}).ask(Say(plan))
    agent = Agent(proxy, f"Plan: {plan[:60]}", headers=WHO)
    await agent.step("fetch", json.dumps([{"id": n, "ok": True} for n in range(30)]), url="a")
    await agent.ask(calling("leadrope_recall", ref="none"), calling("serch", q="a"))
    agent.observe("Error: no such tool")
    await proxy.post(f"{RUN}/threads", {"name": "team", "participants": ["ann", "bob"]}, WHO)
    message = {"sender": "bob", "content": "Row 7 is a refund.", "mentions": ["ann"]}
    await proxy.post(f"{RUN}/threads/team/messages", message, WHO)
    request = json.loads(agent.body)
    await agent.ask()
    await proxy.stop()
    with closing(sqlite3.connect(state / "state.db")) as db:
        dump = "\n".join([*db.iterdump(), f"PRAGMA user_version = {FORMAT};\n"])
    (FOLDER / f"{FORMAT}.sql").write_text(dump)
    pair = {"request": request, "forwarded": proxy.model.last}
    (FOLDER / f"{FORMAT}.json").write_text(json.dumps(pair, indent=1) + "\n")


async def test_the_current_format_has_a_saved_store(start, tmp_path):
    if not (FOLDER / f"{FORMAT}.sql").exists():
        await save(await start(radio=True, handoff="restore"), tmp_path / "state")
        pytest.fail(f"saved a store of format {FORMAT}; commit it")


@pytest.mark.parametrize("dump", sorted(FOLDER.glob("*.sql")), ids=lambda path: path.stem)
async def test_a_saved_store_replays_its_decisions(start, model, tmp_path, dump):
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(tmp_path / "state" / "state.db")) as db:
        db.executescript(dump.read_text())
    pair = json.loads(dump.with_suffix(".json").read_text())
    # With these settings the rules would change nothing, so only the records can.
    proxy = await start(exempt_tools=["*"], recall=False, retention_days=100_000)
    run = (await proxy.get(RUN, WHO)).json
    await proxy.post("/v1/chat/completions", pair["request"], WHO)
    assert model.last == pair["forwarded"] != pair["request"]
    assert run["totals"]["calls"] == 4
    assert [handoff["verdict"] for handoff in run["handoffs"]] == ["cut"]
    assert run["threads"][0]["messages"][0]["content"] == "Row 7 is a refund."
    assert proxy.metric("failures_total", part="store") == 0
