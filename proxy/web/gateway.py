"""The handler of every forwarded request. Each outcome, a disconnect too, ends in the ledger."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from ..dialects import CHAT, Dialect, dialect_of, dialect_previewed_by, rawjson
from ..pipeline.flow import Flow, Pipeline
from ..settings import Settings
from ..support.errors import Explained, Refusal, Unreadable
from ..support.metrics import Metrics
from ..upstream import Upstream, end_to_end
from ..values import Caller
from . import intake
from .caller import identify
from .relay import Aborted, Relay, pass_on
from .room import Room, Share

_DECODABLE = ("gzip", "deflate", "zstd", "identity")
_MALFORMED = (400, 422)
_IDEMPOTENCY = "Idempotency-Key"
_OF_THE_BYTES = ("Content-Encoding", "Content-MD5", "Content-Digest", "Repr-Digest", "Digest")
_REFUSED_UNREAD = {413: "too_large", 426: "websocket"}


@dataclass
class Gateway:
    settings: Settings
    metrics: Metrics
    pipeline: Pipeline
    route: Callable[[Caller], Upstream]
    room: Room
    in_flight: set[asyncio.Future[None]] = field(default_factory=set)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        path = request.rel_url.raw_path
        dialect, status = dialect_of(path), 0
        flow = Flow(self.pipeline, request.method, path, dialect)
        self.in_flight.add(done := asyncio.get_running_loop().create_future())
        share = Share(self.room)
        try:
            response = await self._forward(request, dialect, flow, share)
            status = response.status
        except Refusal as refusal:
            status = refusal.status
            if status in _REFUSED_UNREAD:
                flow.bypass(_REFUSED_UNREAD[status])
            if status == 502:
                self.metrics.failed("upstream", Explained(str(refusal)))
            response = error_response(dialect or CHAT, refusal)
        except (Aborted, ConnectionError) as error:
            if isinstance(error, Aborted):
                self.metrics.failed("upstream", Explained("a reply was broken off"))
            if request.transport:
                request.transport.close()  # without the last chunk, so that the client sees it
            response = web.Response(status=502)
        finally:
            # Under load the accounts of several requests are then made together, which is faster.
            done.get_loop().call_soon(flow.end, status)
            self.room.release(share)
            self.in_flight.discard(done)
            done.set_result(None)
        return response

    async def _forward(
        self, request: web.Request, dialect: Dialect | None, flow: Flow, share: Share
    ) -> web.StreamResponse:
        caller = identify(request, self.settings)
        upstream, limit = self.route(caller), self.settings.max_body_mb << 20
        if request.headers.get("Upgrade", "").lower() == "websocket":
            raise Refusal(426, "websocket_unsupported", "Leadrope speaks HTTP, not WebSocket.")
        previewed = None if dialect else dialect_previewed_by(caller.path)
        dialect = dialect or previewed
        if dialect is None or request.method != "POST":
            flow.bypass("other_route")
            content = request.content if request.body_exists else b""
            return await _pass_through(request, caller, upstream, content)
        body = await intake.receive(request, limit, share)
        if caller.mode == "off":
            flow.bypass("opted_out")
            return await _pass_through(request, caller, upstream, body)
        try:
            encoding = request.headers.get("Content-Encoding", "").lower()
            plain = await intake.decoded(body, encoding, limit, share)
            prepare = flow.preview if previewed else flow.prepare
            rewritten = await prepare(caller, upstream, dialect, plain)
        except Refusal:
            raise
        except Unreadable:
            flow.bypass("unparseable")
            return await _pass_through(request, caller, upstream, body)
        except Exception as error:  # fail open
            self.metrics.failed("pipeline", error)
            flow.bypass("failure")
            return await _pass_through(request, caller, upstream, body)
        if previewed:
            flow.bypass("other_route")
            return await _pass_through(request, caller, upstream, body, rewritten)
        url = upstream.url(caller.path, caller.query)

        async def post(data: bytes) -> aiohttp.ClientResponse:
            headers = _supervised_headers(request, own_body=data is not body)
            if flow.reply.rounds and _IDEMPOTENCY in headers:  # each round is another request
                headers[_IDEMPOTENCY] += f"-{len(flow.reply.rounds)}"
            return await upstream.send("POST", url, headers, data, decode=True)

        async def send(data: bytes) -> aiohttp.ClientResponse:
            reply = await post(data)
            if reply.status in _MALFORMED and (plainer := flow.without_amendments(body)):
                reply.release()
                return await post(plainer)
            return reply

        relay = Relay(request, flow, self.metrics, send, share, limit)
        return await relay.run(await send(rewritten or body))


async def _pass_through(
    request: web.Request,
    caller: Caller,
    upstream: Upstream,
    body: bytes | aiohttp.StreamReader,
    rewritten: bytes | None = None,
) -> web.StreamResponse:
    """Forward a request whose reply is not read."""
    headers = end_to_end(request.headers, keep_length=not rewritten)
    for name in _OF_THE_BYTES if rewritten else ():
        headers.popall(name, None)
    url = upstream.url(caller.path, caller.query)
    reply = await upstream.send(request.method, url, headers, rewritten or body, decode=False)
    return await pass_on(request, reply, end_to_end(reply.headers, keep_length=True))


def _supervised_headers(request: web.Request, *, own_body: bool) -> CIMultiDict[str]:
    headers = end_to_end(request.headers)
    for name in _OF_THE_BYTES if own_body else ():
        headers.popall(name, None)
    if accepted := headers.get("Accept-Encoding"):  # the reply has to be read on its way back
        known = [each for each in accepted.split(",") if each.strip().startswith(_DECODABLE)]
        headers["Accept-Encoding"] = ",".join(known).strip() or "identity"
    return headers


def error_response(dialect: Dialect, refusal: Refusal) -> web.Response:
    error = dialect.error(refusal.status, refusal.code, str(refusal))
    return web.Response(
        body=rawjson.encode(error), status=refusal.status, content_type="application/json"
    )
