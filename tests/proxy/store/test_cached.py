"""A store that is locked, lost or unsure of a write, under real requests."""

import asyncio
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from leadrope.proxy.support.errors import StoreError
from tests.support.agent import Agent, page
from tests.support.clients import recalling
from tests.support.model import Say, calling

RUN = {"X-Leadrope-Run": "r"}


@contextmanager
def locked(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state" / "state.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def answers_lost(proxy, monkeypatch):
    """Writes land, and the proxy hears that they failed."""
    write = proxy.server.services.store.backend.write

    async def unanswered(writes):
        await write(writes)
        raise StoreError("timed out")

    with monkeypatch.context() as patch:
        patch.setattr(proxy.server.services.store.backend, "write", unanswered)
        yield


async def test_a_locked_store_is_waited_for_once_and_still_read(proxy, tmp_path, monkeypatch):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    shown = await agent.shown()
    await proxy.restart(exempt_tools=["*"])
    with locked(tmp_path):
        await Agent(proxy, "Another task.").ask()
        store = proxy.server.services.store
        monkeypatch.setattr(store.backend, "write", lambda _: asyncio.Future())
        agent.messages.pop()
        await agent.step("bash", "a.txt", command="ls")
        assert await agent.shown() == [*shown, "a.txt"]
        monkeypatch.undo()


async def test_a_hidden_round_that_was_not_recorded_is_never_replayed(proxy, model, outage):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    with outage(proxy, ["write"]):
        await agent.ask(recalling(), calling("bash", command="ls"))
        agent.observe("a.txt")
        during = await agent.shown()
    await proxy.restart()
    assert await agent.shown() == during
    assert len(during) == 2


async def test_a_note_whose_claim_landed_unheard_never_appears(start, monkeypatch):
    agent = Agent(proxy := await start(run_token_budget=130), headers=RUN)
    await agent.step("bash", "a.txt", command="ls")
    await proxy.server.settled()
    with answers_lost(proxy, monkeypatch):
        assert await agent.shown() == ["a.txt"]
    await proxy.restart(run_token_budget=None)
    assert await agent.shown() == ["a.txt"]


async def test_a_batch_that_landed_unheard_is_not_counted_twice(start, server, monkeypatch):
    proxy = await start(state=server.url, run_token_budget=300)
    with answers_lost(proxy, monkeypatch):
        await Agent(proxy, headers=RUN).ask()
    await proxy.server.settled()
    assert (await proxy.get("/_leadrope/runs/r")).json["totals"]["calls"] == 1
    statuses = [(await Agent(proxy, headers=RUN).ask()).status for _ in range(3)]
    assert statuses == [200, 200, 403]  # at 110 tokens each


async def test_a_second_sample_leaves_the_first_one_s_hidden_round(proxy, model):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    asked = agent.body
    await agent.ask(recalling(), Say("48,200 EUR."))
    model.will(Say("48,200 EUR."))
    await proxy.post("/v1/chat/completions", asked)
    agent.messages.append({"role": "user", "content": "Why?"})
    assert len(await agent.shown()) == 2


@pytest.mark.parametrize("how", ["corrupt", "deleted"])
async def test_a_lost_file_is_counted(proxy, tmp_path, how):
    if how == "corrupt":
        await proxy.stop()
        (tmp_path / "state" / "state.db").write_bytes(b"not a database" * 1000)
        await proxy.restart()
    else:
        await proxy.server.settled()
        # This queues behind the sweep at start-up, which would make the folder again meanwhile.
        await proxy.server.services.store.backend.sweep(0)
        shutil.rmtree(tmp_path / "state")
    assert (await Agent(proxy).ask()).status == 200
    assert proxy.metric("failures_total", part="store") == 1


async def test_an_emptied_server_is_counted(start, server):
    proxy = await start(state=server.url)
    await Agent(proxy).ask()
    await proxy.server.settled()
    with server.client() as client:
        client.flushall()
    await Agent(proxy).ask()
    assert proxy.metric("failures_total", part="store") == 1


async def test_refusals_cannot_push_spending_out_of_view(start):
    proxy = await start(run_token_budget=100)
    statuses = [(await Agent(proxy, headers=RUN).ask()).status for _ in range(6)]
    assert statuses == [200] + [403] * 5
