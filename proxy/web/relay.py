"""Carry the upstream's reply to the client, running any hidden rounds on the way."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from ..dialects import rawjson
from ..dialects.base import Streaming
from ..dialects.rawjson import Json
from ..dialects.stream import Stream
from ..pipeline import rounds
from ..pipeline.flow import Flow
from ..support.errors import Refusal
from ..support.metrics import Metrics
from ..upstream import end_to_end
from ..values import Request
from .room import Share

T = TypeVar("T")

BROKEN = (aiohttp.ClientError, TimeoutError)
_WHOLE_COPIES, _STREAMED_COPIES = 4, 2  # of a reply that are in memory at once
_KEEP_ALIVE = 5  # seconds
_LINGER = 0.25  # for whatever an upstream sends after its terminator


class Aborted(Exception):
    """The reply began, and cannot be finished."""


async def pass_on(
    request: web.Request,
    reply: aiohttp.ClientResponse,
    headers: CIMultiDict[str],
    start: bytes = b"",
) -> web.StreamResponse:
    """Relay a reply byte for byte, as it arrives. `start` is what has been read of it."""
    response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=headers)
    async with reply:
        await response.prepare(request)
        await _copy(start, reply, response)
    await response.write_eof()
    return response


async def _copy(start: bytes, reply: aiohttp.ClientResponse, response: web.StreamResponse) -> None:
    data = start or await _next(reply)
    while data:
        await response.write(data)
        data = await _next(reply)


async def _next(reply: aiohttp.ClientResponse) -> bytes:
    try:
        return await reply.content.readany()
    except BROKEN as error:
        raise Aborted from error


async def _rest(reply: aiohttp.ClientResponse) -> bytes:
    """What follows the terminator. The reply is whole by then, however the connection ends."""
    rest = b""
    if not reply.content.at_eof():
        with suppress(*BROKEN):
            async with asyncio.timeout(_LINGER):
                async for data in reply.content.iter_any():
                    rest += data
    return rest


def _success(body: bytes) -> Json | None:
    """The reply, unless it is an error, which some servers send with status 200."""
    with suppress(ValueError):
        if isinstance(said := rawjson.decode(body), dict) and not said.get("error"):
            return said
    return None


@dataclass
class Relay:
    """The reply to one supervised request."""

    client: web.Request
    flow: Flow
    metrics: Metrics
    send: Callable[[bytes], Awaitable[aiohttp.ClientResponse]]  # a later round
    share: Share
    unread: int  # bytes that may yet be read; the rest of a larger reply is only passed on

    @property
    def _request(self) -> Request:
        return self.flow.reply.plan.request

    async def run(self, reply: aiohttp.ClientResponse) -> web.StreamResponse:
        async with reply:
            if streaming := self._streaming(reply):
                return await self._streamed(reply, streaming(self._request.intercepted))
            return await self._whole(reply)

    def _streaming(self, reply: aiohttp.ClientResponse) -> Streaming | None:
        prompt, caller = self._request.prompt, self._request.caller
        if reply.status != 200:
            return None
        return prompt.dialect.streaming(
            caller.path, caller.query, prompt.fields, reply.content_type
        )

    async def _headers(self, reply: aiohttp.ClientResponse) -> CIMultiDict[str]:
        headers = end_to_end(reply.headers)
        headers.popall("Content-Encoding", None)  # the body has been decoded
        headers.update(await self.flow.headers())
        return headers

    async def _read(self, reply: aiohttp.ClientResponse) -> bytes:
        pieces = []
        try:
            while self.unread >= 0 and (piece := await reply.content.readany()):
                await self._hold(piece, _WHOLE_COPIES)
                pieces.append(piece)
        except BROKEN as error:
            raise self._request.upstream.unreachable(error) from error
        return b"".join(pieces)

    async def _hold(self, data: bytes, copies: int) -> None:
        self.unread -= len(data)
        await self.share.for_reply(copies * len(data))

    async def _whole(self, reply: aiohttp.ClientResponse) -> web.StreamResponse:
        while True:
            async with reply:
                body = await self._read(reply)
                if self.unread < 0:
                    return await pass_on(self.client, reply, await self._headers(reply), body)
            following = None
            if reply.status == 200 and (said := _success(body)) is not None:
                with self.metrics.contain("pipeline"):
                    following = await self.flow.take(said)
                    if not following and (visible := rounds.visible(self.flow.reply)):
                        body = rawjson.encode(visible)
            if not following:
                break
            reply = await self.send(following)
        headers = await self._headers(reply)
        response = web.Response(
            body=body, status=reply.status, reason=reply.reason, headers=headers
        )
        await response.prepare(self.client)
        await response.write_eof()
        return response

    async def _streamed(self, reply: aiohttp.ClientResponse, stream: Stream) -> web.StreamResponse:
        response = web.StreamResponse(reason=reply.reason, headers=await self._headers(reply))
        await response.prepare(self.client)
        try:
            while following := await self._stream_round(reply, stream, response):
                reply.release()
                stream.next_round()
                starting = self._next_stream(following, stream, response)
                reply = await self._while_alive(starting, stream, response)
            ending = stream.ending() + await _rest(reply)
        finally:
            reply.release()
        # In one piece, since a client may leave as soon as it has the terminator.
        await response.write_eof(ending)
        return response

    async def _stream_round(
        self, reply: aiohttp.ClientResponse, stream: Stream, response: web.StreamResponse
    ) -> bytes | None:
        """Relay one round up to its ending; return the body of the next, if another follows."""
        while not stream.ended:
            await self._hold(data := await _next(reply), _STREAMED_COPIES)
            if self.unread < 0:
                await _copy(stream.ending() + data, reply, response)
                return None
            if shown := stream.feed(data) if data else stream.close():
                await response.write(shown)
            if not data:
                break
        if stream.cut_short:
            raise Aborted  # SDKs take a clean end for a whole reply
        if stream.failed or not stream.begun:
            return None
        with self.metrics.contain("pipeline"):
            taking = self.flow.take(stream.reply())
            return await (self._while_alive(taking, stream, response) if stream.hid else taking)
        return None

    async def _next_stream(
        self, body: bytes, stream: Stream, response: web.StreamResponse
    ) -> aiohttp.ClientResponse:
        """Start a hidden round. The status has gone out, so a failure must show in the stream."""
        said = b""
        try:
            reply = await self.send(body)
            if reply.status == 200 and (reply.content_type != "application/json" or stream.is_json):
                return reply
            async with reply:
                said = await reply.content.read(2_000)
            text = said.decode(errors="replace")
            message = f"The upstream answered {reply.status} to a follow-up request: {text}"
        except (Refusal, *BROKEN) as error:
            message = str(error)
        failure = self._request.prompt.dialect.error(502, "server_error", message)
        # By the upstream's own type and words, a client knows whether to retry or to compact.
        with suppress(ValueError):
            own = rawjson.mapping(rawjson.decode(said)).get("error")
            failure |= {"error": own} if isinstance(own, type(failure["error"])) else {}
        await response.write(stream.failure(failure))
        raise Aborted

    async def _while_alive(
        self, work: Awaitable[T], stream: Stream, response: web.StreamResponse
    ) -> T:
        """Wait for the work, and keep the client's idle timers from firing meanwhile."""
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=_KEEP_ALIVE))[0]:
                await response.write(stream.keep_alive)
            return task.result()
        finally:
            task.cancel()
