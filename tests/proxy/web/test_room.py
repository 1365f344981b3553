"""Memory has one bound. Past it, work waits its turn, and nothing else about it changes."""

import asyncio
import gzip
import json

import pytest
from aiohttp import web

from tests.support.agent import Agent, page
from tests.support.clients import Chat
from tests.support.model import Say
from tests.support.upstreams import chunk, sse, streaming


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_large_requests_take_turns_while_small_ones_pass(start, model, encoding):
    proxy, release = await start(in_flight_mb=16), asyncio.Event()

    async def think(_, body):
        if len(body["messages"][0]["content"]) > 1_000:
            await release.wait()
        return Say("Done.")

    model.default = think
    body = Agent(proxy, "word " * 800_000, tools=None).body
    body = gzip.compress(body) if encoding == "gzip" else body
    headers = {"Content-Encoding": encoding}
    posts = asyncio.gather(*(proxy.post("/v1/chat/completions", body, headers) for _ in range(3)))
    while proxy.metric("memory_waits_total") < 2 or not model.requests:
        await asyncio.sleep(0.01)
    assert (await Agent(proxy).ask()).status == 200
    assert len(model.requests) == 2
    release.set()
    assert [reply.status for reply in await posts] == [200] * 3


async def test_a_provider_that_hangs_holds_up_no_other_upstream_or_caller(start, model, new_model):
    hung, release = await new_model(), asyncio.Event()

    async def hang(*_):
        await release.wait()
        return Say("At last.")

    hung.default = hang
    proxy = await start(in_flight_mb=8, upstreams={"hung": hung.url})
    body, key = Agent(proxy, "word " * 200_000, tools=None).body, {"x-api-key": "another"}
    stuck = asyncio.gather(*(proxy.post("/to/hung/v1/chat/completions", body) for _ in range(4)))
    while proxy.metric("memory_waits_total") < 2 or len(hung.requests) < 2:
        await asyncio.sleep(0.01)
    assert (await proxy.post("/v1/chat/completions", body)).status == 200
    other = asyncio.ensure_future(proxy.post("/to/hung/v1/chat/completions", body, key))
    while len(hung.requests) < 3:
        await asyncio.sleep(0.01)
    assert hung.requests[-1].headers["x-api-key"] == "another"
    release.set()
    assert {reply.status for reply in (*await stuck, await other)} == {200}


async def test_many_callers_together_stay_within_twice_the_bound(start, model):
    proxy, release = await start(in_flight_mb=4), asyncio.Event()

    async def think(*_):
        await release.wait()
        return Say("Done.")

    model.default, body = think, Agent(proxy, "word " * 200_000, tools=None).body
    keys = [{"x-api-key": str(number)} for number in range(6)]
    posts = asyncio.gather(*(proxy.post("/v1/chat/completions", body, key) for key in keys))
    while proxy.metric("memory_waits_total") < 4 or len(model.requests) < 2:
        await asyncio.sleep(0.01)
    release.set()
    assert {reply.status for reply in await posts} == {200}


async def test_waiting_changes_no_history(start, model):
    agent = Agent(await start(in_flight_mb=1))
    await agent.step("fetch", page(), url="a")
    await agent.step("fetch", "word " * 100_000, url="b")
    await asyncio.gather(*(agent.proxy.post("/v1/chat/completions", agent.body) for _ in range(4)))
    assert agent.proxy.metric("memory_waits_total")
    assert len({seen.body for seen in model.requests[-4:]}) == 1
    assert "ref=" in model.last["messages"][2]["content"]


async def test_a_reply_over_the_limit_is_passed_on_whole(start, model):
    client = Chat(await start(max_body_mb=1))
    whole = json.dumps({"choices": [{"message": {"content": "word " * 500_000}}]}).encode()
    events = [sse(chunk({"content": "word " * 20_000}))] * 25
    model.will(
        web.Response(body=whole, content_type="application/json"), streaming(client, *events)
    )
    assert (await client.proxy.post(client.path, client.body)).body == whole
    assert (await client.proxy.post(client.path, client.body)).body == b"".join(events)
