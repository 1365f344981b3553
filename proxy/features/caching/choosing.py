"""Choose the prefixes of a request that get a marker, and learn from what becomes of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from leadrope.policies.caching import BRIEF, UNCACHED, CacheReport, LastUse, ResendRate, Use
from leadrope.policies.history.messages import digest
from leadrope.policies.history.trace import Turn

from ...ledger.misses import prefix_changed
from ...store.cached import CachedStore
from ...values import Plan, Reply, Request
from .prefixes import Prefix

_OPENING_REQUESTS = 2  # These come too early to show a conversation's own pace.


@dataclass(frozen=True)
class Past:
    """What earlier requests have shown of this one's prefixes."""

    last_uses: Mapping[Prefix, LastUse | None]  # shortest first
    goes_on: bool  # whether conversations as young as this one are soon continued

    @classmethod
    async def of(cls, request: Request, prefixes: Sequence[Prefix], store: CachedStore) -> Past:
        wanted = {prefix: list(_possible_keys(request, prefix)) for prefix in prefixes}
        known = await store.get(chain(*wanted.values()), LastUse)
        last_uses = {
            prefix: next(filter(None, map(known.get, keys)), None)
            for prefix, keys in wanted.items()
        }
        if (turns := len(request.trace.turns)) >= _OPENING_REQUESTS:
            return cls(last_uses, goes_on=False)
        rate = await store.one(_rate_key(request, turns), ResendRate)
        # Until the caller has shown otherwise, a model that is given tools will call one, and a
        # client that has come back once will do so again.
        is_likely = bool(request.trace.tools or request.conversation.previous)
        return cls(last_uses, rate.pays if rate else is_likely)

    def choose(self, plan: Plan, lifetimes: Sequence[int], most: int) -> Choice:
        uses = {
            prefix: Use(before, plan.request.started, _forwarded(prefix, plan))
            for prefix, before in self.last_uses.items()
        }
        marked: dict[Prefix, int] = {}
        is_skipped = any(use.is_skipped for prefix, use in uses.items() if prefix.is_whole)
        for prefix, use in reversed(uses.items()):
            is_likely = self.goes_on and prefix.is_whole
            expects_more = is_likely and (use.resent > 0 or _is_on_course(plan.request))
            lifetime = use.best_of(lifetimes, expects_more=expects_more)
            is_covered = prefix.part == "history" and (marked or is_skipped)
            if lifetime and not is_covered and len(marked) < most:
                # The API wants no marker to outlive an earlier one.
                marked[prefix] = max((lifetime, *marked.values()))
        return Choice(uses, dict(reversed(marked.items())))


@dataclass(frozen=True)
class Choice:
    uses: Mapping[Prefix, Use]
    marked: Mapping[Prefix, int]  # with their lifetimes, shortest prefix first

    @property
    def expects_a_read(self) -> bool:
        return any(use.readable for use in self.uses.values())

    def remember(self, reply: Reply, report: CacheReport | None, store: CachedStore) -> None:
        request = reply.plan.request
        for prefix, use in self.uses.items():
            outcome = use.outcome(self.marked.get(prefix, UNCACHED), report)
            store.put(_use_key(request, prefix, prefix.digest), outcome)
            if prefix.part == "history" and reply.turn and (spare := use.if_changed(outcome)):
                store.put(_turn_key(request, prefix, reply.turn), spare)

    async def add_to_rates(self, request: Request, store: CachedStore) -> None:
        """The rates are read anew, since the caller's other conversations write them too."""
        turns = len(request.trace.turns)
        for use in (use for prefix, use in self.uses.items() if prefix.is_whole):
            if 0 < turns <= _OPENING_REQUESTS and use.resent:
                rate = await store.one(key := _rate_key(request, turns - 1), ResendRate)
                store.put(key, (rate or ResendRate()).after_resending(use.resent))
            if turns < _OPENING_REQUESTS:
                rate = await store.one(key := _rate_key(request, turns), ResendRate)
                store.put(key, (rate or ResendRate()).after_sending(use.tokens))


def _is_on_course(request: Request) -> bool:
    """Whether nothing that the client has done so far would have made it miss a brief entry."""
    sent = request.conversation.sent
    return not (
        sent and (request.started - sent.at > BRIEF or prefix_changed(request.prompt, sent))
    )


def _forwarded(prefix: Prefix, plan: Plan) -> int:
    """A prefix's tokens, once its results are shortened."""
    end, steps = prefix.items - prefix.but_last, plan.request.trace.steps
    saved = sum(plan.decisions.by_step[step.key].saved for step in steps if step.message < end)
    return max(1, prefix.tokens - saved)


def _possible_keys(request: Request, prefix: Prefix) -> Iterator[str]:
    """Where the prefix's last use may be stored, the closest match first."""
    yield from (_use_key(request, prefix, each) for each in (prefix.digest, *prefix.grew_from))
    if prefix.part == "history" and request.trace.turns:
        yield _turn_key(request, prefix, request.trace.turns[-1])


def _turn_key(request: Request, prefix: Prefix, turn: Turn) -> str:
    """It is found by the model's last reply alone, whatever has changed before that."""
    return _use_key(request, prefix, f"{request.conversation.key} {turn.key}")


def _use_key(request: Request, prefix: Prefix, name: str) -> str:
    place = f"{prefix.part} {prefix.but_last} {name}"
    return f"prefix:{digest(request.caller.scope, request.upstream.address, place)}"


def _rate_key(request: Request, turns: int) -> str:
    kind = f"{turns} {bool(request.trace.tools)}"
    return f"resent:{digest(request.caller.scope, request.prompt.model, kind)}"
