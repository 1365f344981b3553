"""Replace old results with stubs, once the provider has shown that its window is full.

Leadrope's own count of tokens says how much to remove, but never that anything must be.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from leadrope.policies.actions import Intervention
from leadrope.policies.compaction import History

from ..dialects import caching
from ..dialects.base import option
from ..seam import Factory, Feature, Services
from ..support import tokens
from ..values import Decisions, Request, Retirement

_FULL, _ROOMY = 0.9, 0.6  # shares of the input cap at which compaction starts and stops
_SMALLEST_BATCH = 0.25  # of what should go; a smaller one would be followed by another at once
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_GPT_5_OR_LATER = re.compile(r"\bgpt-[5-9]\b", re.I)
_KEPT_FOR_OUTPUT = _CHAT_WINDOW = 128_000  # of those models, whatever the request asks for


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    feature = Compaction(services)
    yield lambda _: feature


@dataclass
class Compaction(Feature):
    services: Services

    def retire(self, request: Request, decisions: Decisions) -> Retirement | None:
        prompt, trace = request.prompt, request.trace
        if not _may_compact(request, decisions):
            return None
        saved = sum(decision.saved for decision in decisions.by_step.values())
        in_history = prompt.tokens - prompt.toolset.tokens + request.added_tokens - saved
        if (to_free := self._excess(request, in_history)) <= 0:
            return None
        exempts = self.services.rules.exempts
        history = History(trace, decisions.by_step, tokens.count, exempts, request.recallable)
        stubs = history.stubs(to_free)
        freed = sum(stub.saved for stub in stubs.values())
        if not stubs or (freed < to_free * _SMALLEST_BATCH and not request.overflows):
            return None
        # Claude's cache has entries only at markers, so a change loses all of the history.
        first = next(s for s in trace.steps if s.key in stubs or caching.is_claude(prompt.model))
        uncached = max(0, in_history - history.tokens_before(first.message) - freed)
        cause = "the prompt was refused as too long" if request.overflows else "the window is full"
        reason = f"{len(stubs)} old results became stubs: {cause}"
        return Retirement(stubs, Intervention.of("history", "compact", reason), uncached)

    def _excess(self, request: Request, in_history: int) -> float:
        """The tokens that should go, by Leadrope's count."""
        cap, sent, scale = self._cap(request), request.conversation.sent, max(1, request.scale)
        estimate = in_history + request.prompt.toolset.tokens
        if request.overflows:
            beyond_the_cap = in_history - cap * _ROOMY / scale if cap else 0
            return max(in_history * (1 - _ROOMY), beyond_the_cap)
        if not (cap and sent and sent.size and sent.model == request.prompt.model):
            return 0
        size = sent.size + (estimate - sent.estimate) * scale
        # Ollama cuts a prompt in silence, so what is new must be allowed for. Others will refuse.
        counted = size if request.window else min(size, sent.size)
        return (size - cap * _ROOMY) / scale if counted > cap * _FULL else 0

    def _cap(self, request: Request) -> int | None:
        if request.window:
            return request.window
        price = self.services.prices.of(request.prompt.model, upstream=request.upstream.address)
        return _input_cap(request, price.window) if price and price.window else None


def _may_compact(request: Request, decisions: Decisions) -> bool:
    prompt, trace, last = request.prompt, request.trace, request.trace.steps[-1]
    if trace.last_signed >= 0 or not request.settings.is_on("compaction"):
        return False
    # Stubs hold wherever the latest step is sent, so also under another branch's signed thinking.
    # Where the step is not new they wait for one that is, unless that would be too late.
    is_new = bool(decisions.fresh) and decisions.fresh[-1].step is last and trace.is_latest(last)
    is_time = is_new or request.overflows or bool(request.window)
    return is_time and not prompt.dialect.continues(prompt.fields)


def _input_cap(request: Request, window: int) -> int:
    """The part of a model's context window that the prompt may take."""
    model, fields = request.prompt.model, request.prompt.fields
    if "context-1m" in request.caller.headers.get("anthropic-beta", ""):
        window = max(window, 1_000_000)
    if caching.is_claude(model) and not caching.predates_claude_4_5(model):
        return window  # It shortens its reply instead.
    if _GPT_5_OR_LATER.search(model) and window > 2 * _KEPT_FOR_OUTPUT:
        return _CHAT_WINDOW if "-chat" in model else window - _KEPT_FOR_OUTPUT
    asked = (limit for name in _OUTPUT_LIMITS if isinstance(limit := option(fields, name), int))
    return window - min(max((0, *asked)), window // 2)
