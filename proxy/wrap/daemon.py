"""The lasting proxy: one process for each store, which serves every `wrap` on one port."""

import asyncio
import contextlib
import os
import random
import signal
import socket
import time
from collections.abc import Callable
from typing import Any

import msgspec
from yarl import URL

from ..server import ForCommand, serving
from ..settings import Settings
from ..web import login
from .files import write_private
from .home import PATIENCE, POLL_INTERVAL, Home, Phase, Status, this_build
from .keys import refuse_unnamed
from .session import Session
from .sessions import Sessions

# These lie below the ports that systems hand out. Each user draws one, so that theirs differ.
_PORTS = range(20_000, 32_768)
_GRACE = 10  # seconds for the requests that are under way when it is stopped
_HANDOVER = 300  # seconds to wait for an idle moment, before it makes way for a new version
_CHECK_INTERVAL = 0.25  # seconds
_HOLD_INTERVAL = 2  # seconds between two looks at whether the port must still be held


async def serve(first: Session, started: Callable[[], None]) -> None:
    """`first` gives the settings that all sessions share, such as those of the store."""
    given = first.settings()
    home = Home(given)
    state = str(home.folder.parent) if given.state_folder else given.state
    unused = {"plugins": (), "mcp_servers": {}, "aws_signing": False, "upstreams": {}}
    # The radio's routes serve whichever sessions have one.
    settings = first.settings(**unused, state=state, radio=True)
    os.chdir(os.sep)  # or the first command's folder could not be unmounted
    if await _take_over(home):
        with _listener(home) as listener:
            os.truncate(home.log, 0)
            await _Daemon(home, listener).live(settings, started)
        home.lock.release()  # at once, so that a successor leaves the port free for only a moment


class _Daemon:
    def __init__(self, home: Home, listener: socket.socket) -> None:
        self._home, self._listener, self._url = home, listener, home.last_url()
        self._sessions = Sessions(home, self._url)
        self._phase: Phase = "starting"
        self._must_stop = False
        self._must_end = asyncio.Event()  # also to give up the port
        self._end_by = 0.0  # until then, it waits for an idle moment

    async def live(self, settings: Settings, started: Callable[[], None]) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._end_within, 0)
        with contextlib.closing(await self._home.answer_with(self._act)):
            await self._serve(settings, started)
            await self._hold_port()

    async def _act(self, request: list[Any]) -> object:
        match request:
            case ["status"]:
                return Status(self._phase, self._url, os.getpid(), this_build())
            case ["begin", name, session, pid] if self._phase == "serving":
                return await self._sessions.begin(name, Session.of(session), pid)
            case ["end", name]:
                return msgspec.to_builtins(await self._sessions.end(name))
            case ["stop"]:
                self._must_stop = True
                return None
            case ["users"]:
                return self._sessions.users()
            case ["make way", build]:
                if will := self._must_stop or self._must_end.is_set() or build != this_build():
                    self._end_within(_HANDOVER)
                return will
        raise OSError(f"it is {self._phase}")

    def _end_within(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._end_by = min(self._end_by, deadline) if self._must_end.is_set() else deadline
        self._must_end.set()

    def _goes_on(self) -> bool:
        if self._must_stop or not self._home.address.exists():
            return False
        is_finishing = self._sessions.are_busy and time.monotonic() < self._end_by
        return is_finishing or not self._must_end.is_set()

    async def _serve(self, settings: Settings, started: Callable[[], None]) -> None:
        command = ForCommand(None, refuse_unnamed, self._sessions.routes(), self._listener)
        async with contextlib.AsyncExitStack() as stack:
            proxy = await stack.enter_async_context(serving(settings, command))
            started()
            await stack.enter_async_context(self._sessions.beside(proxy))
            stack.enter_context(login.published(settings, proxy.url))
            self._phase = "serving"
            while self._goes_on():
                if settings.state_folder and not login.address(settings):  # a `serve` came and went
                    stack.enter_context(login.published(settings, proxy.url))
                await self._sessions.close_idle()
                await asyncio.sleep(_CHECK_INTERVAL)
            self._phase = "stopping"
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(proxy.drain(), _GRACE)

    async def _hold_port(self) -> None:
        """An agent that still runs would send its key to whichever program took the port next."""
        loop = asyncio.get_running_loop()
        with contextlib.closing(await loop.create_server(_HangUp, sock=self._listener.dup())):
            while not self._must_end.is_set() and self._sessions.users():
                self._phase = "stopped"
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._must_end.wait(), _HOLD_INTERVAL)


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


async def _take_over(home: Home) -> bool:
    """Become the one proxy, unless one of this version serves already."""
    last_heard = time.monotonic()
    while time.monotonic() < last_heard + PATIENCE:
        with contextlib.suppress(OSError):
            if not await home.ask("make way", this_build()):
                return False
            last_heard = time.monotonic()
        with contextlib.suppress(TimeoutError):
            home.lock.acquire(timeout=POLL_INTERVAL)
            return True
    return False


def _listener(home: Home) -> socket.socket:
    """On the port from last time, unless another program has taken it."""
    last = URL(home.last_url()).port
    for port in filter(None, (last, *random.sample(_PORTS, 100))):
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError:
            continue
        write_private(home.address, f"http://127.0.0.1:{port}")
        return listener
    raise OSError("no port is free")
