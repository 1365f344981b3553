"""Run `leadrope serve` as a user would, in a process of its own, and read its accounts."""

import json
import os
import socket
import subprocess
import sysconfig
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

_START_SECONDS = 60
_STOP_SECONDS = 10
# An `http_proxy` variable must not divert requests that are meant for loopback.
_LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Metrics:
    """One scrape of `/metrics`."""

    samples: tuple[Sample, ...]

    def total(self, name: str, **labels: str) -> float:
        """The sum of the series with these labels. An unknown name is an error, never a zero."""
        named = [sample for sample in self.samples if sample.name == name]
        if not named:
            raise KeyError(f"no metric is named {name}")
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())


@dataclass(frozen=True)
class Proxy:
    url: str
    pid: int

    def base_url(self, run: str, agent: str) -> str:
        return f"{self.url}/run/{run}/agent/{agent}/v1"

    def get(self, path: str, api_key: str = "") -> str:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        request = urllib.request.Request(self.url + path, headers=headers)
        with _LOOPBACK.open(request, timeout=30) as reply:
            return str(reply.read(), "utf-8")

    def metrics(self) -> Metrics:
        families = text_string_to_metric_families(self.get("/metrics"))
        return Metrics(tuple(sample for family in families for sample in family.samples))

    def run(self, run: str, api_key: str = "") -> dict[str, Any]:
        """A run's record, which only the key that its agents used can read."""
        return dict(json.loads(self.get(f"/_leadrope/runs/{run}", api_key)))


@contextmanager
def serve(*flags: str, env: Mapping[str, str] | None = None) -> Iterator[Proxy]:
    """Serve with these flags on a free loopback port, with a state folder that is then deleted."""
    port = free_port()
    # The caller's own settings would change what is measured.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("LEADROPE_")}
    with tempfile.TemporaryDirectory(prefix="leadrope-") as folder:
        log = Path(folder, "serve.log")
        command = [str(Path(sysconfig.get_path("scripts"), "leadrope")), "serve"]
        command += ["--host", "127.0.0.1", "--port", str(port), "--state", f"{folder}/state"]
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*command, *flags], stdout=output, stderr=output, env={**inherited, **(env or {})}
            )
        try:
            proxy = Proxy(f"http://127.0.0.1:{port}", process.pid)
            if not _becomes_healthy(proxy, process):
                raise RuntimeError(f"leadrope serve did not start:\n{log.read_text()}")
            yield proxy
        finally:
            _stop(process)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _becomes_healthy(proxy: Proxy, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            proxy.get("/healthz")
            return True
        time.sleep(0.05)
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()  # it waits for requests in flight, however long they take
        process.wait()
