"""The handler of every forwarded request. Each outcome, a disconnect too, ends in the ledger."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from ..dialects import (
    Dialect,
    dialect_of,
    dialect_previewed_by,
    error_dialect,
    rawjson,
)
from ..pipeline.flow import Flow, Pipeline
from ..settings import Settings
from ..support.errors import Explained, Refusal, Unreadable
from ..support.metrics import Metrics
from ..upstream import Upstream
from ..values import Caller
from . import intake, websockets
from .caller import identify
from .forwarding import Aborted, Forwarding
from .relay import Relay
from .room import Room, Share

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
        try:
            response = await self._forward(request, dialect, flow)
            status = response.status
        except Refusal as refusal:
            status = refusal.status
            if status in _REFUSED_UNREAD:
                flow.bypass(_REFUSED_UNREAD[status])
            if status == 502:
                self.metrics.failed("upstream", Explained(str(refusal)))
            response = error_response(error_dialect(path), refusal)
        except (Aborted, ConnectionError) as error:
            if isinstance(error, Aborted):
                self.metrics.failed("upstream", Explained("a reply was broken off"))
            if request.transport:
                request.transport.close()  # without the last chunk, so that the client sees it
            response = web.Response(status=502)
        finally:
            flow.end(status)
            self.in_flight.discard(done)
            done.set_result(None)
        return response

    async def _forward(
        self, request: web.Request, dialect: Dialect | None, flow: Flow
    ) -> web.StreamResponse:
        caller = identify(request, self.settings)
        forwarding = Forwarding(request, caller, self.route(caller))
        wants_socket, posts = websockets.is_wanted(request), request.method == "POST"
        read_as = dialect or dialect_previewed_by(caller.path)
        if read_as and posts and not wants_socket:
            share = Share(self.room, (caller.sender, caller.run, forwarding.upstream.address))
            try:
                return await self._supervise(forwarding, read_as, flow, share, bool(dialect))
            finally:
                share.release()
        flow.pass_on("websocket" if wants_socket else "other_route", caller, forwarding.upstream)
        if wants_socket:
            return await websockets.carry(request, caller, forwarding.upstream)
        return await forwarding.pass_through(request.content if request.body_exists else b"")

    async def _supervise(
        self, forwarding: Forwarding, dialect: Dialect, flow: Flow, share: Share, generates: bool
    ) -> web.StreamResponse:
        """A route that `generates` nothing only counts or compacts a history."""
        request, caller, upstream = forwarding.client, forwarding.caller, forwarding.upstream
        limit = self.settings.max_body_mb << 20
        body = await intake.receive(request, limit, share)
        if caller.mode == "off":
            flow.pass_on("opted_out", caller, upstream)
            return await forwarding.pass_through(body)
        try:
            encoding = request.headers.get("Content-Encoding", "").lower()
            plain = await intake.decoded(body, encoding, limit, share)
            prepare = flow.prepare if generates else flow.preview
            rewritten = await prepare(caller, upstream, dialect, plain)
        except Refusal:
            raise
        except Unreadable:
            flow.pass_on("unparseable", caller, upstream)
            return await forwarding.pass_through(body)
        except Exception as error:  # fail open
            self.metrics.failed("pipeline", error)
            flow.pass_on("failure", caller, upstream)
            return await forwarding.pass_through(body)
        if generates:
            return await Relay(forwarding, flow, body, limit).run(rewritten)
        flow.pass_on("other_route", caller, upstream)
        return await forwarding.pass_through(body, rewritten)


def error_response(dialect: Dialect, refusal: Refusal) -> web.Response:
    error = dialect.error(refusal.status, refusal.code, str(refusal))
    return web.Response(
        body=rawjson.encode(error), status=refusal.status, content_type="application/json"
    )
