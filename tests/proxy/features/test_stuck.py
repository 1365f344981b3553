"""A person finds out about a run that stays stuck, and may have it stopped."""

import pytest

from tests.support.agent import Agent

RUN = {"X-Leadrope-Run": "r", "X-Leadrope-Agent": "analyst"}


async def mark(proxy):
    await proxy.server.settled()
    return (await proxy.get("/_leadrope/runs/r")).json["totals"]["stuck"]


async def loop(agent, times):
    for _ in range(times):
        await agent.step("bash", "app.js", command="ls")


async def test_a_run_that_ignores_its_note_is_marked_until_it_moves_on(proxy):
    agent = Agent(proxy, headers=RUN)
    await loop(agent, 6)  # the fourth request carried the note
    assert await mark(proxy) is None
    await loop(agent, 8)
    found = await mark(proxy)
    assert (found["agents"], found["calls"], found["tokens"]) == (["analyst"], 10, 1100)
    assert found["cost"] > 0
    assert not found["stopped"]
    assert proxy.metric("stuck_requests_total") == 8
    assert proxy.metric("stuck_tokens_total") == 880
    assert 0 < proxy.metric("stuck_cost_dollars_total") < found["cost"]
    await agent.step("bash", "index.html", command="ls public")
    await agent.ask()
    assert await mark(proxy) is None


async def test_it_is_stopped_after_ten_stale_results_until_a_person_speaks(start, model):
    proxy = await start(stop_when_stuck=True)
    agent = Agent(proxy, headers=RUN)
    await loop(agent, 11)
    reply = await agent.ask()
    assert (reply.status, reply.json["error"]["code"]) == (403, "run_stuck")
    assert len(model.requests) == 11
    assert (await mark(proxy))["stopped"]
    agent.messages.append({"role": "user", "content": "It is in dist."})
    await loop(agent, 2)
    assert agent.reply.status == 200
    assert await mark(proxy) is None


async def test_one_error_under_varied_arguments_is_stopped(start):
    agent = Agent(await start(stop_when_stuck=True))
    for n in range(11):
        await agent.step("search", "Error: the index is gone", q=str(n))
    assert (await agent.ask()).status == 403


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        ({}, lambda n: ("bash", "running", "job")),
        ({}, lambda n: ("bash", "Error: not up", "sleep 9; ping")),
        ({}, lambda n: ("bash", "This file needs no change. " * 9, f"check f{n}")),
        ({"exempt_tools": ["bash"]}, lambda n: ("bash", "app.js", "ls")),
        ({"mode": "shadow"}, lambda n: ("bash", "app.js", "ls")),
    ],
    ids=["a wait", "a wait that fails", "a batch", "an exempt tool", "shadow mode"],
)
async def test_what_is_never_stopped(start, settings, step):
    proxy = await start(stop_when_stuck=True, **settings)
    agent = Agent(proxy, headers=RUN)
    for name, result, command in map(step, range(13)):
        await agent.step(name, result, command=command)
    assert (await agent.ask()).status == 200
    assert bool(await mark(proxy)) == ("mode" in settings)
