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
from .handover import write_private
from .home import Address, Home, this_build
from .session import Session
from .sessions import Sessions

# Below the ports that systems hand out, and by chance, so that two users' proxies differ.
_PORTS = range(20_000, 32_768)
_GRACE = 10  # seconds for the requests that are under way when it is stopped
_HANDOVER = 300
_GLANCE = 0.05
_ROUND = 2


async def serve(
    first: Session, signals: asyncio.Queue[signal.Signals], started: Callable[[], None]
) -> None:
    unused = {"plugins": (), "mcp_servers": {}, "aws_signing": False, "upstreams": {}}
    home = Home(first.settings())
    if not await _take_over(home, signals):
        return
    os.truncate(home.log, 0)
    address = _address(home)
    state = first.settings().state
    state = state if "://" in state else str(home.folder.parent)
    settings = first.settings(**unused, port=address.port, state=state)
    os.chdir(os.sep)  # or the first command's folder could not be unmounted
    sessions = Sessions(home, address)
    nowhere = ForCommand(None, named_upstreams_only=True, routes=sessions.routes())
    async with serving(settings, nowhere) as proxy, sessions.beside(proxy):
        started()
        home.wanted.touch(mode=0o600)
        caught = None
        while not caught and home.wanted.exists():  # without its folder, nothing could stop it
            with contextlib.suppress(TimeoutError):
                caught = await asyncio.wait_for(signals.get(), _ROUND)
            await sessions.close_idle()
        # For a new version it goes on serving, until it can leave without breaking a reply.
        deadline = time.monotonic() + _HANDOVER
        while caught == signal.SIGINT and sessions.are_busy and time.monotonic() < deadline:
            await asyncio.sleep(_GLANCE)
        home.wanted.unlink(missing_ok=True)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(proxy.drain(), _GRACE)


async def _take_over(home: Home, signals: asyncio.Queue[signal.Signals]) -> bool:
    """Become the one proxy, in place of another version's. False if this version's is there."""
    deadline = time.monotonic() + 2 * _HANDOVER
    while time.monotonic() < deadline and signals.empty() and home.folder.is_dir():
        if running := await home.running():
            if running.build == this_build():
                return False
            with contextlib.suppress(ProcessLookupError):
                os.kill(running.pid, signal.SIGINT)
        with contextlib.suppress(Timeout):
            home.lock.acquire(timeout=_GLANCE)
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
