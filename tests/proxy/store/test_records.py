"""Replicas of two releases share a store, so each must read values that only the other makes."""

import sqlite3
from contextlib import closing

from tests.support.agent import Agent, page


async def test_a_record_with_a_value_from_a_later_release_is_read(proxy, model, tmp_path):
    agent = Agent(proxy, headers={"X-Leadrope-Run": "r"})
    await agent.step("fetch", page(), url="a")
    shown = await agent.shown()
    await proxy.stop()
    with closing(sqlite3.connect(tmp_path / "state" / "state.db")) as db, db:
        for table in ("records", "entries"):
            renamed = "replace(value, 'excessive_observation', 'newer_trigger')"
            db.execute(f"UPDATE {table} SET value = CAST({renamed} AS BLOB)")
    await proxy.restart(exempt_tools=["*"])
    assert await agent.shown() == shown
    assert (await proxy.get("/_leadrope/runs/r")).json["totals"]["calls"] == 3
