"""Start, use and stop the lasting proxy, from the side of a command."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
from dataclasses import dataclass, field

import aiohttp
import msgspec

from .home import Address, Home, Running, this_build
from .session import Session
from .tally import Tally

_PATIENCE = 30  # seconds
_GLANCE = 0.05
_WATCH = 2


class Unavailable(Exception):
    """Why the lasting proxy cannot do as it was asked."""


@dataclass
class Visit:
    """One `wrap`'s use of the proxy."""

    home: Home
    session: Session
    name: str = field(default_factory=lambda: secrets.token_hex(16))
    _pid: int = 0

    async def begin(self) -> tuple[str, list[str]]:
        """The proxy's URL, and what the user should know about it."""
        before, was_running = self.home.address(), self.home.is_occupied()
        address, self._pid, _ = await _start(self.home, self.session)
        differing = json.loads(await self._call("PUT", self.session.json()))
        notices = [f"the proxy keeps the {name} that it was started with" for name in differing]
        if before and before != address:
            notices.append(
                f"another program has taken {before.url}, and would get the keys of sessions that "
                "still use it: end any that are in the background, and resume them under `wrap`"
            )
        if notices or not was_running:
            notices.append(f"the proxy stays at {address.url} until you run `leadrope stop`")
        return address.url, notices

    async def watch(self) -> None:
        """Replace a proxy that was killed, and give any new one the secrets that the disk lacks."""
        while True:
            await asyncio.sleep(_WATCH)
            with contextlib.suppress(Unavailable, OSError):
                if self.home.wanted.exists() and not self.home.is_occupied():
                    await _start(self.home, self.session)
                if (running := await self.home.running()) and running.pid != self._pid:
                    self._pid = running.pid
                    await self._call("PUT", self.session.json())

    async def end(self) -> Tally | None:
        """None if the proxy that kept the tally has gone. The session itself can go on."""
        with contextlib.suppress(Unavailable, msgspec.DecodeError):
            return msgspec.json.decode(await self._call("POST"), type=Tally)
        return None

    async def _call(self, method: str, body: str = "") -> bytes:
        if not (running := await self.home.running()):
            raise Unavailable("it has stopped")
        url, key = f"{running.address.url}/wrap/{self.name}", {"X-Key": running.address.key}
        timeout = aiohttp.ClientTimeout(total=_PATIENCE)
        try:
            async with aiohttp.request(method, url, data=body, headers=key, timeout=timeout) as got:
                if not got.ok:
                    raise Unavailable(await got.text())
                return await got.read()
        except (aiohttp.ClientError, TimeoutError):
            raise Unavailable("it does not answer") from None


async def _start(home: Home, session: Session) -> Running:
    """Any number of commands may do this at once: the processes settle which of them stays."""
    process = None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while not (running := await home.running()) or running.build != this_build():
                process = process or _spawn(home, session)
                if process.poll():
                    raise Unavailable(f"it did not start; see {home.log}")
                await asyncio.sleep(_GLANCE)
            return running
    raise Unavailable("it does not answer, or an earlier version is still busy")


def _spawn(home: Home, session: Session) -> subprocess.Popen[bytes]:
    # One session's certificates and AWS identity must not become those of the others.
    shared = {k: v for k, v in os.environ.items() if not k.startswith(("SSL_CERT_", "AWS_"))}
    for folder in (home.folder.parent, home.folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.log.touch(mode=0o600)
    with home.log.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "leadrope.proxy.cli", "lasting-proxy"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=shared,
            start_new_session=True,
        )
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(session.json().encode())
    return process


async def stop(home: Home) -> Address | None:
    """Where the proxy was, if one was running."""
    running = None
    home.wanted.unlink(missing_ok=True)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while home.is_occupied():
                if found := await home.running():
                    running = found
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(found.pid, signal.SIGTERM)
                await asyncio.sleep(_GLANCE)
            return running.address if running else None
    raise Unavailable(f"it does not answer; end the process that holds {home.lock.lock_file}")
