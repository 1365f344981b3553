"""Statuses, headers, errors and other routes."""

import asyncio
import gzip
import json

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from tests.support.clients import Chat
from tests.support.upstreams import DROP, Hang, streaming


@pytest.mark.parametrize("status", [200, 429])
async def test_an_error_is_relayed_with_its_status_body_and_headers(client, proxy, status):
    body = b'{"error":  {"message": "no", "code": 1.50}}'
    headers = [("Retry-After", "7"), ("retry-after-ms", "6500"), ("x-should-retry", "false")]
    headers += [("Link", "<a>"), ("Link", "<b>"), ("X-Long", "x" * 20_000)]
    proxy.model.will(
        web.Response(status=status, body=body, headers=headers, content_type="application/json")
    )
    url = proxy.url + client.path
    async with proxy.session.post(url, json=client.body, max_field_size=1 << 16) as reply:
        assert (reply.status, await reply.read()) == (status, body)
        assert all(value in reply.headers.getall(name) for name, value in headers)
    assert len(proxy.model.requests) == 1


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/embeddings"])
async def test_the_clients_headers_go_upstream_and_none_is_made_up(proxy, model, path):
    own = {"x-api-key": "k", "anthropic-beta": "a,b", "Cookie": "c=1"}
    local = {"X-Leadrope-Run": "r", "Connection": "X-Hop", "X-Hop": "1", "TE": "trailers"}
    automatic = ["User-Agent", "Accept", "Accept-Encoding", "Content-Type"]
    body = json.dumps(Chat(proxy).body)
    await proxy.session.post(
        proxy.url + path, data=body, headers=own | local, skip_auto_headers=automatic
    )
    [seen] = model.requests
    host = model.url.removeprefix("http://")
    assert dict(seen.headers) == own | {"Host": host, "Content-Length": str(len(seen.body))}


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/embeddings"])
async def test_one_callers_cookie_never_reaches_another(start, model, path):
    proxy = await start(upstream=model.url.replace("127.0.0.1", "localhost"))
    model.will(web.json_response({}, headers={"Set-Cookie": "session=a; Path=/"}))
    first = await proxy.post(path, Chat(proxy).body, {"Authorization": "Bearer a"})
    await proxy.post(path, Chat(proxy).body, {"Authorization": "Bearer b"})
    assert first.headers["Set-Cookie"] == "session=a; Path=/"
    assert "Cookie" not in model.requests[1].headers


async def test_an_upstream_that_is_down_gives_502_in_the_dialect(start, dialect, idle_port):
    address = f"127.0.0.1:{idle_port}"
    proxy = await start(upstream=f"http://user:hunter2@{address}/v1?key=hunter2")
    client = dialect(proxy)
    reply = await client.ask()
    assert reply.status == 502
    assert address in client.complaint(reply.json)
    assert b"hunter2" not in reply.body


async def test_a_whole_reply_that_is_broken_off_gives_502(proxy, dialect):
    client = dialect(proxy)
    client.kind = "application/json"
    reply = await client.ask(streaming(client, b'{"id": ', DROP))
    assert (reply.status, "broke off" in client.complaint(reply.json)) == (502, True)


async def test_a_websocket_attempt_gets_426_at_once(proxy, model, dialect):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await proxy.session.ws_connect(proxy.url + dialect(proxy).path)
    assert (refusal.value.status, model.requests) == (426, [])


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/models?after=a%2Fb"),
        ("GET", "/v1/chat/completions"),
        ("DELETE", "/v1/responses/resp_1"),
        ("POST", "/v1/responses/resp_1/cancel"),
        ("POST", "/v1/messages/batches?beta=true"),
        ("POST", "/api/generate"),
    ],
)
async def test_other_routes_pass_unchanged(proxy, model, method, path):
    body = json.dumps(Chat(proxy).body).encode() if method == "POST" else None
    model.will(lambda request, _: web.Response(status=207, text=request.method))
    url = URL(proxy.url + path, encoded=True)
    async with proxy.session.request(method, url, data=body) as reply:
        assert (reply.status, await reply.text()) == (207, method)
    assert [(seen.path, seen.body) for seen in model.requests] == [(path, body or b"")]
    assert proxy.metric("bypasses_total", reason="other_route") == 1


async def test_other_routes_keep_their_compression(proxy, model):
    packed = gzip.compress(b"models")
    model.will(web.Response(body=packed, headers={"Content-Encoding": "gzip"}))
    async with proxy.session.get(proxy.url + "/v1/models", auto_decompress=False) as reply:
        assert (await reply.read(), reply.headers["Content-Encoding"]) == (packed, "gzip")


async def test_other_routes_stream_both_ways_beyond_the_body_limit(start, aiohttp_server):
    async def echo(request):
        response = web.StreamResponse()
        await response.prepare(request)
        async for data in request.content.iter_any():
            await response.write(data)
        return response

    app = web.Application()
    app.router.add_post("/api/blobs/1", echo)
    proxy = await start(upstream=str((await aiohttp_server(app)).make_url("")), max_body_mb=1)
    pieces, echoed = [bytes([n]) * 500_000 for n in range(4)], asyncio.Semaphore(0)

    async def upload():
        for piece in pieces:
            yield piece
            await echoed.acquire()

    async with (
        asyncio.timeout(10),
        proxy.session.post(proxy.url + "/api/blobs/1", data=upload()) as reply,
    ):
        for piece in pieces:
            assert await reply.content.readexactly(len(piece)) == piece
            echoed.release()


async def test_a_download_that_breaks_is_an_error_and_one_that_is_left_stops(proxy, model):
    hang = Hang()
    model.will(streaming(Chat, b"half", DROP), streaming(Chat, b"half", hang))
    with pytest.raises(aiohttp.ClientPayloadError):
        await proxy.get("/v1/files/1/content")
    async with asyncio.timeout(10):
        async with proxy.session.get(proxy.url + "/v1/files/1/content") as reply:
            await reply.content.readany()
        await hang.left.wait()


@pytest.mark.parametrize("prefix", ["/team/ops", "/run/r/agent/a"])
async def test_an_own_route_under_a_prefix_is_not_forwarded(proxy, model, prefix):
    reply = await proxy.get(f"{prefix}/_leadrope/runs/r")
    assert (reply.status, reply.json["error"]["code"]) == (400, "bad_path")
    assert model.requests == []
