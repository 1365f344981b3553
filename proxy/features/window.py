"""Ollama drops the oldest messages, in silence, when a prompt outgrows its context window."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from prometheus_client import Counter

from ..seam import Factory, Feature, Services
from ..support.logs import log
from ..values import Reply

_SMALLEST_WINDOW = 2_048


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    meaning = "Prompts larger than Ollama's window"
    feature = Window(services.metrics.counter("window_overflows", meaning))
    yield lambda _: feature


@dataclass
class Window(Feature):
    overflows: Counter

    async def headers(self, reply: Reply) -> Mapping[str, str]:
        """Only once the upstream has answered is the model sure to be loaded."""
        plan, request = reply.plan, reply.plan.request
        if not (request.upstream.reports_windows or request.prompt.dialect.name == "ollama"):
            return {}
        smallest = min(request.window or _SMALLEST_WINDOW, _SMALLEST_WINDOW)
        if not request.stored and request.size <= smallest:
            return {}  # a token is at least a byte, so the reply need not wait for a count
        size = request.prompt.tokens - (plan.saved if request.active else 0)
        if size > _SMALLEST_WINDOW * 0.75:
            await request.upstream.refresh_windows(known=bool(request.window))
        if not request.window or size <= request.window:
            return {}
        warning = (
            f"The prompt has about {size} tokens and the model's context window is "
            f"{request.window}, so Ollama may drop the oldest messages. Start Ollama with a larger "
            "OLLAMA_CONTEXT_LENGTH, or set num_ctx."
        )
        self.overflows.inc()
        log.warning(warning, extra={"fields": {"run": request.record.run}})
        return {"X-Leadrope-Warning": warning}
