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
from .home import GLANCE, Address, Home, this_build
from .session import Session
from .tally import Counting, Tally

_IDLE = 600  # seconds after which a session's parts are closed, until its next request
_KEPT = 30 * 86_400  # seconds for which an unused session is remembered
_MOST_WARNINGS = 20
_FILE = "session.json"
_SHARED = "retention_days ledger_days state_max_mb keep_text in_flight_mb admin_token"
_current: ContextVar[Tally | None] = ContextVar("tally")


@dataclass
class _Guest:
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
        self._guests: dict[str, _Guest] = {}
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
            for guest in list(self._guests.values()):
                await guest.close()

    @property
    def are_busy(self) -> bool:
        return any(guest.under_way for guest in self._guests.values())

    async def close_idle(self) -> None:
        for guest in list(self._guests.values()):
            if guest.gateway and not guest.under_way and time.time() > guest.used + _IDLE:
                await guest.close()

    async def _prove(self, request: web.Request) -> web.Response:
        proof = self._address.proof(request.query.get("challenge", ""))
        return web.json_response({"proof": proof, "pid": os.getpid(), "build": self._build})

    async def _begin(self, request: web.Request) -> web.Response:
        name, session = self._authorised(request), Session(**await request.json())
        ours, theirs = self._proxy.services.settings, session.settings()
        if ours.keep_text and not theirs.keep_text:
            raise web.HTTPConflict(text="it was started with keep_text; `leadrope stop` ends it")
        file = self._home.folder / name / _FILE
        guest = _Guest(session, file, None if file.exists() else Tally())
        await self._open(guest)
        write_private(file, session.without_secrets().json())
        if earlier := self._guests.get(name):  # it came from the disk, and so lacks its secrets
            self._guests[f"{name} before"] = earlier
        self._guests[name] = guest
        self._forget_unused()
        return web.json_response(
            [n for n in _SHARED.split() if getattr(ours, n) != getattr(theirs, n)]
        )

    async def _end(self, request: web.Request) -> web.Response:
        guest = self._guests.get(self._authorised(request))
        if not (guest and guest.tally):
            raise web.HTTPNotFound
        deadline = time.monotonic() + 1  # a client may leave just before its last reply has ended
        while guest.under_way and time.monotonic() < deadline:
            await asyncio.sleep(GLANCE)
        if not guest.under_way:
            await guest.close()  # which also completes its accounts
        return web.Response(body=msgspec.json.encode(guest.tally))

    async def _forward(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        guest = self._guests.get(name) or self._restore(name)
        _current.set(guest.tally)
        guest.under_way += 1
        try:
            gateway = guest.gateway or await self._open(guest)
            prefix = f"/wrap/{name}"
            inner = request.clone(rel_url=URL(request.raw_path.removeprefix(prefix), encoded=True))
            inner["prefix"] = prefix
            return await gateway.handle(inner)
        finally:
            guest.under_way -= 1
            guest.used = time.time()

    def _authorised(self, request: web.Request) -> str:
        """The session's name, for the user who can read the key's file."""
        given = request.headers.get("X-Key", "").encode(errors="replace")
        if not hmac.compare_digest(given, self._address.key.encode()):
            raise web.HTTPForbidden(text="only the user who started the proxy may do this")
        return request.match_info["name"]

    def _restore(self, name: str) -> _Guest:
        file = self._home.folder / name / _FILE
        try:
            self._guests[name] = _Guest(Session.read(file), file)
        except (OSError, ValueError, TypeError):
            text = "Leadrope no longer knows this session. Resume it under `leadrope wrap`."
            raise web.HTTPBadRequest(text=text) from None
        return self._guests[name]

    async def _open(self, guest: _Guest) -> Gateway:
        async with self._opening:
            if not guest.gateway:
                counting = Counting(guest.tally or Tally())
                command = ForCommand(lambda _: counting, named_upstreams_only=True)
                try:
                    with guest.session.entered():
                        opened = self._proxy.beside(guest.session.settings(), command)
                        guest.gateway = await guest.parts.enter_async_context(opened)
                except SettingsError as error:
                    raise web.HTTPBadRequest(text=str(error)) from None
            return guest.gateway

    def _forget_unused(self) -> None:
        for file in self._home.folder.glob(f"*/{_FILE}"):
            guest = self._guests.get(file.parent.name)
            if file.stat().st_mtime < time.time() - _KEPT and not (guest and guest.gateway):
                self._guests.pop(file.parent.name, None)
                shutil.rmtree(file.parent)


def _keep_for_the_session(record: logging.LogRecord) -> bool:
    """A warning is told when its session's command ends."""
    if (tally := _current.get(None)) and len(tally.warnings) < _MOST_WARNINGS:
        tally.warnings = list(dict.fromkeys([*tally.warnings, record.getMessage()]))
    return True
