"""Carry a supervised request's rounds over HTTP, and show the client one ordinary reply."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from ..dialects import rawjson
from ..dialects.stream import Stream
from ..pipeline import rounds
from ..pipeline.flow import Flow
from ..support.errors import Refusal
from ..values import Heard, Request
from .forwarding import BROKEN, Aborted, Forwarding, copy, next_bytes

T = TypeVar("T")

_KEEP_ALIVE = 5  # seconds
_WITHHELD = 5  # seconds, at most, of a round that may be asked for again
_LINGER = 0.25  # for whatever an upstream sends after its terminator
_QUOTED = 2_000  # bytes of an error


@dataclass(slots=True)
class Relay:
    """The `Channel` of one request. The flow decides what is sent, and how often."""

    forwarding: Forwarding
    flow: Flow
    own_body: bytes
    unread: int  # bytes that may yet be read; the rest of a larger reply is only passed on
    _reply: aiohttp.ClientResponse | None = None  # the upstream's latest
    _body: bytes | None = None  # its body, if it came whole
    _stream: Stream | None = None  # the client's, once it has begun
    _response: web.StreamResponse = field(init=False)  # to which that is written

    async def run(self, rewritten: bytes | None) -> web.StreamResponse:
        try:
            heard = await self.flow.converse(self, rewritten)
            if self._stream:
                return await self._end_stream(self._stream, heard)
            return await self._send_whole(heard)
        except Refusal as refusal:
            if self._stream:
                await self._fail_stream(self._stream, refusal.status, str(refusal))
            raise
        finally:
            if self._reply:
                self._reply.release()

    @property
    def has_shown(self) -> bool:
        return bool(self._stream and not self._stream.withholds)

    async def ask(self, body: bytes | None) -> Heard:
        if self._reply:
            self._reply.release()
        sending = self.forwarding.send(self.own_body, body, decode=True)
        self._reply = reply = await self.meanwhile(sending)
        if not (stream := await self._stream_for(reply)):
            return await self._whole(reply)
        self._body = None
        try:
            return await self._streamed(reply, stream)
        except BaseException:
            self.flow.broke_off(stream.reply(), reply.headers)
            raise

    async def meanwhile(self, work: Awaitable[T]) -> T:
        """Wait for the work, and keep the client's idle timers from firing."""
        if not (self._stream and self._stream.hid):
            return await work
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=_KEEP_ALIVE))[0]:
                await self._response.write(self._stream.framing.keep_alive)
            return task.result()
        finally:
            task.cancel()

    @property
    def _request(self) -> Request:
        return self.flow.reply.plan.request

    async def _headers(self, reply: aiohttp.ClientResponse) -> CIMultiDict[str]:
        headers = self.forwarding.headers_of(reply)
        headers.popall("Content-Encoding", None)  # the body has been decoded
        headers.update(await self.flow.headers())
        return headers

    # A reply that comes whole

    async def _whole(self, reply: aiohttp.ClientResponse) -> Heard:
        pieces = []
        try:
            while self.unread >= 0 and (piece := await reply.content.readany()):
                self.unread -= len(piece)
                pieces.append(piece)
        except BROKEN as error:
            raise self._request.upstream.unreachable(error) from error
        self._body, status, said = b"".join(pieces), reply.status, None
        if status == 200 and self.unread >= 0:
            with suppress(ValueError):
                said = rawjson.decode(self._body)
                status = self._request.prompt.dialect.error_in(said) or status
        if status >= 400 and isinstance(said, dict):
            self.flow.broke_off(said, reply.headers)
        if status >= 400 or self._stream:  # A stream cannot go on with a whole reply.
            refusal = self._body[:_QUOTED].decode(errors="replace")
            return Heard(status if status >= 400 else 502, reply.headers, refusal=refusal)
        return Heard(status, reply.headers, said if isinstance(said, dict) else None)

    async def _send_whole(self, heard: Heard) -> web.StreamResponse:
        reply, body = self._reply, self._body or b""
        assert reply, "the flow asks at least once"
        headers = await self._headers(reply)
        if self.unread < 0:
            return await self.forwarding.pass_on(reply, headers, body)
        if heard.said is not None and (visible := rounds.visible(self.flow.reply)):
            body = rawjson.encode(visible)
        response = web.Response(
            body=body, status=reply.status, reason=reply.reason, headers=headers
        )
        await response.prepare(self.forwarding.client)
        await response.write_eof()
        return response

    # A stream

    async def _stream_for(self, reply: aiohttp.ClientResponse) -> Stream | None:
        """The client's stream, ready for this round, if the round comes as one."""
        prompt, caller = self._request.prompt, self._request.caller
        kind = reply.content_type
        begin = prompt.dialect.streaming(caller.path, caller.query, prompt.fields, kind)
        if reply.status != 200 or not begin:
            return None
        hidden = self._request.intercepted
        if not self._stream:
            headers = await self._headers(reply)
            self._response = web.StreamResponse(reason=reply.reason, headers=headers)
            await self._response.prepare(self.forwarding.client)
            self._stream = begin(hidden)
            self._stream.withholds = bool(hidden) and not prompt.allows_hidden_round
        elif self._stream.withholds:  # The client has seen none of it.
            self._stream = begin(hidden)
        else:
            self._stream.next_round()
        return self._stream

    async def _streamed(self, reply: aiohttp.ClientResponse, stream: Stream) -> Heard:
        """Relay one round up to its ending, which is held back in case another follows."""
        patience = time.monotonic() + _WITHHELD
        while not (stream.ended or (stream.error and stream.withholds)):
            self.unread -= len(data := await next_bytes(reply))
            if self.unread < 0:
                await copy(stream.ending() + data, reply, self._response)
                return Heard(200, reply.headers)
            stream.withholds = stream.withholds and time.monotonic() < patience
            if shown := stream.feed(data) if data else stream.close():
                await self._response.write(shown)
            if not data:
                break
        if stream.cut_short:
            raise Aborted  # SDKs take a clean end for a whole reply
        if stream.error:
            self.flow.broke_off(stream.reply(), reply.headers)
            status = self._request.prompt.dialect.error_in(stream.error) or 500
            unseen = rawjson.text(stream.error)[:_QUOTED] if stream.withholds else None
            return Heard(status, reply.headers, refusal=unseen)
        return Heard(200, reply.headers, stream.reply() if stream.begun else None)

    async def _end_stream(self, stream: Stream, heard: Heard) -> web.StreamResponse:
        assert self._reply, "the flow asks at least once"
        if heard.refusal is not None and self._body is not None:
            message = f"The upstream answered {heard.status} to a follow-up request: "
            await self._fail_stream(stream, heard.status, message + heard.refusal, self._body)
        # In one piece, since a client may leave as soon as it has the terminator.
        await self._response.write_eof(stream.ending() + await _rest(self._reply))
        return self._response

    async def _fail_stream(
        self, stream: Stream, status: int, message: str, body: bytes = b""
    ) -> NoReturn:
        """The status has gone out, so a failure must show in the stream."""
        failure = self._request.prompt.dialect.error(status, "server_error", message)
        # By the upstream's own type and words, a client knows whether to retry or to compact.
        with suppress(ValueError):
            own = rawjson.inside(rawjson.decode(body), "error")
            failure |= {"error": own} if own and type(own) is type(failure.get("error")) else {}
        await self._response.write(stream.failure(failure))
        raise Aborted


async def _rest(reply: aiohttp.ClientResponse) -> bytes:
    """What follows the terminator. The reply is whole by then, however the connection ends."""
    rest = b""
    if not reply.content.at_eof():
        with suppress(*BROKEN):
            async with asyncio.timeout(_LINGER):
                async for data in reply.content.iter_any():
                    rest += data
    return rest
