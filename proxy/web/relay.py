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
from ..dialects.base import option
from ..dialects.stream import Stream
from ..job import Job, Round
from ..pipeline import ledger, rewrite
from ..pipeline.flow import Pipeline
from ..state import histories
from ..upstream import Upstream, end_to_end
from ..values import Refusal

T = TypeVar("T")

BROKEN = (aiohttp.ClientError, TimeoutError)
_STREAMS = ("text/event-stream", "application/x-ndjson")
_KEEP_ALIVE = 5  # seconds
_LINGER = 0.25  # for whatever an upstream sends after its terminator


class Aborted(Exception):
    """The reply began, and cannot be finished."""


async def pass_on(
    request: web.Request, reply: aiohttp.ClientResponse, headers: CIMultiDict[str]
) -> web.StreamResponse:
    """Relay a reply byte for byte, as it arrives."""
    response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=headers)
    async with reply:
        await response.prepare(request)
        while data := await _next(reply):
            await response.write(data)
    await response.write_eof()
    return response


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


@dataclass
class Relay:
    """The reply to one supervised request."""

    request: web.Request
    job: Job
    pipeline: Pipeline
    upstream: Upstream
    send: Callable[[bytes], Awaitable[aiohttp.ClientResponse]]  # a later round

    async def run(self, reply: aiohttp.ClientResponse) -> web.StreamResponse:
        async with reply:
            warning = await self.pipeline.windows.warning(self.job)
            streams = reply.content_type in _STREAMS or (
                reply.content_type != "application/json"
                and option(self.job.prompt.fields, "stream")
            )
            if reply.status == 200 and streams:
                return await self._streamed(reply, warning)
            return await self._whole(reply, warning)

    def _headers(self, reply: aiohttp.ClientResponse, warning: str) -> CIMultiDict[str]:
        headers = end_to_end(reply.headers)
        headers.popall("Content-Encoding", None)  # the body has been decoded
        headers.update(ledger.reply_headers(self.job))
        if warning:
            headers["X-Leadrope-Warning"] = warning
        return headers

    async def _follow_up(self) -> aiohttp.ClientResponse:
        histories.owe(self.pipeline.journal, self.job)
        return await self.send(rewrite.next_request(self.job))

    async def _whole(self, reply: aiohttp.ClientResponse, warning: str) -> web.StreamResponse:
        job, pipeline = self.job, self.pipeline
        while True:
            try:
                async with reply:
                    body = await reply.read()
            except BROKEN as error:
                raise self.upstream.unreachable(error) from error
            taken = await self._take(body) if reply.status == 200 else None
            if not (taken and taken.continues):
                break
            reply = await self._follow_up()
        if taken:
            await pipeline.conclude(job)
            body = rawjson.encode(visible) if (visible := pipeline.visible(job)) else body
        headers = self._headers(reply, warning)
        response = web.Response(
            body=body, status=reply.status, reason=reply.reason, headers=headers
        )
        await response.prepare(self.request)
        await response.write_eof()
        return response

    async def _take(self, body: bytes) -> Round | None:
        try:
            reply = rawjson.decode(body)
        except ValueError:
            return None
        with self.pipeline.metrics.contain("pipeline"):
            if isinstance(reply, dict) and not reply.get("error"):
                return await self.pipeline.take_round(self.job, reply)
        return None

    async def _streamed(self, reply: aiohttp.ClientResponse, warning: str) -> web.StreamResponse:
        job = self.job
        stream = job.prompt.dialect.stream(job.intercepted)
        response = web.StreamResponse(reason=reply.reason, headers=self._headers(reply, warning))
        await response.prepare(self.request)
        try:
            while await self._stream_round(reply, stream, response):
                reply.release()
                stream.next_round()
                reply = await self._while_alive(
                    self._next_stream(stream, response), stream, response
                )
            ending = stream.ending() + await _rest(reply)
        finally:
            reply.release()
        # In one piece, since a client may leave as soon as it has the terminator.
        await response.write_eof(ending)
        return response

    async def _stream_round(
        self, reply: aiohttp.ClientResponse, stream: Stream, response: web.StreamResponse
    ) -> bool:
        """Relay one round up to its ending; say whether another follows."""
        while not stream.ended:
            data = await _next(reply)
            if shown := stream.feed(data) if data else stream.close():
                await response.write(shown)
            if not data:
                break
        if stream.cut_short:
            raise Aborted  # SDKs take a clean end for a whole reply
        if stream.failed or not stream.begun:
            return False
        with self.pipeline.metrics.contain("pipeline"):
            taking = self.pipeline.take_round(self.job, stream.reply())
            taken = await (self._while_alive(taking, stream, response) if stream.hid else taking)
            if taken.continues:
                return True
            await self.pipeline.conclude(self.job)
        return False

    async def _next_stream(
        self, stream: Stream, response: web.StreamResponse
    ) -> aiohttp.ClientResponse:
        """Start a hidden round. The status has gone out, so a failure must show in the stream."""
        try:
            reply = await self._follow_up()
            if reply.status == 200 and reply.content_type != "application/json":
                return reply
            async with reply:
                said = (await reply.read())[:2_000].decode(errors="replace")
            message = f"The upstream answered {reply.status} to a follow-up request: {said}"
        except (Refusal, *BROKEN) as error:
            message = str(error)
        await response.write(
            stream.failure(self.job.prompt.dialect.error(502, "server_error", message))
        )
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
