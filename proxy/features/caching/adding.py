"""Mark the prefixes of a request that has no marker, and learn from what becomes of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from leadrope.policies.caching import BRIEF, LONG, UNCACHED, Habit, Report, Trail, Use
from leadrope.policies.history.trace import Turn

from ...dialects.markers import MOST
from ...store import keys
from ...store.cached import CachedStore
from ...values import Plan, Reply, Request
from .marking import Marking
from .prefixes import Prefix, prefixes

_TTLS = {BRIEF: "5m", LONG: "1h"}


@dataclass(frozen=True)
class Past:
    """What is known of a request's prefixes, and of its agent."""

    trails: Mapping[Prefix, Trail | None]  # shortest first
    habit: Habit

    @classmethod
    async def of(cls, request: Request, store: CachedStore) -> Past | None:
        if not (found := prefixes(request)):
            return None
        wanted = {prefix: list(_possible_keys(request, prefix)) for prefix in found}
        known = await store.get(chain(*wanted.values()), Trail)
        trails = {
            prefix: next(filter(None, map(known.get, wanted[prefix])), None) for prefix in found
        }
        return cls(trails, await store.one(_habit_key(request), Habit) or {})

    def choose(self, plan: Plan, lifetimes: Sequence[int]) -> Choice:
        uses = {
            prefix: Use(trail, plan.request.started, _forwarded(prefix, plan))
            for prefix, trail in self.trails.items()
        }
        marked: dict[Prefix, int] = {}
        resting = any(use.rests for prefix, use in uses.items() if prefix.is_whole)
        for prefix, use in reversed(uses.items()):
            lifetime = use.choice(lifetimes, self.habit if prefix.is_whole else {})
            covered = prefix.part == "history" and (marked or resting)
            if lifetime and not covered and len(marked) < MOST:
                # The API wants no marker to outlive an earlier one.
                marked[prefix] = max((lifetime, *marked.values()))
        return Choice(uses, marked)


@dataclass(frozen=True)
class Choice:
    uses: Mapping[Prefix, Use]
    marked: Mapping[Prefix, int]  # with their lifetimes, longest prefix first

    def add_to(self, marking: Marking) -> None:
        for prefix, lifetime in self.marked.items():
            if marking.added == MOST:
                return
            if prefix.part == "tools":
                marking.mark_tools(_TTLS[lifetime])
            elif prefix.part == "system":
                marking.mark(prefix.items - 1, _TTLS[lifetime], but_last=prefix.but_last)
            else:
                marking.mark(-1, _TTLS[lifetime], but_last=prefix.but_last)
                if marking.added:
                    marking.bridge(replies=1)

    def remember(self, reply: Reply, store: CachedStore) -> None:
        request, usage = reply.plan.request, reply.rounds[0].usage
        report = Report(bool(self.marked), usage.cached, usage.cache_write) if usage.input else None
        for prefix, use in self.uses.items():
            trail = use.trail(self.marked.get(prefix, UNCACHED), report)
            store.put(_trail_key(request, prefix, prefix.digest), trail)
            if prefix.part == "history" and reply.turn and (spare := use.second_chance(trail)):
                store.put(_spare_key(request, prefix, reply.turn), spare)

    async def count(self, reply: Reply, store: CachedStore) -> None:
        """Add to the agent's habit, which is read anew, since its other conversations write too."""
        request, usage = reply.plan.request, reply.usage
        if not self.marked and usage.cached + usage.cache_write:
            return  # a gateway caches by itself, which markers from the first request would hide
        habit = await store.one(key := _habit_key(request), Habit) or {}
        for prefix, use in self.uses.items():
            if prefix.is_whole and (counted := use.counted_in(habit)) != habit:
                store.put(key, counted)


def _forwarded(prefix: Prefix, plan: Plan) -> int:
    """A prefix's tokens, once its results are shortened."""
    end, steps = prefix.items - prefix.but_last, plan.request.trace.steps
    saved = sum(plan.decisions.by_step[step.key].saved for step in steps if step.message < end)
    return max(1, prefix.tokens - saved)


def _possible_keys(request: Request, prefix: Prefix) -> Iterator[str]:
    """Where the prefix's trail may be, the closest match first."""
    yield from (_trail_key(request, prefix, each) for each in (prefix.digest, *prefix.grew_from))
    if prefix.part == "history" and request.trace.turns:
        yield _spare_key(request, prefix, request.trace.turns[-1])


def _spare_key(request: Request, prefix: Prefix, turn: Turn) -> str:
    """Found by the model's last reply alone, whatever has changed before it."""
    return _trail_key(request, prefix, f"{request.conversation.lineage} {turn.key}")


def _trail_key(request: Request, prefix: Prefix, digest: str) -> str:
    place = f"{prefix.part} {prefix.but_last} {digest}"
    return keys.trail(request.caller.scope, request.upstream.address, place)


def _habit_key(request: Request) -> str:
    return keys.habit(request.caller.scope, request.prompt.model, request.record.agent)
