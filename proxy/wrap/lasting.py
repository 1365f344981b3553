"""Start, use and stop the lasting proxy, from the side of a command."""

import asyncio
import contextlib
import os
import secrets
import subprocess
import sys
from dataclasses import asdict

import msgspec

from .home import PATIENCE, POLL_INTERVAL, Home, this_build
from .session import Session, shared_environment
from .tally import Tally

_WATCH = 2  # seconds between two looks at whether the proxy still runs


class Visit:
    """One `wrap`'s use of the proxy."""

    def __init__(self, home: Home, session: Session) -> None:
        self._home, self._session = home, session
        self.name = secrets.token_hex(16)

    async def begin(self) -> tuple[str, list[str]]:
        """The proxy's URL, and what the user should know about it. `OSError` says why not."""
        if sys.platform == "win32":
            raise OSError("it needs a Unix socket")
        before, has_started = self._home.last_url(), await self._start()
        url, differing = self._home.last_url(), await self._join()
        notices = [f"the proxy keeps the {name} that it was started with" for name in differing]
        if before not in ("", url):
            notices.append(
                f"another program has taken {before}, and would get the keys of sessions that "
                "still use it: end any that are running, and resume them under `wrap`"
            )
        if notices or has_started:
            notices.append(f"the proxy stays at {url} until you run `leadrope stop`")
        return url, notices

    async def watch(self) -> None:
        """Replace a proxy that was killed, and give any new one the secrets that the disk lacks."""
        while True:
            await asyncio.sleep(_WATCH)
            with contextlib.suppress(OSError):
                if self._home.last_url() and not self._home.is_occupied():
                    await self._start()
                await self._join()

    async def end(self) -> Tally | None:
        """None if the proxy that kept the tally has gone. The session itself can go on."""
        with contextlib.suppress(OSError, msgspec.ValidationError):
            return msgspec.convert(await self._home.ask("end", self.name), Tally)
        return None

    async def _join(self) -> list[str]:
        return list(await self._home.ask("begin", self.name, asdict(self._session), os.getpid()))

    async def _start(self) -> bool:
        """False if there was no need. Of processes that start at once, only one stays."""
        process = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                while not await self._is_served():
                    process = process or self._spawn()
                    if process.poll():
                        raise OSError(f"it did not start; see {self._home.log}")
                    await asyncio.sleep(POLL_INTERVAL)
                return process is not None
        raise OSError("it does not answer, or an earlier version is still busy")

    async def _is_served(self) -> bool:
        status = await self._home.status()
        return bool(status and status.phase == "serving" and status.build == this_build())

    def _spawn(self) -> subprocess.Popen[bytes]:
        for folder in (self._home.folder.parent, self._home.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._home.log.touch(mode=0o600)
        with self._home.log.open("ab") as log:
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
            pipe.write(self._session.json().encode())
        return process


async def stop(home: Home) -> list[str]:
    """The programs for whose sake the stopped proxy still holds its port."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            while home.is_occupied():
                with contextlib.suppress(OSError):  # it is just starting, or just ending
                    await home.ask("stop")
                    if (status := await home.status()) and status.phase == "stopped":
                        return list(await home.ask("users"))
                await asyncio.sleep(POLL_INTERVAL)
            return []
    raise OSError(f"end the process that holds {home.lock.lock_file}")
