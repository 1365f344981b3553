"""The sessions of the lasting proxy. Each has its own pipeline, under /wrap/NAME/."""

import asyncio
import contextlib
import json
import logging
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web
from yarl import URL

from ..server import ForCommand, Proxy
from ..settings import SettingsError
from ..support.logs import log
from ..web.gateway import Gateway
from .files import settings_file, write_private
from .home import POLL_INTERVAL, Home
from .keys import refuse_unnamed
from .session import Session
from .tally import Counting, Tally
from .users import users

_IDLE = 600  # seconds after which a session's parts are closed, until its next request
_KEPT = 30 * 86_400  # seconds for which an unused session is remembered
_MOST_WARNINGS = 20
_FILE = "session.json"
# These belong to the store or to the process, so a session cannot have its own.
_SHARED = "retention_days ledger_days state_max_mb keep_text in_flight_mb admin_token"
_current: ContextVar[Tally | None] = ContextVar("tally")


@dataclass(eq=False)
class _Served:
    """A session, with the parts that serve it while it is in use."""

    session: Session
    file: Path
    command: int = 0  # the pid of its `wrap`, while that runs
    tally: Tally | None = None  # only if this process has served it from its start
    gateway: Gateway | None = None
    parts: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    under_way: int = 0
    used: float = field(default_factory=time.time)


class Sessions:
    _proxy: Proxy

    def __init__(self, home: Home, url: str) -> None:
        self._home, self._url = home, url
        self._served: dict[str, _Served] = {}
        self._open: set[_Served] = set()
        self._settings_files: dict[str, contextlib.ExitStack] = {}
        self._opening = asyncio.Lock()  # a session borrows the process's variables while it opens

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", "/wrap/{name:[0-9a-f]{32}}/{rest:.*}", self._forward)]

    @contextlib.asynccontextmanager
    async def beside(self, proxy: Proxy) -> AsyncIterator[None]:
        self._proxy = proxy
        log.addFilter(_keep_for_the_session)
        for file in self._home.folder.glob(f"*/{_FILE}"):
            with contextlib.suppress(OSError, ValueError):  # it is damaged
                session = Session.of(json.loads(file.read_bytes()))
                self._add(_Served(session, file, used=file.stat().st_mtime))
        try:
            yield
        finally:
            for held in self._settings_files.values():
                held.close()
            for served in list(self._open):
                await self._close(served)

    async def begin(self, name: str, session: Session, command: int) -> list[str]:
        """The settings that it cannot have. To begin the same session again changes nothing."""
        ours, theirs = self._proxy.services.settings, session.settings()
        if ours.keep_text and not theirs.keep_text:
            raise OSError("it was started with keep_text; `leadrope stop` ends it")
        earlier = self._served.get(name)
        if not earlier or earlier.session.lacks_secrets:
            file = self._home.folder / name / _FILE
            served = _Served(session, file, command, None if earlier else Tally())
            await self._gateway(served)
            file.parent.mkdir(mode=0o700, exist_ok=True)
            write_private(file, session.without_secrets().json())
            self._add(served)
            self._forget_unused()
        return [each for each in _SHARED.split() if getattr(ours, each) != getattr(theirs, each)]

    async def end(self, name: str) -> Tally | None:
        if not (served := self._served.get(name)):
            return None
        served.command = 0
        deadline = time.monotonic() + 1  # a client may leave just before its last reply has ended
        while served.under_way and time.monotonic() < deadline:
            await asyncio.sleep(POLL_INTERVAL)
        if not served.under_way:
            await self._close(served)  # which also completes its accounts
        return served.tally

    @property
    def are_busy(self) -> bool:
        return any(served.under_way for served in self._open)

    async def close_idle(self) -> None:
        for served in list(self._open):
            if not served.under_way and time.time() > served.used + _IDLE:
                await self._close(served)

    def users(self) -> list[str]:
        """The programs that may still call the proxy's port."""
        every = self._served.values()
        homes = {each.session.environment.get("HOME") for each in every if each.session.overlay}
        return users(self._url, {each.command for each in every}, homes)

    async def _forward(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        if not (served := self._served.get(name)):
            text = "Leadrope no longer knows this session. Resume it under `leadrope wrap`."
            raise web.HTTPBadRequest(text=text)
        _current.set(served.tally)
        served.under_way += 1
        try:
            gateway = served.gateway or await self._gateway(served)
            prefix = f"/wrap/{name}"
            inner = request.clone(rel_url=URL(request.raw_path.removeprefix(prefix), encoded=True))
            inner["prefix"] = prefix
            return await gateway.handle(inner)
        except SettingsError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        finally:
            served.under_way -= 1
            served.used = time.time()

    def _add(self, served: _Served) -> None:
        folder, name = served.file.parent, served.file.parent.name
        self._served[name] = served
        if held := self._settings_files.get(name):
            held.close()
        held = self._settings_files[name] = contextlib.ExitStack()
        if overlay := served.session.overlay:
            url = f"{self._url}/wrap/{name}"
            held.enter_context(settings_file(folder, overlay, url, served.session.variables()))

    def _forget_unused(self) -> None:
        for name, served in list(self._served.items()):
            if served.used < time.time() - _KEPT and not served.command:
                del self._served[name]
                self._settings_files.pop(name).close()
                shutil.rmtree(served.file.parent, ignore_errors=True)

    async def _gateway(self, served: _Served) -> Gateway:
        async with self._opening:
            if not served.gateway:
                counting = Counting(served.tally or Tally())
                command = ForCommand(lambda _: counting, refuse_unnamed)
                with served.session.entered():
                    opened = self._proxy.beside(served.session.settings(), command)
                    served.gateway = await served.parts.enter_async_context(opened)
                self._open.add(served)
            return served.gateway

    async def _close(self, served: _Served) -> None:
        served.gateway = None
        self._open.discard(served)
        with contextlib.suppress(OSError):
            os.utime(served.file, (served.used, served.used))
        await served.parts.pop_all().aclose()


def _keep_for_the_session(record: logging.LogRecord) -> bool:
    """A warning is told when its session's command ends."""
    if (tally := _current.get(None)) and len(tally.warnings) < _MOST_WARNINGS:
        tally.warnings = list(dict.fromkeys([*tally.warnings, record.getMessage()]))
    return True
