"""Put the parts together, and serve them."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from leadrope.policies import recall
from leadrope.policies.filter import Filter
from leadrope.policies.history.messages import Call
from leadrope.policies.purify import PURIFIERS
from leadrope.policies.rules import POLICIES

from . import plugins
from .dialects.prompt import Reader
from .features import radio as radio_tools
from .features.budget import Budget
from .features.handoff import Audit
from .features.supervisor import Supervisor
from .features.window import Windows
from .job import Job
from .pipeline.decide import Decider, Refiner
from .pipeline.flow import HiddenTool, Pipeline
from .pipeline.ledger import Ledger
from .settings import Settings, SettingsError
from .state.conversations import Conversations
from .store import NewerFormatError, StoreError
from .store.cached import Journal
from .support import tokens
from .support.metrics import Metrics
from .support.prices import price_of
from .upstream import LONGEST_HEADER, Upstream
from .web import dashboard
from .web.api import Api
from .web.gateway import Gateway


@dataclass
class Proxy:
    gateway: Gateway
    journal: Journal
    audit: Audit
    url: str = ""
    draining: bool = False

    async def drain(self) -> None:
        """Fail `/readyz`, and wait for the requests that are under way."""
        self.draining = True
        while self.gateway.in_flight:
            await asyncio.wait(self.gateway.in_flight)

    async def settled(self) -> None:
        """Wait until the accounts of every finished request are stored."""
        await self.audit.settled()
        await self.journal.flush()


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[Proxy]:
    """A running proxy. `SettingsError` says why one could not start."""
    async with AsyncExitStack() as stack:
        metrics = Metrics()
        journal = await stack.enter_async_context(open_journal(settings, metrics))
        writer = asyncio.create_task(journal.run())
        stack.callback(writer.cancel)
        proxy = await _assemble(settings, metrics, journal, stack)
        stack.push_async_callback(proxy.settled)
        runner = web.AppRunner(
            _application(settings, proxy),
            access_log=None,
            handler_cancellation=True,
            auto_decompress=False,
            max_field_size=LONGEST_HEADER,
            max_line_size=LONGEST_HEADER,
            shutdown_timeout=1,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=4096).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise SettingsError(
                f"cannot listen on {settings.host}:{settings.port}: {cause}"
            ) from None
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        proxy.url = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        yield proxy


@asynccontextmanager
async def open_journal(settings: Settings, metrics: Metrics) -> AsyncIterator[Journal]:
    store = settings.store()
    try:
        try:
            await store.open()
        except NewerFormatError as error:
            raise SettingsError(str(error)) from None
        except StoreError as error:
            metrics.failed("store", error)  # it may yet come up, and requests need not wait for it
        yield Journal(store, lambda error: metrics.failed("store", error))
    finally:
        await store.close()


async def _assemble(
    settings: Settings, metrics: Metrics, journal: Journal, stack: AsyncExitStack
) -> Proxy:
    policies, purifiers = plugins.load(settings.plugins)
    rules = Filter(
        tokens.count,
        tokens.saving,
        (*policies, *POLICIES),
        (*purifiers, *PURIFIERS),
        settings.exempt_tools,
        metrics.contain,
    )
    tokens.encoding()  # both load slowly, and the first request should not pay for that
    price_of("gpt-5")
    upstream = Upstream(settings.upstream)
    stack.push_async_callback(upstream.close)

    radio = radio_tools.RadioTools(journal)
    # All are answered whatever the settings, since a conversation keeps the tools it began with.
    hidden = [
        HiddenTool(recall.TOOL, _recall),
        *(HiddenTool(t, radio.answer) for t in radio_tools.TOOLS),
    ]
    offered = (recall.TOOL,) * settings.recall + radio_tools.TOOLS * settings.radio
    conversations = Conversations(journal, settings, offered)
    audit = Audit(journal, metrics, conversations, settings)
    budget = Budget(journal, metrics, settings.run_token_budget, settings.run_cost_budget)

    refiners: list[Refiner] = [audit.restore_step, budget.warn]
    if settings.radio:
        refiners.append(radio.deliver)
    if settings.supervisor_model:
        supervisor = Supervisor(settings, upstream, journal, metrics, audit)
        refiners.insert(0, (await stack.enter_async_context(supervisor)).refine)

    pipeline = Pipeline(
        journal,
        metrics,
        Reader(settings.all_markers),
        conversations,
        Decider(journal, metrics, rules, refiners, slow=bool(settings.supervisor_model)),
        audit,
        budget,
        Windows(upstream, metrics),
        radio,
        {tool.spec.name: tool for tool in hidden},
    )
    ledger = Ledger(journal, metrics, audit, settings.supervisor_model)
    gateway = Gateway(settings, metrics, upstream, pipeline, ledger)
    metrics.in_flight.set_function(lambda: len(gateway.in_flight))
    return Proxy(gateway, journal, audit)


async def _recall(job: Job, call: Call) -> str:
    room = job.window - job.prompt.tokens + job.saved if job.window else recall.PAGE
    return await asyncio.to_thread(recall.answer, job.trace, call.values, room)


def _application(settings: Settings, proxy: Proxy) -> web.Application:
    async def metrics(_: web.Request) -> web.Response:
        text = generate_latest(proxy.gateway.metrics.registry)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return (
            web.Response(text="draining\n", status=503)
            if proxy.draining
            else web.Response(text="ok\n")
        )

    async def unknown(_: web.Request) -> web.Response:
        raise web.HTTPNotFound

    app = web.Application(client_max_size=(settings.max_body_mb << 20) + 1)
    app.add_routes(
        [
            web.get("/metrics", metrics),
            web.get("/healthz", health),
            web.get("/readyz", ready),
            *Api(settings, proxy.journal, proxy.audit).routes(),
            *dashboard.routes(settings, proxy.journal),
            web.route("*", "/_leadrope/{rest:.*}", unknown),
            web.route("*", "/{path:.*}", proxy.gateway.handle),
        ]
    )
    return app
