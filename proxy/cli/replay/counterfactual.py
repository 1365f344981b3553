"""What the provider would have reported for a request, had Leadrope shortened it.

A transcript lacks much of each request, such as the system prompt. So the estimate starts from the
recorded usage, and takes each saving from where it lay: in the cached prefix, or after it.
"""

from __future__ import annotations

from collections import defaultdict, deque
from statistics import median

from msgspec.structs import replace

from ...store.bills import Sent
from ...support.usage import Usage
from ...values import Plan

_TELLING = 1_000  # tokens; a smaller step is mostly framing and thinking
_LEAST_RATE, _MOST_RATE = 0.75, 1.75  # of a model's tokens, for one of ours


class Counterfactual:
    def __init__(self) -> None:
        self._rates: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=51))

    def usage(self, plan: Plan, recorded: Usage, before: Sent | None) -> Usage:
        """`before` is the request that the latest turn answered."""
        prompt, trace, decisions = plan.request.prompt, plan.request.trace, plan.decisions
        sizes = [item.tokens for item in prompt.items]
        first, last = (trace.turns[0].first, trace.turns[-1].first) if trace.turns else (0, 0)
        earlier, latest = sum(sizes[first:last]), sum(sizes[last:])
        growth = recorded.input - before.input if before else 0
        rate = self._rate(prompt.model, growth, latest)
        # A client may clear old results without saying so, and then there is less to shorten.
        room = recorded.input - (min(before.opening, recorded.input) if before else 0)
        rate = min(rate, room / max(1, earlier + latest))

        new = max(growth, rate * latest)
        missed = (recorded.input - recorded.cached - new) / max(1, rate * earlier)
        saved = {step.key: decisions.by_step[step.key].saved for step in trace.steps}
        saved_earlier = plan.saved - sum(saved[s.key] for s in trace.steps if s.message >= last)
        cached = recorded.cached - rate * saved_earlier * (1 - min(1, max(0, missed)))
        total = max(1, round(recorded.input - rate * plan.saved))
        if retirement := decisions.retirement:  # the cache ends at the first stub
            start = min(step.message for step in trace.steps if step.key in retirement.stubs)
            after = sum(sizes[start:]) - sum(
                saved[s.key] for s in trace.steps if s.message >= start
            )
            cached = min(recorded.cached, total - rate * after)
        return _resized(
            recorded, total, round(min(total, max(0, cached))) if recorded.cached else 0
        )

    def _rate(self, model: str, growth: int, latest: int) -> float:
        """Each model splits text its own way, which shows in how much a large step adds."""
        rates = self._rates[model]
        if latest >= _TELLING and _LEAST_RATE <= growth / latest <= _MOST_RATE:
            rates.append(growth / latest)
        return median(rates) if rates else 1


def _resized(usage: Usage, total: int, cached: int) -> Usage:
    """What is not read from the cache is written to it in the same shares as before."""
    scale = (total - cached) / max(1, usage.input - usage.cached)
    writes = ("cache_write", "cache_write_1h", "cache_write_12h")
    scaled = {name: round(getattr(usage, name) * scale) for name in writes}
    return replace(usage, input=total, cached=cached, **scaled)
