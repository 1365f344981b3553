"""Put the parts together, and serve them."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from aiohttp.web import RouteDef

from leadrope.policies.filter import Filter
from leadrope.policies.purify import PURIFIERS
from leadrope.policies.rules import POLICIES

from . import migration, plugins
from .dialects import DIALECTS
from .features import FEATURES
from .pipeline.flow import Pipeline
from .routing import Check, Routes, open_routes
from .seam import Factory, Services
from .settings import Settings, SettingsError
from .state.handoffs import Handoffs
from .store import NewerFormatError
from .store.cached import CachedStore
from .support import tokens
from .support.errors import StoreError
from .support.metrics import Metrics
from .upstream import Upstream
from .web import login
from .web.app import App
from .web.gateway import Gateway

_REOPEN_AFTER = 1  # seconds


@dataclass(frozen=True)
class Proxy:
    url: str
    admin_token: str
    services: Services
    routes: Routes
    drain: Callable[[], Coroutine[None, None, None]]  # waits for the requests that are under way
    settled: Callable[
        [], Coroutine[None, None, None]
    ]  # waits until finished requests are in the store
    app: App

    @property
    def upstream(self) -> Upstream:
        return self.routes.default

    @asynccontextmanager
    async def beside(self, settings: Settings, command: ForCommand) -> AsyncIterator[Gateway]:
        """A second way in, with settings and upstreams of its own, and this proxy's store."""
        shared = self.services
        async with (
            open_routes(settings, command.check) as routes,
            open_pipeline(settings, command, shared.store, shared.metrics) as pipeline,
        ):
            yield self.app.gateway_to(pipeline, routes.route)


@dataclass(frozen=True)
class ForCommand:
    """What is different about a proxy that `run` or `wrap` has started."""

    tally: Factory | None  # one more feature
    check: Check | None
    routes: Sequence[RouteDef] = ()  # more of its own
    listener: socket.socket | None = None  # a port that is held for longer than it is served


@asynccontextmanager
async def serving(settings: Settings, command: ForCommand | None = None) -> AsyncIterator[Proxy]:
    """A running proxy. `SettingsError` says why one could not start."""
    async with AsyncExitStack() as stack:
        check = command.check if command else None
        routes = await stack.enter_async_context(open_routes(settings, check))
        pipeline = await stack.enter_async_context(open_pipeline(settings, command))
        app = App(pipeline, routes.route, command.routes if command else ())
        url = await stack.enter_async_context(app.listening(command.listener if command else None))
        if not command:  # whose proxy must not take the place of one that lasts
            stack.enter_context(login.published(settings, url))
        services, token = pipeline.services, app.access.token
        yield Proxy(url, token, services, routes, app.drain, pipeline.settled, app)


@asynccontextmanager
async def open_pipeline(
    settings: Settings,
    command: ForCommand | None = None,
    store: CachedStore | None = None,
    metrics: Metrics | None = None,
) -> AsyncIterator[Pipeline]:
    """Everything but the port."""
    async with AsyncExitStack() as stack:
        metrics = metrics or Metrics(dialect.name for dialect in DIALECTS)
        store = store or await stack.enter_async_context(_open_store(settings, metrics))
        rules, prices = _rules(settings, metrics), settings.all_prices()
        services = Services(settings, store, metrics, rules, Handoffs(store), prices)
        tokens.encoding()  # both load slowly, and the first request should not pay for that
        prices.of("gpt-5")
        started = [await stack.enter_async_context(start(services)) for start in FEATURES]
        features = [factory for factory in (*started, command and command.tally) if factory]
        pipeline = Pipeline(services, features, across_runs=bool(command))
        stack.push_async_callback(pipeline.settled)
        yield pipeline


@asynccontextmanager
async def _open_store(settings: Settings, metrics: Metrics) -> AsyncIterator[CachedStore]:
    backend, failed = settings.store(), partial(metrics.failed, "store")
    store = CachedStore(backend, failed, keep_text=settings.keep_text)

    async def opens() -> bool:
        try:
            await migration.open_store(backend, keep_text=settings.keep_text)
        except NewerFormatError as error:
            raise SettingsError(str(error)) from None
        except StoreError as error:
            failed(error)
            return False
        return True

    async def open_later() -> None:
        with suppress(SettingsError):  # every use of a newer store fails, and says why
            while not await opens():
                await asyncio.sleep(_REOPEN_AFTER)

    async with AsyncExitStack() as stack:
        stack.push_async_callback(backend.close)
        # A store that is down may yet come up, and requests need not wait for it.
        for work in [store.run] if await opens() else [store.run, open_later]:
            task = asyncio.create_task(work())
            stack.push_async_callback(asyncio.wait, [task])
            stack.callback(task.cancel)
        yield store


def _rules(settings: Settings, metrics: Metrics) -> Filter:
    policies, purifiers = plugins.load(settings.plugins)
    return Filter(
        tokens.count,
        tokens.saving,
        (*policies, *POLICIES),
        (*purifiers, *PURIFIERS),
        settings.exempt_tools,
        metrics.contain,
    )
