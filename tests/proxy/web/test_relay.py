"""Streams arrive as they were sent, break visibly, and stop when the client leaves."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

from leadrope.proxy.web import relay
from tests.support.agent import page
from tests.support.clients import recalling
from tests.support.model import Say, calling
from tests.support.upstreams import DROP, Hang, frames, rendered, streaming

WORDS = Say("漢字 🐴 \u2028 é")


async def until(reply, wanted):
    received = b""
    async with asyncio.timeout(10):
        while wanted not in received:
            assert not reply.content.at_eof()
            received += await reply.content.readany()
    return received


async def test_a_stream_delivered_a_byte_at_a_time_comes_out_identical(streamer):
    sent = rendered(streamer, WORDS)
    reply = await streamer.ask(streaming(streamer, *(bytes([byte]) for byte in sent)))
    assert reply.body == sent


async def test_a_two_megabyte_event_is_relayed_whole(streamer):
    sent = rendered(streamer, Say("long " * 850_000, [("bash", {})]))
    assert (await streamer.ask(streaming(streamer, sent))).body == sent


async def test_each_event_arrives_before_the_next_is_sent(streamer, model):
    events, got = frames(streamer, WORDS), asyncio.Semaphore(0)
    steps = [step for event in events[:-1] for step in (event, got.acquire)]
    model.will(streaming(streamer, *steps, events[-1]))
    async with streamer.open() as reply:
        assert "gzip" in reply.request_info.headers["Accept-Encoding"]
        assert not {"Content-Encoding", "Content-Length"} & set(reply.headers)
        for event in events:
            assert await until(reply, event) == event
            got.release()


async def test_the_headers_of_a_compressed_reply_describe_the_bytes_written(client, model):
    def compressed(request, body):
        response = model.render(WORDS, request.path, body)
        response.enable_compression(web.ContentCoding.gzip)
        return response

    reply = await client.ask(compressed)
    assert client.text == WORDS.text
    assert "Content-Encoding" not in reply.headers
    assert reply.headers.get("Content-Length") == (None if client.stream else str(len(reply.body)))


@pytest.mark.parametrize("end", [(DROP,), ()], ids=["dropped", "closed"])
@pytest.mark.parametrize("count", [0, 2])
async def test_a_stream_that_stops_short_is_an_error(streamer, proxy, end, count):
    sent = b"".join(frames(streamer, WORDS)[:count])
    proxy.model.will(streaming(streamer, sent, *end))
    received = b""
    with pytest.raises(aiohttp.ClientPayloadError):
        async with streamer.open() as reply:
            async for data in reply.content.iter_any():
                received += data
    assert sent.startswith(received)
    assert proxy.metric("failures_total", part="upstream") == 1


async def test_an_error_that_the_upstream_reports_midway_is_relayed(streamer, model):
    error = {
        "chat": b'data: {"error": {"message": "overloaded"}}\n\n',
        "responses": b'event: error\ndata: {"type": "error", "message": "overloaded"}\n\n',
        "anthropic": b'event: error\ndata: {"type": "error", "error": {"type": "busy"}}\n\n',
        "ollama": b'{"error": "overloaded"}\n',
        "gemini": b'{\n  "error": {\n    "code": 503,\n    "message": "overloaded"\n  }\n}\n',
    }
    sent = frames(streamer, WORDS)[0] + error[streamer.name]
    model.will(streaming(streamer, sent))
    async with streamer.open() as reply:
        assert await reply.read() == sent


async def test_a_stream_in_some_other_format_is_relayed(streamer, model):
    model.will(streaming(streamer, sent := b'data: {"kind": "other"}\n\ndata: [1]\n\nthe end'))
    async with streamer.open() as reply:
        assert await reply.read() == sent


@pytest.mark.parametrize("after", ["more", "a break", "silence"])
async def test_a_finished_reply_is_whole_whatever_follows_it(streamer, proxy, after):
    if streamer.name == "gemini" and after != "more":
        pytest.skip("its stream has no terminator, and ends only with the body")
    sent = rendered(streamer, WORDS)
    step = {"more": b"data: [DONE]\n\n", "a break": DROP, "silence": Hang()}[after]
    proxy.model.will(streaming(streamer, sent, step))
    async with asyncio.timeout(10), streamer.open() as reply:
        assert await reply.read() == sent + (step if after == "more" else b"")
    assert proxy.metric("requests_total", dialect=streamer.name, status="2xx") == 1


@pytest.mark.parametrize("hidden", [False, True], ids=["first round", "hidden round"])
async def test_the_upstreams_keep_alives_are_relayed_at_once(streamer, model, hidden):
    ping = {
        "anthropic": b'event: ping\ndata: {"type": "ping"}\n\n',
        "ollama": b'{"message": {"content": ""}, "done": false, "ping": 1}\n',
        "gemini": b"\r\n\r\n",
    }.get(streamer.name, b": ping\n\n")
    await streamer.step("fetch", page(), url="a")
    heard = asyncio.Event()
    slow = streaming(streamer, ping, heard.wait, rendered(streamer, WORDS))
    model.will(*[recalling()] * hidden, slow)
    async with streamer.open() as reply:
        received = await until(reply, ping)
        heard.set()
        streamer.assemble(received + await reply.read())


async def test_the_wait_for_a_hidden_round_is_filled_with_keep_alives(streamer, model, monkeypatch):
    monkeypatch.setattr(relay, "_KEEP_ALIVE", 0.01)
    signs = {"ollama": b'{"message":{"role":"assistant"', "gemini": b"\n"}
    sign = signs.get(streamer.name, b": keep-alive")
    heard = asyncio.Event()

    async def slow(*_):
        await heard.wait()
        return WORDS

    await streamer.step("fetch", page(), url="a")
    model.will(recalling(), slow)
    async with streamer.open() as reply:
        received = await until(reply, sign)
        heard.set()
        streamer.said = streamer.items(streamer.assemble(received + await reply.read()))
    assert streamer.text == WORDS.text


async def test_neither_a_replys_duration_nor_its_silences_are_capped(proxy):
    timeout = proxy.server.upstream._session.timeout
    assert (timeout.total, timeout.sock_read) == (None, None)


@pytest.mark.parametrize("hidden", [False, True], ids=["first round", "hidden round"])
@pytest.mark.parametrize("begun", [False, True], ids=["before headers", "midway"])
async def test_a_client_that_leaves_cancels_the_upstream_call(client, proxy, hidden, begun):
    await client.step("fetch", page(), url="a")
    hang = Hang()
    opening = frames(client, calling("bash"))[0]
    if not client.stream:
        client.kind, opening = "application/json", b"{"
    proxy.model.will(*[recalling()] * hidden, streaming(client, opening, hang) if begun else hang)
    asking = asyncio.create_task(client.ask())
    async with asyncio.timeout(10):
        await hang.reached.wait()
        asking.cancel()
        await hang.left.wait()
        await proxy.server.drain()
    assert proxy.metric("requests_total", dialect=client.name, status="aborted") == 1
