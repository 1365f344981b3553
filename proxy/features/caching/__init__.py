"""Let the provider's prompt cache work: markers for Claude, and a key for OpenAI."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from leadrope.policies.caching import BRIEF, LONG, UNCACHED

from ...dialects import Outgoing, caching, markers, rawjson
from ...seam import Factory, Feature, Meter, Note, Services
from ...store.records import Exchange
from ...values import Outcome, Plan, Reply, Request
from .adding import Choice, Past
from .marking import Marking
from .refusals import Refusals

_SHORTEST_BODY = 1_500  # bytes; nothing in a shorter one is long enough to be cached
_LATEST_TURNS = 3  # a client's last marker stands among these, if it moves at all
_KEY = "prompt_cache_key"


@asynccontextmanager
async def start(services: Services) -> AsyncIterator[Factory]:
    refusals = Refusals()
    yield lambda meter: Caching(services, refusals, meter)


@dataclass
class Caching(Feature):
    services: Services
    refusals: Refusals
    meter: Meter
    past: Past | None = None
    choice: Choice | None = None
    added: bool = False  # a marker went out
    withdrawn: bool = False  # and the upstream refused the request

    async def admit(self, request: Request) -> Sequence[Note]:
        if request.size >= _SHORTEST_BODY and self._may_mark(request):
            self.past = await Past.of(request, self.services.store)
        return ()

    def amend(self, plan: Plan, outgoing: Outgoing) -> Outgoing:
        request = plan.request
        if _lost_its_key(request):
            key = rawjson.raw(f"leadrope:{request.record.thread}")
            return outgoing._replace(fields=outgoing.fields | {_KEY: key})
        if self.withdrawn:
            return outgoing
        if not self.past:
            marking = _within_reach(plan, outgoing)
        else:
            self.choice = self.choice or self.past.choose(plan, self._lifetimes(request))
            marking = self._marked_as(self.choice, request, outgoing)
        if not (marking and marking.added):
            return outgoing
        self.added = True
        return marking.outgoing

    def withdraw(self) -> bool:
        if self.withdrawn or not self.added:
            return False
        self.withdrawn = True
        self.meter.record(marked_for=UNCACHED)
        return True

    def replied(self, reply: Reply) -> None:
        if not (choice := self.choice):
            return
        if self.added:
            learn = self.refusals.refused if self.withdrawn else self.refusals.accepted
            learn(reply.plan.request, max(choice.marked.values()))
        if self.withdrawn or not self.added:
            self.choice = choice = replace(choice, marked={})
        choice.remember(reply, self.services.store)

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        if self.choice and outcome.reply and outcome.reply.rounds:
            await self.choice.count(outcome.reply, self.services.store)

    def _marked_as(self, choice: Choice, request: Request, outgoing: Outgoing) -> Marking | None:
        if not choice.marked:
            return None
        choice.add_to(marking := _marking(request, outgoing))
        if marking.added:
            self.meter.record(marked_for=min(choice.marked.values()))
        return marking

    def _may_mark(self, request: Request) -> bool:
        return (
            request.active
            and self.services.settings.cache_markers != "off"
            and caching.is_claude(request.prompt.model)
            and caching.spells_markers(request.prompt)
            and not caching.own_markers(request.prompt)
        )

    def _lifetimes(self, request: Request) -> list[int]:
        """Those that the upstream takes. Any server of Messages is used to markers."""
        prompt, upstream = request.prompt, request.upstream
        if prompt.dialect.name == "chat" and not (
            upstream.is_litellm
            or _is_under(upstream.host, "openrouter.ai")
            or self.services.settings.cache_markers == "everywhere"
        ):
            return []
        # Bedrock refuses the long one for older models.
        lifetimes = (BRIEF,) if caching.predates_claude_4_5(prompt.model) else (BRIEF, LONG)
        return self.refusals.without(request, lifetimes)


def _lost_its_key(request: Request) -> bool:
    """OpenAI's Agents SDK sends a key for each run, but only if it sees OpenAI's own address."""
    return (
        _is_under(request.upstream.host, "api.openai.com")
        and request.caller.headers.get("User-Agent", "").startswith("Agents/")
        and _KEY not in request.prompt.fields
    )


def _within_reach(plan: Plan, outgoing: Outgoing) -> Marking | None:
    """A client places its markers without knowing of hidden rounds, which may need one more."""
    request, prompt = plan.request, plan.request.prompt
    known = request.conversation.turns
    hidden = {
        turn.first: record.hidden_rounds
        for turn in request.trace.turns[-_LATEST_TURNS:]
        if (record := known.get(turn.key)) and record.hidden_rounds
    }
    in_hidden_round = len(outgoing.history) > len(plan.outgoing.history)
    if not (hidden or in_hidden_round) or not caching.spells_markers(prompt):
        return None
    if not 0 < len(caching.own_markers(prompt)) < markers.MOST:
        return None
    if markers.at_top(prompt.fields):
        replies = 1  # such a marker left an entry at the end of every round
    else:
        last = max((index for index, item in enumerate(prompt.items) if item.ttls), default=-1)
        turn = next((turn for turn in reversed(request.trace.turns) if turn.first <= last), None)
        if not (turn and (rounds := hidden.get(turn.first))):
            return None
        roles = [rawjson.decode(item).get("role") for item in rounds.items]
        replies = turn.last - turn.first + roles.count("assistant")
    marking = _marking(request, outgoing)
    marking.bridge(replies)
    return marking


def _marking(request: Request, outgoing: Outgoing) -> Marking:
    return Marking(request.prompt.dialect, outgoing, beside_results=request.upstream.is_litellm)


def _is_under(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")
