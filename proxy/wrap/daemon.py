"""The lasting proxy: one process for each store, which serves every `wrap` on one port."""

from __future__ import annotations

import asyncio
import contextlib
import os
import random
import secrets
import signal
import socket
import time
from collections.abc import Callable

from filelock import Timeout

from ..server import ForCommand, serving
from ..web import login
from .handover import write_private
from .home import PATIENCE, POLL_INTERVAL, Address, Home, this_build
from .session import Session
from .sessions import Sessions

# These lie below the ports that systems hand out. Each user draws one, so that theirs differ.
_PORTS = range(20_000, 32_768)
_GRACE = 10  # seconds for the requests that are under way when it is stopped
_HANDOVER = 300  # seconds to wait for an idle moment, before it makes way for a new version
_CHECK_INTERVAL = 0.25  # seconds


async def serve(first: Session, started: Callable[[], None]) -> None:
    """`first` gives the settings that all sessions share, such as those of the store."""
    given = first.settings()
    home = Home(given)
    if not await _take_over(home):
        return
    os.truncate(home.log, 0)
    address = _address(home)
    state = str(home.folder.parent) if given.state_folder else given.state
    unused = {"plugins": (), "mcp_servers": {}, "aws_signing": False, "upstreams": {}}
    # The radio's routes serve whichever sessions have one.
    settings = first.settings(**unused, port=address.port, state=state, radio=True)
    os.chdir(os.sep)  # or the first command's folder could not be unmounted
    sessions = Sessions(home, address)
    only_sessions = ForCommand(None, named_upstreams_only=True, routes=sessions.routes())
    async with contextlib.AsyncExitStack() as stack:
        proxy = await stack.enter_async_context(serving(settings, only_sessions))
        await stack.enter_async_context(sessions.beside(proxy))
        stack.enter_context(login.published(settings, proxy.url))
        started()
        home.outdated.unlink(missing_ok=True)
        home.wanted.touch(mode=0o600)
        signal.signal(signal.SIGTERM, lambda *_: home.wanted.unlink(missing_ok=True))
        while home.wanted.exists() and not home.outdated.exists():
            await asyncio.sleep(_CHECK_INTERVAL)
            await sessions.close_idle()
            if settings.state_folder and not login.address(settings):  # a `serve` came and went
                stack.enter_context(login.published(settings, proxy.url))
        deadline = time.monotonic() + _HANDOVER
        while home.wanted.exists() and sessions.are_busy and time.monotonic() < deadline:
            await asyncio.sleep(POLL_INTERVAL)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(proxy.drain(), _GRACE)


async def _take_over(home: Home) -> bool:
    """Become the one proxy, in place of another version's. False if that is not to be."""
    last_heard = time.monotonic()
    while time.monotonic() < last_heard + PATIENCE:
        if running := await home.running():
            if running.build == this_build():
                return False
            home.outdated.touch(mode=0o600)
            last_heard = time.monotonic()
        with contextlib.suppress(Timeout):
            home.lock.acquire(timeout=POLL_INTERVAL)
            return True
    return False


def _address(home: Home) -> Address:
    """The one from last time, unless another program has taken its port."""
    address = before = home.address()
    while not (address and _is_free(address.port)):
        address = Address(random.choice(_PORTS), secrets.token_hex())
    if before and before != address:
        # An agent reads these again when it brings a session back, and must not call the stranger.
        for file in home.folder.glob("*/settings.json"):
            write_private(file, file.read_text("utf-8").replace(before.url, address.url))
    home.publish(address)
    return address


def _is_free(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False
