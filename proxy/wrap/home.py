"""The private folder by which this user's commands find the lasting proxy, and know it."""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import secrets
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import aiohttp
from filelock import FileLock, Timeout

from ..settings import Settings
from .handover import write_private

PATIENCE = 30  # seconds to wait for the proxy to start, to answer or to stop
POLL_INTERVAL = 0.05
_PROOF_TIMEOUT = aiohttp.ClientTimeout(total=5)
_TIMEOUT = aiohttp.ClientTimeout(total=PATIENCE)


class Unavailable(OSError):
    """Why the lasting proxy cannot do as it was asked."""


@dataclass(frozen=True)
class Address:
    port: int
    key: str  # whoever can read it may add sessions

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def proof(self, challenge: str) -> str:
        """The port is part of it, so that a stranger cannot pass on the real proxy's answer."""
        return hmac.digest(self.key.encode(), f"{self.port} {challenge}".encode(), "sha256").hex()


class Running(NamedTuple):
    address: Address
    pid: int
    build: str

    async def call(self, method: str, path: str, body: str = "") -> bytes:
        url, key = f"{self.address.url}/wrap{path}", {"X-Key": self.address.key}
        try:
            async with aiohttp.request(
                method, url, data=body, headers=key, timeout=_TIMEOUT
            ) as reply:
                if not reply.ok:
                    raise Unavailable(await reply.text())
                return await reply.read()
        except (aiohttp.ClientError, TimeoutError):
            raise Unavailable("it does not answer") from None


class Home:
    def __init__(self, settings: Settings) -> None:
        if settings.state_folder:
            self.folder = settings.state_folder.absolute() / "wrap"
        else:
            name = hashlib.sha256(settings.state.rpartition("@")[2].encode()).hexdigest()[:12]
            self.folder = Path(Settings().state, f"wrap-{name}").absolute()
        self.log = self.folder / "proxy.log"
        self.wanted = self.folder / "wanted"  # the proxy ends when this file goes
        self.outdated = self.folder / "outdated"  # asks it to make way for another version
        self.lock = FileLock(self.folder / "lock", mode=0o600)  # the proxy holds it while it lives

    def address(self) -> Address | None:
        try:
            return Address(**json.loads((self.folder / "address.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def publish(self, address: Address) -> None:
        write_private(self.folder / "address.json", json.dumps(asdict(address)))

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

    async def running(self) -> Running | None:
        """The proxy, if it proves that it has the key. Any program may have taken its port."""
        if not (self.wanted.exists() and self.is_occupied() and (address := self.address())):
            return None
        challenge = secrets.token_hex()
        url = f"{address.url}/wrap?challenge={challenge}"
        try:
            async with aiohttp.request(
                "GET", url, allow_redirects=False, timeout=_PROOF_TIMEOUT
            ) as reply:
                answer = await reply.json()
        except (aiohttp.ClientError, TimeoutError, ValueError):
            return None
        match answer:
            case {"proof": proof, "pid": pid, "build": build} if proof == address.proof(challenge):
                return Running(address, pid, build)
        return None


@cache
def this_build() -> str:
    """It differs after any upgrade, also one that keeps the version's number."""
    package = Path(__file__).parents[1]
    sources = (*package.rglob("*.py"), *package.with_name("policies").rglob("*.py"))
    return f"{package} {max(map(os.path.getmtime, sources))}"
