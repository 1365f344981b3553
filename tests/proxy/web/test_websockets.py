"""WebSockets are carried on the routes that are not supervised."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

REALTIME = "/v1/realtime?model=gpt-realtime"


@pytest.fixture
def closed():
    """The code and the reason with which each of the upstream's sockets was closed."""
    return asyncio.Queue()


@pytest.fixture
def echo(closed):
    async def handle(request, _):
        socket = web.WebSocketResponse(protocols=["realtime"], max_msg_size=0)
        socket.headers["X-Request-Id"] = "r1"
        await socket.prepare(request)
        while (message := await socket.receive()).type.name in ("TEXT", "BINARY"):
            if message.data == "leave":
                await socket.close(code=4008, message=b"quota spent")
            elif message.data == "drop":
                request.transport.abort()
            else:
                is_text = isinstance(message.data, str)
                await (socket.send_str if is_text else socket.send_bytes)(message.data)
        closed.put_nowait((message.data, message.extra))
        return socket

    return handle


async def test_messages_go_both_ways_to_the_named_upstream(start, model, new_model, echo, closed):
    own = await new_model()
    own.will(echo)
    proxy = await start(upstreams={"own": own.url})
    options = {"headers": {"Authorization": "Bearer k"}, "protocols": ["other", "realtime"]}
    async with proxy.session.ws_connect(
        f"{proxy.url}/to/own{REALTIME}", max_msg_size=0, compress=15, **options
    ) as socket:
        assert socket.protocol == "realtime"
        for data in ("héllo", b"\x00\xff" * (3 << 20), ""):
            await (socket.send_str if isinstance(data, str) else socket.send_bytes)(data)
            assert (await socket.receive()).data == data
        await socket.close(code=4000, message=b"done")
    assert await asyncio.wait_for(closed.get(), 10) == (4000, "done")
    [seen] = own.requests
    assert (seen.path, seen.headers["Authorization"], model.requests) == (REALTIME, "Bearer k", [])


@pytest.mark.parametrize(("said", "end"), [("leave", (4008, "quota spent")), ("drop", (1011, ""))])
async def test_the_client_learns_how_the_upstream_left(proxy, model, echo, said, end):
    model.will(echo)
    async with proxy.session.ws_connect(proxy.url + REALTIME) as socket:
        await socket.send_str(said)
        message = await socket.receive(10)
    assert (message.data, message.extra) == end


async def test_a_refused_handshake_is_relayed(proxy, model):
    model.will(web.json_response({"error": "wrong key"}, status=401))
    handshake = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    reply = await proxy.get(REALTIME, handshake | {"Sec-WebSocket-Key": "A" * 22 + "=="})
    assert (reply.status, reply.json) == (401, {"error": "wrong key"})
    assert (await proxy.get(REALTIME, handshake)).status == 400


async def test_leadrope_follows_no_redirect_of_a_handshake(proxy, model, new_model):
    other = await new_model()
    model.will(web.Response(status=307, headers={"Location": other.url}))
    handshake = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    handshake["Sec-WebSocket-Key"] = "A" * 22 + "=="
    async with proxy.session.get(
        proxy.url + REALTIME, headers=handshake, allow_redirects=False
    ) as reply:
        assert (reply.status, other.requests) == (307, [])


async def test_a_key_that_is_sent_as_a_subprotocol_is_not_logged(proxy, model, echo, caplog):
    model.will(echo)
    await (await proxy.session.ws_connect(proxy.url + REALTIME, protocols=["sk-secret"])).close()
    assert model.requests[0].headers["Sec-WebSocket-Protocol"] == "sk-secret"
    assert caplog.text.count("sk-secret") == 1  # the upstream's own complaint


async def test_an_upstream_that_is_down_gives_502(start, idle_port):
    proxy = await start(upstream=f"http://127.0.0.1:{idle_port}")
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await proxy.session.ws_connect(proxy.url + REALTIME)
    assert refusal.value.status == 502
