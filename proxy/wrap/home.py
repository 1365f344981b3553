"""The private folder by which this user's commands find the lasting proxy, and talk to it.

They talk through a socket in that folder, which no other user can open or replace. A request is a
JSON list of a verb and its arguments, and the answer is any JSON value.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import socket
from collections.abc import Awaitable, Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout
from pydantic import SecretStr

from ..settings import Settings, SettingsError

PATIENCE = 30  # seconds to wait for the proxy to start, to answer or to stop
POLL_INTERVAL = 0.05
_SOCKET = "control"

Phase = Literal["starting", "serving", "stopping", "stopped"]


class Status(NamedTuple):
    phase: Phase
    url: str
    pid: int
    build: str


class Home:
    def __init__(self, settings: Settings) -> None:
        if settings.state_folder:
            self.folder = settings.state_folder.absolute() / "wrap"
        else:
            name = hashlib.sha256(settings.state.rpartition("@")[2].encode()).hexdigest()[:12]
            self.folder = Path(Settings().state, f"wrap-{name}").absolute()
        self.log = self.folder / "proxy.log"
        self.address = self.folder / "address"  # the proxy's URL, kept from one start to the next
        self.lock = FileLock(self.folder / "lock", mode=0o600)  # the proxy holds it while it lives

    def last_url(self) -> str:
        return self.address.read_text("utf-8") if self.address.exists() else ""

    def is_first_time(self, notice: str) -> bool:
        """Whether the user has yet to be told this. From now on, they have been."""
        is_new = not (self.folder / notice).exists()
        (self.folder / notice).touch(mode=0o600)
        return is_new

    def is_occupied(self) -> bool:
        try:
            if self.folder.is_dir():
                self.lock.acquire(blocking=False)
                self.lock.release()
        except Timeout:
            return True
        return False

    async def status(self) -> Status | None:
        with contextlib.suppress(OSError):
            return Status(*await self.ask("status"))
        return None

    async def ask(self, *request: object) -> Any:
        """`OSError` says why the proxy has not done it."""
        with socket.socket(socket.AF_UNIX) as connection:
            with _inside(self.folder):
                connection.connect(_SOCKET)
            reader, writer = await asyncio.open_unix_connection(sock=connection.dup())
        with contextlib.closing(writer), contextlib.suppress(TimeoutError, ValueError):
            writer.write(json.dumps(request, default=SecretStr.get_secret_value).encode())
            writer.write_eof()
            answer, refusal = json.loads(await asyncio.wait_for(reader.read(), PATIENCE))
            if refusal:
                raise OSError(refusal)
            return answer
        raise OSError("it does not answer")

    async def answer_with(self, act: Callable[[list[Any]], Awaitable[object]]) -> asyncio.Server:
        """The proxy's side of `ask`."""

        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer):
                try:
                    reply = await act(json.loads(await reader.read())), ""
                except (OSError, SettingsError) as error:
                    reply = None, str(error)
                writer.write(json.dumps(reply).encode())

        with _inside(self.folder):
            server = await asyncio.start_unix_server(answer, _SOCKET)
        (self.folder / _SOCKET).chmod(0o600)
        return server


@contextlib.contextmanager
def _inside(folder: Path) -> Iterator[None]:
    """A socket's path may have only about 100 bytes, so it is named from inside its folder.

    `contextlib.chdir` would fail once the command had deleted the folder that it was started in.
    """
    here = os.open(os.curdir, os.O_RDONLY)
    try:
        os.chdir(folder)
        yield
    finally:
        os.chdir(here)
        os.close(here)


@cache
def this_build() -> str:
    """It differs after any upgrade, also one that keeps the version's number."""
    package = Path(__file__).parents[1]
    sources = (*package.rglob("*.py"), *package.with_name("policies").rglob("*.py"))
    return f"{package} {max(map(os.path.getmtime, sources))}"
