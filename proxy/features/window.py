"""Warn when a prompt nears Ollama's window, beyond which it silently drops the oldest messages."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from prometheus_client import Counter

from ..seam import Factory, Feature, Services
from ..support.logs import log
from ..values import Reply

_SMALLEST_WINDOW = 2_048
_USUAL_PORT = ":11434"
_FULL = 0.9  # of the window; the reply needs room too, and so does the next result


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    meaning = "Prompts that fill Ollama's window"
    feature = Window(services.metrics.counter("window_overflows", meaning))
    yield lambda _: feature


@dataclass
class Window(Feature):
    overflows: Counter

    async def headers(self, reply: Reply) -> Mapping[str, str]:
        """Only once the upstream has answered is the model sure to be loaded."""
        request = reply.plan.request
        prompt, windows = request.prompt, request.upstream.windows
        asked = prompt.dialect.window(prompt.fields)
        if not (windows.are_listed or asked):
            return {}
        if _USUAL_PORT in request.upstream.address:
            await windows.refresh(prompt.asked_for, asked)  # A listed model also has no price.
        smallest = min(asked or _SMALLEST_WINDOW, _SMALLEST_WINDOW)
        if not request.stored and request.size <= smallest * _FULL:
            return {}  # A token is at least a byte, so the reply need not wait for a count.
        # A stream has no count yet, so the count of the request before is carried forward.
        estimate, counted = reply.plan.forwarded, reply.usage.input if reply.reported else 0
        size = max(counted, round(estimate * request.scale))
        if max(size, estimate) > smallest / 2:
            await windows.refresh(prompt.asked_for, asked)
        # Ollama counts only what it has kept, so a low count does not prove that a prompt fitted.
        if not (window := request.window) or (size <= window * _FULL and estimate <= window):
            return {}
        size = max(size, estimate)
        warning = (
            f"The prompt has about {size} tokens and the model's context window is {window}, so "
            f"Ollama may drop the oldest messages. {_advice(window, asked)}"
        )
        self.overflows.inc()
        log.warning(warning, extra={"fields": {"run": request.record.run}})
        return {"X-Leadrope-Warning": warning}


def _advice(window: int, asked: int | None) -> str:
    if asked and window < asked:
        return "That is less than num_ctx asks for, so choose a model with a longer window."
    return "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx."
