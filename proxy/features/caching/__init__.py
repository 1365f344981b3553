"""Let the provider's prompt cache work: markers for Claude, and a key for OpenAI."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from leadrope.policies.caching import BRIEF, LONG, UNCACHED, CacheReport

from ...dialects import Outgoing, caching, rawjson
from ...seam import Factory, Feature, Meter, Note, Services
from ...store.cached import CachedStore
from ...store.records import Exchange
from ...values import Outcome, Plan, Reply, Request
from . import own
from .choosing import Choice, Past
from .marking import Marking
from .prefixes import prefixes
from .refusals import Refusals

_SHORTEST_BODY = 1_500  # bytes; nothing in a shorter one is long enough to be cached
_MOST_PREFIXES = 3  # The fourth marker is kept for a bridge to an entry that is out of reach.
_TTLS = {BRIEF: "5m", LONG: "1h"}
_KEY = "prompt_cache_key"


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    yield partial(Caching, services.store, Refusals())


@dataclass
class Caching(Feature):
    store: CachedStore
    refusals: Refusals
    meter: Meter
    room: int = 0  # for more markers
    past: Past | None = None  # if it is for Leadrope to mark its prefixes
    choice: Choice | None = None
    has_marked: bool = False  # in any attempt, even one that was refused

    async def admit(self, request: Request) -> Sequence[Note]:
        prompt = request.prompt
        if request.size < _SHORTEST_BODY or not request.amendable:
            return ()
        self.room = own.room_beside(prompt)
        is_wanted = request.settings.is_on("cache_markers") and caching.is_claude(prompt.model)
        if self.room > 0 and is_wanted and not own.follow_the_history(request):
            marked = own.marked_items(prompt) if prompt.ttls else -1
            unmarked = [each for each in prefixes(request) if each.items - each.but_last > marked]
            self.past = await Past.of(request, unmarked, self.store)
        return ()

    def amend(self, plan: Plan, outgoing: Outgoing) -> Outgoing:
        request = plan.request
        if _lost_its_key(request):
            key = rawjson.raw(f"leadrope:{request.record.thread}")
            return outgoing._replace(fields=outgoing.fields | {_KEY: key})
        if self.past:
            most = min(self.room, _MOST_PREFIXES)
            self.choice = self.past.choose(plan, self._lifetimes(request), most)
            return self._marked(request, outgoing, self.choice) if self.choice.marked else outgoing
        if self.room > 0 and (replies := own.replies_to_bridge(plan, outgoing)):
            (marking := Marking(request, outgoing)).bridge(replies)
            return marking.outgoing
        return outgoing

    def replied(self, reply: Reply) -> None:
        if not self.choice:
            return
        request, choice = reply.plan.request, self.choice
        if self.has_marked and choice.marked:
            learn = self.refusals.accepted if request.amendable else self.refusals.refused
            learn(request, max(choice.marked.values()))
        if not (self.has_marked and request.amendable):
            choice = replace(choice, marked={})
        report = _report(reply, choice) if reply.reported else None
        choice.remember(reply, report, self.store)
        if not choice.marked or (report and not report.markers_worked):
            self.meter.marked_for = UNCACHED  # Any discount is one that the client had anyway.

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        if self.choice and outcome.reply and outcome.reply.rounds:
            await self.choice.add_to_rates(outcome.reply.plan.request, self.store)

    def _marked(self, request: Request, outgoing: Outgoing, choice: Choice) -> Outgoing:
        marking = Marking(request, outgoing)
        for prefix, lifetime in choice.marked.items():
            if prefix.part == "tools":
                marking.mark_tools(_TTLS[lifetime])
            elif prefix.part == "system":
                marking.mark(prefix.items - 1, _TTLS[lifetime], but_last=prefix.but_last)
            else:
                marking.mark(-1, _TTLS[lifetime], but_last=prefix.but_last)
                if marking.added < self.room:
                    marking.bridge(replies=1)
        if marking.added:
            self.has_marked = True
            self.meter.marked_for = min(choice.marked.values())
            self.meter.client_marked = own.marked_tokens(request.prompt)
        return marking.outgoing

    def _lifetimes(self, request: Request) -> list[int]:
        """The long one cannot follow a brief marker, and Bedrock refuses it for older models."""
        may_be_long = set(request.prompt.ttls) <= {_TTLS[LONG]}
        may_be_long &= not caching.predates_claude_4_5(request.prompt.model)
        return self.refusals.without(request, (BRIEF, LONG) if may_be_long else (BRIEF,))


def _report(reply: Reply, choice: Choice) -> CacheReport:
    """A read proves nothing without a write before it, since other models cache by themselves."""
    prompt, usage = reply.plan.request.prompt, reply.usage
    is_claude = caching.is_claude(prompt.dialect.answered_by(reply.rounds[0].reply) or prompt.model)
    worked = is_claude and bool(usage.cache_write or (usage.cached and choice.expects_a_read))
    return CacheReport(usage.cached, usage.cache_write, bool(choice.marked or prompt.ttls), worked)


def _lost_its_key(request: Request) -> bool:
    """OpenAI's Agents SDK sends a key for each run, but only if it sees OpenAI's own address."""
    return (
        f".{request.upstream.host}".endswith(".api.openai.com")
        and request.caller.headers.get("User-Agent", "").startswith("Agents/")
        and _KEY not in request.prompt.fields
    )
