"""One agent works and is sent radio messages, while something under the proxy breaks and mends."""

import asyncio
import json
import os
import random
import resource
import signal
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.launch import Proxy, serve
from tests.support.valkey import ValkeyServer

from .rig import Json, Rig, records, request, step

_RECOVERY = 3  # seconds given to a proxy to notice that its store is back


@dataclass
class Run:
    rig: Rig
    folder: Path
    history: list[Json] = field(default_factory=lambda: [{"role": "user", "content": "Go."}])
    first_seen: list[Json] = field(default_factory=list)  # each message as the model first got it
    acknowledged: list[str] = field(default_factory=list)
    requests: int = 0
    failed: int = 0

    def flags(self, state: str = "") -> tuple[str, ...]:
        return "--upstream", self.rig.upstream, "--radio", "--state", state or str(self.folder)

    async def work(self, proxy: Proxy, steps: int = 5) -> None:
        threads = f"{proxy.url}/_leadrope/runs/r/threads"
        if not self.requests:
            await self._radio(threads, {"name": "team", "participants": ["agent", "mate"]})
        for _ in range(steps):
            self.requests += 1
            finding = f"finding number {self.requests}."
            message = {"sender": "mate", "content": finding, "mentions": ["agent"]}
            if await self._radio(f"{threads}/team/messages", message):
                self.acknowledged.append(finding)
            self.history += step(str(self.requests), records(random.Random(self.requests), 30))
            status = await self.rig.post(f"{proxy.url}/run/r/agent/agent", request(self.history))
            self.failed += status != 200
            self.first_seen += self._forwarded()[len(self.first_seen) :]

    def verdict(self) -> Json:
        final = self._forwarded()
        return {
            "requests": self.requests,
            "failed": self.failed,
            "messages acknowledged": len(self.acknowledged),
            "in view once": sum(json.dumps(final).count(text) == 1 for text in self.acknowledged),
            "steps changed": sum(a != b for a, b in zip(self.first_seen, final, strict=True)),
        }

    def _forwarded(self) -> list[Json]:
        return list(json.loads(self.rig.last_body)["messages"])

    async def _radio(self, url: str, body: Json) -> bool:
        async with self.rig.session.post(url, json=body) as reply:
            return reply.ok


async def _finish(run: Run, state: str = "") -> Json:
    """End on a new process whose rules would leave everything whole, so only records can match."""
    with serve(*run.flags(state), "--exempt-tools", "*") as proxy:
        await run.work(proxy)
    return run.verdict()


async def killed(run: Run) -> Json:
    with serve(*run.flags()) as proxy:
        await run.work(proxy)
        os.kill(proxy.pid, signal.SIGKILL)
    return await _finish(run)


async def disk_full(run: Run) -> Json:
    """A file size limit of zero makes every write fail, as a full disk does."""
    with serve(*run.flags()) as proxy:
        await run.work(proxy)
        usual = resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        await run.work(proxy)
        resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, usual)
        await asyncio.sleep(_RECOVERY)
    return await _finish(run)


async def corrupt_file(run: Run) -> Json:
    """The records are gone for good, so this run ends on the same rules as it began."""
    with serve(*run.flags()) as proxy:
        await run.work(proxy)
    for file in run.folder.iterdir():
        file.write_bytes(b"damaged" * 1000)
    with serve(*run.flags()) as proxy:
        await run.work(proxy)
    return run.verdict()


async def valkey_restarted(run: Run) -> Json:
    with ValkeyServer(run.folder) as valkey:
        with serve(*run.flags(valkey.url)) as proxy:
            await run.work(proxy)
            valkey.stop()
            await run.work(proxy)
            valkey.start()
            await asyncio.sleep(_RECOVERY)
        return await _finish(run, valkey.url)


async def replica_lost(run: Run) -> Json:
    with ValkeyServer(run.folder) as valkey:
        with serve(*run.flags(valkey.url)) as one, serve(*run.flags(valkey.url)) as other:
            for replica in (one, other) * 3:
                await run.work(replica, steps=1)
            os.kill(other.pid, signal.SIGKILL)
            await run.work(one)
        return await _finish(run, valkey.url)


async def faults(rig: Rig) -> Json:
    figures = {}
    for fault in (killed, disk_full, corrupt_file, valkey_restarted, replica_lost):
        with TemporaryDirectory() as folder:
            figures[fault.__name__] = await fault(Run(rig, Path(folder)))
    return figures
