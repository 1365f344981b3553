"""Start, use and stop the lasting proxy, from the side of a command."""

from __future__ import annotations

import asyncio
import contextlib
import json
import secrets
import subprocess
import sys
import time
from dataclasses import dataclass, field

import msgspec

from .home import PATIENCE, POLL_INTERVAL, Home, Running, Unavailable, this_build
from .session import Session, shared_environment
from .tally import Tally

_WATCH = 2  # seconds between two looks at whether the proxy still runs


@dataclass
class Visit:
    """One `wrap`'s use of the proxy."""

    home: Home
    session: Session
    name: str = field(default_factory=lambda: secrets.token_hex(16))
    _pid: int = 0

    async def begin(self) -> tuple[str, list[str]]:
        """The proxy's URL, and what the user should know about it. `OSError` says why not."""
        before, was_running = self.home.address(), self.home.is_occupied()
        running = await _start(self.home, self.session)
        url, differing = running.address.url, json.loads(await self._join(running))
        notices = [f"the proxy keeps the {name} that it was started with" for name in differing]
        if before and before.url != url:
            notices.append(
                f"another program has taken {before.url}, and would get the keys of sessions that "
                "still use it: end any that are running, and resume them under `wrap`"
            )
        if notices or not was_running:
            notices.append(f"the proxy stays at {url} until you run `leadrope stop`")
        return url, notices

    async def watch(self) -> None:
        """Replace a proxy that was killed, and give any new one the secrets that the disk lacks."""
        while True:
            await asyncio.sleep(_WATCH)
            with contextlib.suppress(OSError):
                if self.home.wanted.exists() and not self.home.is_occupied():
                    await _start(self.home, self.session)
                if (running := await self.home.running()) and running.pid != self._pid:
                    await self._join(running)

    async def end(self) -> Tally | None:
        """None if the proxy that kept the tally has gone. The session itself can go on."""
        with contextlib.suppress(OSError):
            if running := await self.home.running():
                return msgspec.json.decode(await running.call("POST", f"/{self.name}"), type=Tally)
        return None

    async def _join(self, running: Running) -> bytes:
        self._pid = running.pid
        return await running.call("PUT", f"/{self.name}", self.session.json())


async def _start(home: Home, session: Session) -> Running:
    """Any number of commands may do this at once: the processes settle which of them stays."""
    process = None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            while not (running := await home.running()) or running.build != this_build():
                process = process or _spawn(home, session)
                if process.poll():
                    raise Unavailable(f"it did not start; see {home.log}")
                await asyncio.sleep(POLL_INTERVAL)
            return running
    raise Unavailable("it does not answer, or an earlier version is still busy")


def _spawn(home: Home, session: Session) -> subprocess.Popen[bytes]:
    for folder in (home.folder.parent, home.folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.log.touch(mode=0o600)
    with home.log.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "leadrope.proxy.cli", "lasting-proxy"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=shared_environment(),
            start_new_session=True,
        )
    assert process.stdin
    with process.stdin as pipe:
        pipe.write(session.json().encode())
    return process


async def stop(home: Home) -> bool:
    """Only a user who may write to its folder can stop the proxy. False if none was running."""
    home.wanted.unlink(missing_ok=True)
    was_running, deadline = home.is_occupied(), time.monotonic() + PATIENCE
    while home.is_occupied():
        if time.monotonic() > deadline:
            raise Unavailable(f"end the process that holds {home.lock.lock_file}")
        home.wanted.unlink(missing_ok=True)  # it may only just have started
        await asyncio.sleep(POLL_INTERVAL)
    return was_running
