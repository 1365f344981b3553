"""The sessions of the lasting proxy. Each has its own pipeline, under /wrap/NAME/."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import logging
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from aiohttp import web
from yarl import URL

from ..server import ForCommand, Proxy
from ..settings import SettingsError
from ..support.logs import log
from ..web.gateway import Gateway
from .handover import write_private
from .home import POLL_INTERVAL, Address, Home, this_build
from .session import Session
from .tally import Counting, Tally

_IDLE = 600  # seconds after which a session's parts are closed, until its next request
_KEPT = 30 * 86_400  # seconds for which an unused session is remembered
_MOST_WARNINGS = 20
_FILE = "session.json"
# These belong to the store or to the process, so a session cannot have its own.
_SHARED = "retention_days ledger_days state_max_mb keep_text in_flight_mb admin_token"
_current: ContextVar[Tally | None] = ContextVar("tally")


@dataclass
class _Served:
    """A session, with the parts that serve it while it is in use."""

    session: Session
    file: Path
    tally: Tally | None = None  # only if this process has served it from its start
    gateway: Gateway | None = None
    parts: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    under_way: int = 0
    used: float = field(default_factory=time.time)

    async def close(self) -> None:
        self.gateway = None
        with contextlib.suppress(OSError):
            os.utime(self.file, (self.used, self.used))
        await self.parts.pop_all().aclose()


class Sessions:
    _proxy: Proxy

    def __init__(self, home: Home, address: Address) -> None:
        self._home, self._address, self._build = home, address, this_build()
        self._served: dict[str, _Served] = {}
        self._opening = asyncio.Lock()  # a session borrows the process's variables while it opens

    def routes(self) -> list[web.RouteDef]:
        session = "/wrap/{name:[0-9a-f]{32}}"
        return [
            web.get("/wrap", self._prove),
            web.put(session, self._begin),
            web.post(session, self._end),
            web.route("*", session + "/{rest:.*}", self._forward),
        ]

    @contextlib.asynccontextmanager
    async def beside(self, proxy: Proxy) -> AsyncIterator[None]:
        self._proxy = proxy
        log.addFilter(_keep_for_the_session)
        try:
            yield
        finally:
            for served in list(self._served.values()):
                await served.close()

    @property
    def are_busy(self) -> bool:
        return any(served.under_way for served in self._served.values())

    async def close_idle(self) -> None:
        for served in list(self._served.values()):
            if served.gateway and not served.under_way and time.time() > served.used + _IDLE:
                await served.close()

    async def _prove(self, request: web.Request) -> web.Response:
        proof = self._address.proof(request.query.get("challenge", ""))
        return web.json_response({"proof": proof, "pid": os.getpid(), "build": self._build})

    async def _begin(self, request: web.Request) -> web.Response:
        name, session = self._authorised(request), Session(**await request.json())
        ours, theirs = self._proxy.services.settings, session.settings()
        if ours.keep_text and not theirs.keep_text:
            raise web.HTTPConflict(text="it was started with keep_text; `leadrope stop` ends it")
        file = self._home.folder / name / _FILE
        served = _Served(session, file, None if file.exists() else Tally())
        await self._open(served)
        write_private(file, session.without_secrets().json())
        # One that was read from the disk lacks its secrets. It stays only to finish its requests.
        if earlier := self._served.get(name):
            self._served[f"{name} before"] = earlier
        self._served[name] = served
        self._forget_unused()
        return web.json_response(
            [n for n in _SHARED.split() if getattr(ours, n) != getattr(theirs, n)]
        )

    async def _end(self, request: web.Request) -> web.Response:
        served = self._served.get(self._authorised(request))
        if not (served and served.tally):
            raise web.HTTPNotFound
        deadline = time.monotonic() + 1  # a client may leave just before its last reply has ended
        while served.under_way and time.monotonic() < deadline:
            await asyncio.sleep(POLL_INTERVAL)
        if not served.under_way:
            await served.close()  # which also completes its accounts
        return web.Response(body=msgspec.json.encode(served.tally))

    async def _forward(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        served = self._served.get(name) or self._restore(name)
        _current.set(served.tally)
        served.under_way += 1
        try:
            gateway = served.gateway or await self._open(served)
            prefix = f"/wrap/{name}"
            inner = request.clone(rel_url=URL(request.raw_path.removeprefix(prefix), encoded=True))
            inner["prefix"] = prefix
            return await gateway.handle(inner)
        finally:
            served.under_way -= 1
            served.used = time.time()

    def _authorised(self, request: web.Request) -> str:
        """The session's name, for the user who can read the key's file."""
        given = request.headers.get("X-Key", "").encode(errors="replace")
        if not hmac.compare_digest(given, self._address.key.encode()):
            raise web.HTTPForbidden(text="only the user who started the proxy may do this")
        return request.match_info["name"]

    def _restore(self, name: str) -> _Served:
        file = self._home.folder / name / _FILE
        try:
            self._served[name] = _Served(Session.read(file), file)
        except (OSError, ValueError, TypeError):
            text = "Leadrope no longer knows this session. Resume it under `leadrope wrap`."
            raise web.HTTPBadRequest(text=text) from None
        return self._served[name]

    async def _open(self, served: _Served) -> Gateway:
        async with self._opening:
            if not served.gateway:
                counting = Counting(served.tally or Tally())
                command = ForCommand(lambda _: counting, named_upstreams_only=True)
                try:
                    with served.session.entered():
                        opened = self._proxy.beside(served.session.settings(), command)
                        served.gateway = await served.parts.enter_async_context(opened)
                except SettingsError as error:
                    raise web.HTTPBadRequest(text=str(error)) from None
            return served.gateway

    def _forget_unused(self) -> None:
        for file in self._home.folder.glob(f"*/{_FILE}"):
            served = self._served.get(file.parent.name)
            if file.stat().st_mtime < time.time() - _KEPT and not (served and served.gateway):
                self._served.pop(file.parent.name, None)
                shutil.rmtree(file.parent)


def _keep_for_the_session(record: logging.LogRecord) -> bool:
    """A warning is told when its session's command ends."""
    if (tally := _current.get(None)) and len(tally.warnings) < _MOST_WARNINGS:
        tally.warnings = list(dict.fromkeys([*tally.warnings, record.getMessage()]))
    return True
