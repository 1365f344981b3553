"""The handler of every forwarded request. Each outcome, a disconnect too, ends in the ledger."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from ..dialects import CHAT, Dialect, dialect_of, rawjson
from ..pipeline.flow import Pipeline
from ..pipeline.ledger import Ledger, Outcome
from ..settings import Settings
from ..support.metrics import Explained, Metrics
from ..upstream import Upstream, end_to_end
from ..values import Caller, Refusal, identify
from . import intake
from .relay import Aborted, Relay, pass_on

_DECODABLE = ("gzip", "deflate", "zstd", "identity")
_REFUSED_UNREAD = {413: "too_large", 426: "websocket"}


@dataclass
class Gateway:
    settings: Settings
    metrics: Metrics
    upstream: Upstream
    pipeline: Pipeline
    ledger: Ledger
    in_flight: set[asyncio.Future[None]] = field(default_factory=set)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        dialect = dialect_of(request.rel_url.raw_path)
        outcome = Outcome(request.method, request.rel_url.raw_path, dialect)
        self.in_flight.add(done := asyncio.get_running_loop().create_future())
        try:
            response = await self._forward(request, dialect, outcome)
            outcome.status = response.status
        except Refusal as refusal:
            outcome.status = refusal.status
            outcome.bypass = _REFUSED_UNREAD.get(refusal.status, outcome.bypass)
            if refusal.status == 502:
                self.metrics.failed("upstream", Explained(str(refusal)))
            response = error_response(dialect or CHAT, refusal)
        except (Aborted, ConnectionError) as error:
            if isinstance(error, Aborted):
                self.metrics.failed("upstream", Explained("a reply was broken off"))
            if request.transport:
                request.transport.close()  # without the last chunk, so that the client sees it
            response = web.Response(status=502)
        finally:
            self.in_flight.discard(done)
            done.set_result(None)
            self.ledger.close(outcome)
        return response

    async def _forward(
        self, request: web.Request, dialect: Dialect | None, outcome: Outcome
    ) -> web.StreamResponse:
        caller = identify(request, self.settings.scope == "shared")
        if request.headers.get("Upgrade", "").lower() == "websocket":
            raise Refusal(426, "websocket_unsupported", "Leadrope speaks HTTP, not WebSocket.")
        if dialect is None or request.method != "POST":
            outcome.bypass = "other_route"
            return await self._bypass(
                request, caller, request.content if request.body_exists else b""
            )
        body = await intake.receive(request, self.settings.max_body_mb << 20)
        if caller.mode == "off":
            outcome.bypass = "opted_out"
            return await self._bypass(request, caller, body)
        return await self._supervise(request, caller, dialect, body, outcome)

    async def _supervise(
        self, request: web.Request, caller: Caller, dialect: Dialect, body: bytes, outcome: Outcome
    ) -> web.StreamResponse:
        received, query = time.perf_counter(), request.rel_url.raw_query_string
        encoding = request.headers.get("Content-Encoding", "").lower()
        try:
            plain = await intake.decoded(body, encoding, self.settings.max_body_mb << 20)
            job = await self.pipeline.read(caller, dialect, request.headers, query, plain)
            outcome.job = job
            rewritten = await self.pipeline.prepare(job)
        except Refusal:
            raise
        except intake.Unreadable:
            outcome.bypass = "unparseable"
            return await self._bypass(request, caller, body)
        except Exception as error:
            self.metrics.failed("pipeline", error)
            outcome.bypass, outcome.job = "failure", None
            return await self._bypass(request, caller, body)
        url = self.upstream.url(caller.path, query)

        async def send(data: bytes) -> aiohttp.ClientResponse:
            headers = _supervised_headers(request, own_body=data is not body)
            return await self.upstream.send("POST", url, headers, data, decode=True)

        outcome.added = time.perf_counter() - received
        reply = await send(rewritten or body)
        return await Relay(request, job, self.pipeline, self.upstream, send).run(reply)

    async def _bypass(
        self, request: web.Request, caller: Caller, body: bytes | aiohttp.StreamReader
    ) -> web.StreamResponse:
        url = self.upstream.url(caller.path, request.rel_url.raw_query_string)
        headers = end_to_end(request.headers, keep_length=True)
        reply = await self.upstream.send(request.method, url, headers, body, decode=False)
        return await pass_on(request, reply, end_to_end(reply.headers, keep_length=True))


def _supervised_headers(request: web.Request, *, own_body: bool) -> CIMultiDict[str]:
    headers = end_to_end(request.headers)
    if own_body:
        headers.popall("Content-Encoding", None)
    if accepted := headers.get("Accept-Encoding"):  # the reply has to be read on its way back
        known = [each for each in accepted.split(",") if each.strip().startswith(_DECODABLE)]
        headers["Accept-Encoding"] = ",".join(known).strip() or "identity"
    return headers


def error_response(dialect: Dialect, refusal: Refusal) -> web.Response:
    error = dialect.error(refusal.status, refusal.code, str(refusal))
    return web.Response(
        body=rawjson.encode(error), status=refusal.status, content_type="application/json"
    )
