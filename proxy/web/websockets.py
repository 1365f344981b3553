"""Carry WebSockets, such as those of OpenAI's Realtime API and Gemini Live, unread."""

import asyncio
from contextlib import suppress

import aiohttp
from aiohttp import WSCloseCode, WSMsgType, web

from ..dialects import dialect_of
from ..support.errors import Refusal
from ..upstream import Upstream, end_to_end
from ..values import Caller
from .addresses import reply_headers

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

_PROTOCOL = "Sec-WebSocket-Protocol"
# Each of the two connections has a handshake of its own.
_HANDSHAKE = [f"Sec-WebSocket-{name}" for name in ("Key", "Accept", "Version", "Extensions")]
_LONGEST_REFUSAL = 1 << 16


def is_wanted(request: web.Request) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


async def carry(request: web.Request, caller: Caller, upstream: Upstream) -> web.StreamResponse:
    """Join the client to the upstream until either leaves. May refuse."""
    if dialect_of(caller.path) and caller.mode != "off":
        # On this status a client such as Codex falls back to HTTP, which can be supervised.
        message = "Leadrope supervises this route over HTTP, not WebSocket."
        raise Refusal(426, "websocket_unsupported", message)
    if not web.WebSocketResponse().can_prepare(_without_protocols(request)):
        raise Refusal(400, "bad_handshake", "This is not a valid WebSocket handshake.")
    headers = end_to_end(request.headers)
    offered = [name.strip() for line in headers.popall(_PROTOCOL, ()) for name in line.split(",")]
    for name in _HANDSHAKE:
        headers.popall(name, None)
    url, limit = upstream.url(caller.path, caller.query), caller.settings.max_body_mb << 20
    reply, theirs = await upstream.open_socket(url, headers, offered, limit)
    answer = reply_headers(request, caller.prefix, upstream, reply)
    if theirs is None:
        async with reply:
            answer.popall("Content-Encoding", None)  # the body has been decoded
            body = await reply.content.read(_LONGEST_REFUSAL)
            return web.Response(status=reply.status, headers=answer, body=body)
    async with theirs:
        for name in (*_HANDSHAKE, _PROTOCOL):
            answer.popall(name, None)
        chosen = [theirs.protocol] if theirs.protocol else []
        # A client leaves as soon as its close is answered, so the upstream must be told first.
        ours = web.WebSocketResponse(
            protocols=chosen, max_msg_size=limit, compress=False, autoclose=False
        )
        ours.headers.extend(answer)
        await ours.prepare(request if chosen else _without_protocols(request))
        await asyncio.gather(_copy(ours, theirs), _copy(theirs, ours))
    return ours


def _without_protocols(request: web.Request) -> web.Request:
    """aiohttp logs the subprotocols that it declines, and browsers send their API key as one."""
    headers = request.headers.copy()
    headers.popall(_PROTOCOL, None)
    return request.clone(headers=headers)


async def _copy(source: Socket, sink: Socket) -> None:
    """Pass on each message, and then the reason for closing, in which providers explain errors."""
    with suppress(ConnectionError):
        while (message := await source.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            is_text = message.type is WSMsgType.TEXT
            await sink.send_frame(message.data.encode() if is_text else message.data, message.type)
        if message.type is WSMsgType.CLOSE:
            code, reason = message.data or WSCloseCode.OK, message.extra or ""
            await sink.close(code=code, message=reason.encode())
            await source.close(code=code)
        elif message.type is not WSMsgType.CLOSING:  # which means that the other copy has ended
            await sink.close(code=WSCloseCode.INTERNAL_ERROR)
