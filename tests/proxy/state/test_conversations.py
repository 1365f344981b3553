"""Conversations that look alike share neither a run nor each other's notes."""

import asyncio

import pytest

from leadrope.proxy.store import batching
from tests.support.agent import Agent
from tests.support.model import Say


async def step_without_id(agent, command, result, input_tokens=100):
    await agent.ask(Say(calls=[("bash", {"command": command}, "")], input_tokens=input_tokens))
    agent.observe(result)


@pytest.mark.parametrize(
    "opening",
    [
        [{"role": "assistant", "content": "How can I help?"}],
        [{"role": "user", "content": "2+2"}, {"role": "assistant", "content": "4"}],
    ],
    ids=["a greeting", "an example"],
)
async def test_a_shared_opening_does_not_make_one_run(proxy, opening):
    runs = set()
    for n in range(3):
        agent = Agent(proxy, f"Question {n}")
        agent.messages[:0] = opening
        runs.add((await agent.ask()).headers["X-Leadrope-Run"])
    assert len(runs) == 3


async def test_a_budget_note_stays_in_its_run(start):
    proxy = await start(run_token_budget=1000)
    spender, other = Agent(proxy), Agent(proxy)
    await step_without_id(spender, "ls", "a.py", input_tokens=850)
    assert "budget" in (await spender.shown())[0]
    await step_without_id(other, "ls", "a.py")
    assert await other.shown() == ["a.py"]


async def test_a_radio_message_reaches_only_its_addressee(start):
    proxy = await start(radio=True)
    run = {"X-Leadrope-Run": "r"}
    ann, bob = (Agent(proxy, system=f"You are {name}.", headers=run) for name in ("ann", "bob"))
    await proxy.post("/_leadrope/runs/r/threads", {"name": "t", "participants": ["ann", "bob"]})
    message = {"sender": "bob", "content": "For ann only.", "mentions": ["ann"]}
    await proxy.post("/_leadrope/runs/r/threads/t/messages", message)
    await step_without_id(ann, "ls", "a.py")
    assert "For ann only." in (await ann.shown())[0]
    await step_without_id(bob, "ls", "a.py")
    assert await bob.shown() == ["a.py"]


async def test_one_runs_loop_is_not_held_against_the_next(proxy):
    stuck, working = Agent(proxy), Agent(proxy)
    for _ in range(3):
        await step_without_id(stuck, "lint", "clean")
    assert "3 times" in (await stuck.shown())[-1]
    for n in range(3):
        await step_without_id(working, f"make {n}", f"wrote {n}")
        await step_without_id(working, "lint", "clean")
    assert (await working.shown())[-1] == "clean"


@pytest.mark.parametrize(("holdout", "calls"), [(0, [("fetch", {})]), (0.5, [])])
async def test_runs_that_open_together_stay_apart_after_a_crash(
    start, model, monkeypatch, holdout, calls
):
    monkeypatch.setattr(batching, "_DELAY", 3_600)  # So only what a request waits for is stored.
    crashing, together = await start(holdout=holdout), asyncio.Barrier(10)

    async def answer(_, body):
        await together.wait()
        return Say(f"I am at work for {body['user']}.", calls)

    def tools_and_run(agent):
        sent = [each.json for each in model.requests if each.json["user"] == agent.fields["user"]]
        return sent[-1]["tools"], agent.reply.headers["X-Leadrope-Run"]

    agents = [Agent(crashing, user=str(n)) for n in range(together.parties)]
    await asyncio.gather(*(agent.ask(answer) for agent in agents))
    successor = await start(holdout=holdout)
    for agent in agents:
        agent.proxy, before = successor, tools_and_run(agent)
        if calls:
            agent.observe("ok")
        else:
            agent.messages.append({"role": "user", "content": "Go on."})
        await agent.ask()
        assert tools_and_run(agent) == before
