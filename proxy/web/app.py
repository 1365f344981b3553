"""Every route, and the server that answers them."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ..pipeline.flow import Pipeline
from ..settings import SettingsError
from ..upstream import LONGEST_HEADER, Upstream
from ..values import Caller
from . import dashboard
from .access import Access
from .api import Api
from .gateway import Gateway
from .room import Room

_LAST_CALL = 0.25  # seconds for a request that is on its way over an open connection


class App:
    def __init__(
        self,
        pipeline: Pipeline,
        route: Callable[[Caller], Upstream],
        more_routes: Sequence[web.RouteDef] = (),
    ) -> None:
        self._more_routes = more_routes
        self._settings, self._metrics = pipeline.services.settings, pipeline.services.metrics
        self._pipeline = pipeline
        self.access = Access(self._settings)
        waits = self._metrics.counter("memory_waits", "Times that work had to wait for memory")
        room = Room(self._settings.in_flight_mb << 20, waits.inc)
        self._gateway = Gateway(self._settings, self._metrics, pipeline, route, room)
        self._site: web.BaseSite | None = None
        self._draining = False
        self._metrics.in_flight.set_function(lambda: len(self._gateway.in_flight))

    def gateway_to(self, pipeline: Pipeline, route: Callable[[Caller], Upstream]) -> Gateway:
        """One more, which shares this one's memory and drains with it."""
        settings = pipeline.services.settings
        return replace(self._gateway, settings=settings, pipeline=pipeline, route=route)

    @asynccontextmanager
    async def listening(self, listener: socket.socket | None = None) -> AsyncIterator[str]:
        """Yields the URL at which it can be reached."""
        host, port = self._settings.host, self._settings.port
        runner = web.AppRunner(
            self._application(),
            access_log=None,
            handler_cancellation=True,
            auto_decompress=False,
            max_field_size=LONGEST_HEADER,
            max_line_size=LONGEST_HEADER,
            shutdown_timeout=1,
        )
        await runner.setup()
        try:
            try:
                if listener:
                    self._site = web.SockSite(runner, listener.dup(), backlog=4096)
                else:
                    self._site = web.TCPSite(runner, host, port, backlog=4096)
                await self._site.start()
            except OSError as error:
                cause = (
                    os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
                )
                raise SettingsError(f"cannot listen on {host}:{port}: {cause}") from None
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def drain(self) -> None:
        """Fail `/readyz`, tell clients to reconnect, and wait for every request that comes in.

        New connections are taken until the requests that are now under way have ended.
        """
        self._draining, in_flight = True, self._gateway.in_flight
        if in_flight:
            await asyncio.wait(in_flight)
        if site := self._site:
            self._site = None
            await site.stop()
        await asyncio.sleep(_LAST_CALL)
        while in_flight:
            await asyncio.wait(in_flight)

    def _application(self) -> web.Application:
        settings, store = self._settings, self._pipeline.services.store
        app = web.Application()
        app.on_response_prepare.append(self._close_if_draining)
        app.add_routes(
            [
                web.get("/metrics", self._scrape),
                web.get("/healthz", _health),
                web.get("/readyz", self._ready),
                *Api(settings, store, self.access, self._pipeline.settled).routes(),
                *dashboard.routes(settings, store, self.access),
                *self._more_routes,
                web.route("*", "/_leadrope/{rest:.*}", _unknown),
                web.route("*", "/{path:.*}", self._gateway.handle),
            ]
        )
        return app

    async def _close_if_draining(self, _: web.Request, response: web.StreamResponse) -> None:
        if self._draining:
            response.force_close()
            response.headers["Connection"] = "close"

    async def _scrape(self, _: web.Request) -> web.Response:
        text = generate_latest(self._metrics.registry)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _ready(self, request: web.Request) -> web.Response:
        if self._draining:
            return web.Response(text="draining\n", status=503)
        return await _health(request)


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _unknown(_: web.Request) -> web.Response:
    raise web.HTTPNotFound
