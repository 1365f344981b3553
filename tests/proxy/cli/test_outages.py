"""What only a real process can show: signals, pipes, limits and a second process."""

import asyncio
import resource
import sqlite3
from contextlib import closing
from itertools import permutations

import pytest

from tests.support.agent import Agent, page
from tests.support.clients import recalling
from tests.support.model import Say, calling


@pytest.mark.parametrize(("before", "after"), [*permutations(["--recall", "--no-recall"])])
async def test_the_tools_survive_a_kill_just_behind_the_reply(serve, model, before, after):
    agent = Agent(await serve(before))
    await agent.step("bash", "a.txt", command="ls")
    agent.proxy.process.kill()
    tools, run = model.last["tools"], agent.reply.headers["X-Leadrope-Run"]
    agent.proxy = await serve(after)
    assert ((await agent.ask()).headers["X-Leadrope-Run"], model.last["tools"]) == (run, tools)


async def test_two_processes_on_one_folder_see_each_turn_at_once(serve, model):
    proxies = [await serve(), await serve("--no-recall")]
    chat, worker = Agent(proxies[0], tools=None), Agent(proxies[0], "Another task.")
    runs = set()
    for proxy in proxies * 3:
        chat.proxy = worker.proxy = proxy
        runs.add((await chat.ask(Say(f"Reply {len(chat.messages)}."))).headers["X-Leadrope-Run"])
        chat.messages.append({"role": "user", "content": "Go on."})
        await worker.step("bash", "a.txt", command=f"ls {len(chat.messages)}")
        assert model.last["tools"][-1]["function"]["name"] == "leadrope_recall"
    assert len(runs) == 1


async def test_a_store_is_read_on_a_full_disk(serve, model, finish, state):
    agent = Agent(await serve())
    await agent.step("fetch", page(), url="a")
    await agent.ask(recalling(), calling("bash", command="ls"))
    agent.observe("a.txt")
    before = model.last["messages"]
    agent.proxy.process.terminate()
    await finish(agent.proxy.process)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        agent.proxy = await serve(PYTHONDONTWRITEBYTECODE="1")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await agent.ask()
    assert model.last["messages"][: len(before)] == before
    with closing(sqlite3.connect(f"{state}/state.db")) as db:  # so the disk was really full
        assert db.execute("SELECT count(*) FROM logs WHERE key LIKE 'calls:%'").fetchone() == (2,)


async def test_a_log_that_nobody_reads_holds_no_request_up(serve, finish):
    proxy = await serve()
    agent = Agent(proxy, model="é" * 200, tools=None)  # each line takes over a kilobyte
    async with asyncio.timeout(60):
        for _ in range(15):
            await asyncio.gather(
                *(proxy.post("/v1/chat/completions", agent.body) for _ in range(20))
            )
    proxy.process.terminate()
    assert (await finish(proxy.process)).err.count(" request ") == 300


async def test_sigterm_ends_under_steady_traffic_with_no_failed_request(serve, model, finish):
    async def slowly(*_):
        await asyncio.sleep(0.1)
        return Say("Done.")

    async def until_told_to_reconnect():
        while (reply := await Agent(proxy).ask()).headers.get("Connection") != "close":
            assert reply.status == 200
        return reply.status

    model.default = slowly
    proxy = await serve()
    agents = asyncio.gather(*(until_told_to_reconnect() for _ in range(3)))
    while len(model.requests) < 6:
        await asyncio.sleep(0.01)
    proxy.process.terminate()
    assert (await finish(proxy.process)).code == 0
    assert await agents == [200] * 3
