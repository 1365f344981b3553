"""When a part fails, requests still go through, and the failure is counted."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from leadrope.proxy.dialects import CHAT
from leadrope.proxy.store import batching
from leadrope.proxy.support.cache import Cache
from tests.support.agent import Agent, page
from tests.support.model import Say
from tests.support.valkey import ValkeyServer


@pytest.fixture
def valkey(tmp_path, monkeypatch):
    # A restart blocks the event loop. A refusal that is heard only after it must not count as
    # slow, or the proxy would leave the store alone for the rest of the test.
    monkeypatch.setattr(batching, "_SLOW_FAILURE", 60)
    with ValkeyServer(tmp_path) as server:
        yield server


@pytest.mark.parametrize(("table", "part"), [("POLICIES", "policy"), ("PURIFIERS", "purifier")])
async def test_a_plugin_that_raises_is_passed_over(start, tmp_path, table, part):
    plugin = tmp_path / "broken.py"
    plugin.write_text(f"{table} = [lambda *given: 1 / 0]")
    proxy = await start(plugins=[str(plugin)])
    agent = Agent(proxy)
    await agent.step("serch", "Error: no such tool", q="x")
    await agent.step("fetch", page(), url="a")
    noted, shortened = await agent.shown()
    assert "nearest name is search" in noted
    assert len(shortened) < 1000
    assert proxy.metric("failures_total", part=part) == 2


async def test_a_store_that_cannot_be_opened_stops_nothing(start, tmp_path):
    (tmp_path / "file").touch()
    proxy = await start(state=str(tmp_path / "file" / "state"))
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    assert len((await agent.shown())[0]) < 1000
    assert proxy.metric("failures_total", part="store") > 0


async def test_a_corrupt_state_file_stops_nothing(proxy, tmp_path):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    before = await agent.shown()
    await proxy.stop()
    (tmp_path / "state" / "state.db").write_bytes(b"not a database" * 1000)
    await proxy.restart()
    agent.messages.pop()
    assert await agent.shown() == before


async def test_decisions_made_during_an_outage_are_recorded_after_it(start, valkey):
    proxy = await start(state=valkey.url)
    agent = Agent(proxy)
    await agent.step("fetch", page("before"), url="a")
    await agent.ask(Say(calls=[("fetch", {"url": "b"})]))
    valkey.stop()
    agent.observe(page("during"))
    texts = await agent.shown()
    assert all(len(text) < 1000 for text in texts)
    valkey.start()
    while not await proxy.server.services.store.flush():
        await asyncio.sleep(0.1)

    agent.proxy = await start(state=valkey.url, exempt_tools=["fetch"])
    agent.messages.pop()
    assert await agent.shown() == texts


async def test_racing_replicas_agree_on_one_decision(start, model, valkey):
    replicas = [
        await start(state=valkey.url),
        await start(state=valkey.url, exempt_tools=["fetch"]),
    ]
    for n in range(5):
        agent = Agent(replicas[0], f"Task {n}.")
        await agent.step("fetch", page(), url="a")
        replies = await asyncio.gather(
            *(r.post("/v1/chat/completions", agent.body) for r in replicas)
        )
        one, other = (seen.body for seen in model.requests[-2:])
        assert json.loads(one) == json.loads(other)
        assert {r.headers["X-Leadrope-Run"] for r in replies} == {
            agent.reply.headers["X-Leadrope-Run"]
        }


@pytest.mark.parametrize(
    "result",
    ["<div>" * 50_000 + "deep", " " * 1_000_000, "[" * 100_000, "x" * 3_000_000],
    ids=["nested divs", "spaces", "nested arrays", "oversized"],
)
async def test_a_hostile_result_passes_through(proxy, result):
    agent = Agent(proxy)
    await agent.step("fetch", result, url="a")
    [text] = await agent.shown()
    assert text == result or "ref=" in text
    assert proxy.metric("failures_total", part="purifier") == 0


def test_a_cache_stays_within_its_bytes_and_keeps_what_is_used():
    cache = Cache(100_000)
    cache.put("used", "value", 1000)
    for n in range(20_000):
        cache.put(n, "value", 1000)
        assert cache.get("used")
    assert 20 < sum(cache.get(n) is not None for n in reversed(range(20_000))) <= 100


async def test_a_replica_that_met_a_run_during_an_outage_finds_it_again(start, model, valkey):
    agent = Agent(await start(state=valkey.url))
    await agent.step("fetch", page(), url="a")
    run, tools = agent.reply.headers["X-Leadrope-Run"], model.last["tools"]
    agent.proxy = await start(state=valkey.url, recall=False)
    valkey.stop()
    await agent.step("search", "none", q="b")
    valkey.start()
    while not await agent.proxy.server.services.store.flush():
        await asyncio.sleep(0.1)
    assert ((await agent.ask()).headers["X-Leadrope-Run"], model.last["tools"]) == (run, tools)


async def test_a_damaged_record_is_made_again(proxy, tmp_path):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    before = await agent.shown()
    await proxy.stop()
    with closing(sqlite3.connect(tmp_path / "state" / "state.db")) as db, db:
        assert db.execute("UPDATE sealed SET value = x'7b'").rowcount
    await proxy.restart()
    assert await agent.shown() == before


async def test_draining_also_waits_for_a_request_that_came_meanwhile(proxy, model):
    gates = asyncio.Queue()

    async def when_let(*_):
        await gates.put(gate := asyncio.Event())
        await gate.wait()
        return Say("Done.")

    model.default = when_let
    early, early_gate = asyncio.create_task(Agent(proxy).ask()), await gates.get()
    draining = asyncio.create_task(proxy.server.drain())
    late, late_gate = asyncio.create_task(Agent(proxy).ask()), await gates.get()
    assert (await proxy.get("/readyz")).status == 503
    early_gate.set()
    await early
    await asyncio.sleep(0.3)
    assert not draining.done()
    late_gate.set()
    await asyncio.gather(late, draining)


async def test_an_unexpected_error_forwards_the_original_bytes(proxy, model, monkeypatch):
    def broken(*_):
        raise RuntimeError("a bug")

    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    sent = agent.body
    # No request can provoke this, since one that could would be a bug to mend.
    monkeypatch.setattr(type(CHAT), "items", broken)
    reply = await agent.ask()
    assert (reply.status, reply.json["choices"][0]["message"]["content"]) == (200, "Done.")
    assert model.requests[-1].body == sent
    assert proxy.metric("bypasses_total", reason="failure") == 1
    assert proxy.metric("failures_total", part="pipeline") == 1
