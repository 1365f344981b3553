"""Ollama drops the oldest messages, in silence, when a prompt outgrows its context window."""

from __future__ import annotations

import asyncio
import time

import aiohttp
from multidict import CIMultiDict

from ..dialects import rawjson
from ..job import Job
from ..support.logs import log
from ..support.metrics import Metrics
from ..upstream import Upstream
from ..values import Refusal

_SMALLEST_WINDOW = 2_048
_TRUSTED = 60  # seconds; a model can be loaded again with another window
_RETRY = 2


class Windows:
    def __init__(self, upstream: Upstream, metrics: Metrics) -> None:
        self._upstream = upstream
        self._metrics = metrics
        self._loaded: dict[str, int] = {}
        self._asked = -float(_TRUSTED)
        self._is_ollama = True  # until it shows otherwise

    def known(self, job: Job) -> int | None:
        model = job.prompt.model
        loaded = self._loaded.get(model) or self._loaded.get(f"{model}:latest")
        return job.prompt.dialect.window(job.prompt.fields) or loaded

    async def warning(self, job: Job) -> str:
        """Call once the upstream has answered, since only then is the model sure to be loaded."""
        if not (self._is_ollama or job.prompt.dialect.name == "ollama"):
            return ""
        if not job.chain and job.size <= min(self.known(job) or _SMALLEST_WINDOW, _SMALLEST_WINDOW):
            return ""  # a token is at least a byte, so the reply need not wait for a count
        size = job.prompt.tokens - (job.saved if job.active else 0)
        window = self.known(job)
        waited = time.monotonic() - self._asked
        if size > _SMALLEST_WINDOW * 0.75 and waited > (_TRUSTED if window else _RETRY):
            await self._ask()
            window = self.known(job)
        if not window or size <= window:
            return ""
        warning = (
            f"The prompt has about {size} tokens and the model's context window is {window}, so "
            "Ollama may drop the oldest messages. Start Ollama with a larger "
            "OLLAMA_CONTEXT_LENGTH, or set num_ctx."
        )
        self._metrics.overflows.inc()
        log.warning(warning, extra={"fields": {"run": job.seat.run}})
        return warning

    async def _ask(self) -> None:
        self._asked = time.monotonic()
        url = self._upstream.url("/api/ps")
        try:
            async with (
                asyncio.timeout(1),
                await self._upstream.send("GET", url, CIMultiDict(), b"", decode=True) as reply,
            ):
                if reply.status >= 500:  # says nothing about what kind of server this is
                    reply.raise_for_status()
                models = rawjson.decode(await reply.read())["models"]
            self._loaded = {m["name"]: int(m.get("context_length") or 0) for m in models}
        except (Refusal, aiohttp.ClientError, TimeoutError):
            self._asked += _TRUSTED
        except (ValueError, LookupError, TypeError):
            self._is_ollama = False
