"""A real Valkey or Redis server on a free loopback port, which a test may stop and restart."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self
from unittest.mock import patch

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from leadrope.proxy.store import valkey
from tests.support.ports import reserved_port

_REAL_TIMEOUT = valkey.TIMEOUT


class ValkeyServer:
    """Use as `with ValkeyServer(tmp_path) as server`. Its data survives `stop` and `start`."""

    process: subprocess.Popen[bytes]

    def __init__(self, directory: Path, password: str = "") -> None:
        self.program = _find_program()
        self.directory = directory
        self.password = password
        self._held = ExitStack()
        self.port = self._held.enter_context(reserved_port())
        self.url = f"valkey://{f':{password}@' if password else ''}127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        # On a busy machine, a healthy server can take longer than the store would wait for it.
        self._held.enter_context(patch.object(valkey, "TIMEOUT", 30))
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._held.close()

    def client(self) -> redis.Redis:
        return redis.Redis(
            "127.0.0.1", self.port, password=self.password or None, retry=Retry(NoBackoff(), 0)
        )

    def start(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        options = {
            "bind": "127.0.0.1",
            "port": self.port,
            "dir": self.directory,
            "logfile": "server.log",
            "appendonly": "yes",
            "appendfsync": "no",  # A kill loses no write, so none need wait for the disk.
            "save": "",
            "requirepass": self.password,
        }
        flags = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
        self.process = subprocess.Popen([self.program, *flags])
        deadline = time.monotonic() + 20
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(redis.ConnectionError), self.client() as client:
                client.ping()
                return
            time.sleep(0.01)
        self.stop()
        raise RuntimeError(f"{self.program} did not start; see {self.directory}/server.log")

    def stop(self) -> None:
        """As a crash would, with no time to save."""
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Accept connections and answer nothing, as a host that has gone away seems to."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            with patch.object(valkey, "TIMEOUT", _REAL_TIMEOUT):
                yield
        finally:
            self.process.send_signal(signal.SIGCONT)


def _find_program() -> str:
    if program := shutil.which("valkey-server") or shutil.which("redis-server"):
        return program
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up("neither valkey-server nor redis-server is on PATH")
