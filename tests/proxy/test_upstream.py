"""Where a request goes: to the upstream's own path, and never to another host."""

import asyncio
import json
import os
import socket

import pytest
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from leadrope.proxy.upstream import Upstream
from tests.support.clients import Chat

CHAT = "/chat/completions"
AZURE = "/openai/deployments/gpt"
GEMINI = "/models/gemini-3-pro:generateContent"
VERTEX = "/projects/p/locations/global/publishers/google"
PATHS = [  # the upstream's base, the client's path, and the path that is called
    ("", f"/v1{CHAT}", f"/v1{CHAT}"),  # vLLM, llama.cpp and Ollama
    ("/", CHAT, CHAT),
    ("/v1", f"/v1{CHAT}", f"/v1{CHAT}"),
    ("/v1/", CHAT, f"/v1{CHAT}"),
    ("", "/api/chat", "/api/chat"),
    ("/v1", "/api/chat", "/api/chat"),
    ("/ollama/v1", "/api/chat", "/ollama/api/chat"),
    ("/v1", "/v1/messages?beta=true", "/v1/messages?beta=true"),
    ("/anthropic", "/v1/messages", "/anthropic/v1/messages"),
    ("/v1", f"/run/r/agent/a/v1{CHAT}", f"/v1{CHAT}"),
    ("", f"{AZURE}{CHAT}?api-version=1", f"{AZURE}{CHAT}?api-version=1"),
    (f"{AZURE}?api-version=1", f"/v1{CHAT}", f"{AZURE}{CHAT}?api-version=1"),
    (f"{AZURE}?api-version=1", f"{AZURE}{CHAT}?api-version=2", f"{AZURE}{CHAT}?api-version=2"),
    ("/openai/v1/", "/v1/responses", "/openai/v1/responses"),
    ("/openai/v1", f"{AZURE}{CHAT}", f"{AZURE}{CHAT}"),
    ("/api/v1", f"/v1{CHAT}", f"/api/v1{CHAT}"),  # OpenRouter
    ("/api/v1", f"/api/v1{CHAT}", f"/api/v1{CHAT}"),
    ("/api", f"/v1{CHAT}", f"/api/v1{CHAT}"),
    ("/v1beta/openai/", f"/v1{CHAT}", f"/v1beta/openai{CHAT}"),  # Gemini
    ("/v1beta/openai/", CHAT, f"/v1beta/openai{CHAT}"),
    ("/v1beta/openai", f"/v1beta/openai{CHAT}", f"/v1beta/openai{CHAT}"),
    ("", f"/v1beta{GEMINI}", f"/v1beta{GEMINI}"),
    ("/v1", f"/v1beta{GEMINI}", f"/v1beta{GEMINI}"),
    ("/v1beta", f"/v1{GEMINI}", f"/v1beta{GEMINI}"),
    ("/v1beta/openai/", f"/v1beta{GEMINI}", f"/v1beta{GEMINI}"),
    ("/gemini/v1beta", f"/v1beta{GEMINI}", f"/gemini/v1beta{GEMINI}"),
    ("/v1/team/google", f"/v1beta{GEMINI}", f"/v1/team/google/v1beta{GEMINI}"),
    ("/v1", f"/v1beta1{VERTEX}{GEMINI}", f"/v1beta1{VERTEX}{GEMINI}"),
    ("", f"/a%2Fb/v1{CHAT}?q=%7e+a&q", f"/a%2Fb/v1{CHAT}?q=%7e+a&q"),
]


@pytest.mark.parametrize(("base", "path", "called"), PATHS)
async def test_a_providers_path_is_reached_and_supervised(start, model, base, path, called):
    proxy = await start(upstream=model.url + base)
    url = URL(proxy.url + path, encoded=True)
    async with proxy.session.post(url, json=Chat(proxy).body | {"contents": []}) as reply:
        assert "X-Leadrope-Run" in reply.headers
    assert [seen.path for seen in model.requests] == [called]


async def status_of(proxy, method, target, host):
    """Send a request line as it is written, which no HTTP client would."""
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(proxy.url).port)
    body = json.dumps(Chat(proxy).body) if method == "POST" else ""
    head = f"Host: {host}\r\nX-Forwarded-Host: {host}\r\nContent-Length: {len(body)}"
    writer.write(f"{method} {target} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    line = await asyncio.wait_for(reader.readline(), 10)
    writer.close()
    return int(line.split()[1])


@pytest.mark.parametrize("base", ["", "/v1"])
async def test_no_request_can_change_which_host_is_called(start, model, new_model, base):
    other = await new_model()
    host = other.url.removeprefix("http://")
    proxy = await start(upstream=model.url + base)
    forwarded = ["", f"//{host}", f"///{host}", other.url, f"/@{host}", f"/\\{host}"]
    forwarded += [f"/{other.url}", f"/run/r//{host}", f"/%2F{host}"]
    for prefix in forwarded:
        for method, path in (("POST", f"/v1{CHAT}"), ("GET", "/v1/models")):
            assert await status_of(proxy, method, prefix + path, host) == 200
    for method, target in (("POST", f"@{host}{CHAT}"), ("CONNECT", host)):
        assert 400 <= await status_of(proxy, method, target, host) < 500
    assert other.requests == []
    hosts = [seen.headers["Host"] for seen in model.requests]
    assert hosts == [model.url.removeprefix("http://")] * 2 * len(forwarded)


@pytest.mark.parametrize("path", ["/../admin", "/v1/./a", "/%2e%2E/admin", "/run/r/../a", "/v1/.."])
async def test_dot_segments_are_refused(start, model, path):
    proxy = await start(upstream=model.url + "/tenant/v1")
    assert await status_of(proxy, "GET", path, "localhost") == 400
    assert model.requests == []


@pytest.mark.parametrize("path", [f"/v1{CHAT}", "/v1/embeddings"])
async def test_a_redirect_is_the_clients_to_follow(proxy, model, new_model, path):
    other = await new_model()
    model.will(web.Response(status=307, headers={"Location": other.url}))
    body = Chat(proxy).body
    async with proxy.session.post(proxy.url + path, json=body, allow_redirects=False) as reply:
        assert (reply.status, reply.headers["Location"]) == (307, other.url)
    assert other.requests == []


@pytest.fixture
def only_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda url: monkeypatch.setenv("ALL_PROXY", url)


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_all_proxy_is_followed(start, model, only_proxy, scheme):
    only_proxy(scheme + model.url.removeprefix("http://"))
    assert (await Chat(await start(upstream="http://127.0.0.2:9")).ask()).status == 200
    assert model.requests[-1].headers["Host"] == "127.0.0.2:9"


async def test_a_socks_proxy_is_followed(start, only_proxy):
    asked = []

    async def socks(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\x05\x00")
        asked.append(await reader.readexactly(10))
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await reader.readuntil(b"}")
        writer.write(b"HTTP/1.1 418 Teapot\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(socks, "127.0.0.1") as server:
        only_proxy(f"socks5h://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert (await Chat(await start(upstream="http://127.0.0.2:9")).ask()).status == 418
    assert asked[0].endswith(bytes([127, 0, 0, 2, 0, 9]))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
async def test_a_header_keeps_its_text(proxy, model, encoding):
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.url.rpartition(":")[2])
    writer.write("GET /v1/models HTTP/1.0\r\nX-Title: café\r\n\r\n".encode(encoding))
    await reader.read()
    writer.close()
    assert model.requests[-1].headers["X-Title"] == "café"


async def test_a_connection_that_waits_sends_keep_alives(model):
    async def endless(request, _):
        response = web.StreamResponse()
        await response.prepare(request)
        await asyncio.Event().wait()

    model.will(endless)
    async with Upstream(model.url) as upstream:
        url = upstream.url("/v1/models")
        async with await upstream.send("GET", url, CIMultiDict(), b"", decode=True) as reply:
            tcp = reply.connection.transport.get_extra_info("socket")
            assert tcp.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 30
