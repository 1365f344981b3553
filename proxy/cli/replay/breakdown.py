"""Where the money went, in the requests as their client sent them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ...bill import contents, misses
from ...bill.misses import Changes
from ...bill.records import Opening, Sent
from ...bill.split import split, with_tools
from ...bill.summary import Summary
from ...dialects import caching
from ...dialects.prompt import Toolset
from ...support.cache import Cache
from ...support.prices import Price
from ...support.usage import Usage
from ...values import Reply, Request
from .recording import Recording


class _Answered(NamedTuple):
    sent: Sent
    opening: Opening


class Breakdown:
    def __init__(self) -> None:
        self.summary = Summary()
        self._answered: Cache[tuple[str, str], _Answered] = Cache(16 << 20)  # by lineage and turn

    def before(self, request: Request) -> Sent | None:
        """The request that the latest turn answered."""
        answered = self._latest(request)
        return answered.sent if answered else None

    def add(self, recording: Recording, reply: Reply, usage: Usage, price: Price) -> None:
        request = reply.plan.request
        prompt, trace, answered = request.prompt, request.trace, self._latest(request)
        if not recording.tools_known:
            prompt = replace(prompt, toolset=Toolset())
        now = contents.sent(prompt, recording.at or 0, caching.lifetime(prompt))
        before, opening = answered or (None, None)
        is_new = not before or (before.system, before.tools) != (now.system, now.tools)
        changes = (
            misses.changes(prompt, before, opening if is_new else None) if before else Changes()
        )
        found, sent = split(
            usage, price, contents.contents(prompt, trace, {}), now, before, changes
        )
        if prompt.toolset.specs and reply.turn:
            found = with_tools(found, prompt.toolset, [*trace.turns, reply.turn], is_new=is_new)
        self.summary.add(found, price.of(usage))
        if reply.turn:
            opening = opening if opening and not is_new else misses.opening(prompt)
            key = request.conversation.lineage, reply.turn.key
            self._answered.put(key, _Answered(sent, opening), 8 * len(opening.pieces))

    def _latest(self, request: Request) -> _Answered | None:
        turns = request.trace.turns
        return self._answered.get((request.conversation.lineage, turns[-1].key)) if turns else None
