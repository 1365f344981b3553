"""The markers that a client has placed itself, which are never changed."""

from __future__ import annotations

from dataclasses import dataclass

from ...dialects import Outgoing, caching, markers, rawjson
from ...values import Plan, Request
from .prefixes import Prefix

_LATEST_TURNS = 3  # A client's last marker stands among these, if it moves at all.


@dataclass(frozen=True)
class OwnMarkers:
    request: Request
    ttls: list[str]
    items: int  # up to the last one that has a marker

    @classmethod
    def of(cls, request: Request) -> OwnMarkers:
        prompt = request.prompt
        ttls = caching.own_markers(prompt)
        marked = (count for count, item in enumerate(prompt.items, 1) if item.ttls)
        return cls(request, ttls, max(marked, default=0) if ttls else 0)

    @property
    def room(self) -> int:
        return markers.MOST - len(self.ttls)

    @property
    def tokens(self) -> int:
        """Those that the client would have had cached without Leadrope."""
        prompt = self.request.prompt
        in_items = sum(item.tokens for item in prompt.items[: self.items])
        return prompt.toolset.loaded_tokens + in_items if self.ttls else 0

    @property
    def follow_the_history(self) -> bool:
        """Whether the client moves a marker along, and so looks after the cache itself."""
        prompt, latest = self.request.prompt, self.request.trace.turns[-_LATEST_TURNS:]
        is_recent = self.items > (latest[0].first if latest else len(prompt.items) - 1)
        return is_recent or bool(markers.at_top(prompt.fields))

    def end_before(self, prefix: Prefix) -> bool:
        return not self.ttls or prefix.items - prefix.but_last > self.items

    def replies_to_bridge(self, plan: Plan, outgoing: Outgoing) -> int:
        """The replies between the last marker and its entry, if any of them is hidden.

        A client places its markers without knowing of hidden rounds, which may need one more.
        """
        turns, known = self.request.trace.turns[-_LATEST_TURNS:], plan.request.conversation.turns
        hidden = {turn.key: known[turn.key].hidden_rounds for turn in turns if turn.key in known}
        if markers.at_top(self.request.prompt.fields):
            # Such a marker left an entry at the end of every round.
            in_hidden_round = len(outgoing.history) > len(plan.outgoing.history)
            return int(in_hidden_round or any(hidden.values()))
        turn = next((turn for turn in reversed(turns) if turn.first < self.items), None)
        if not (turn and (rounds := hidden.get(turn.key))):
            return 0
        roles = [rawjson.decode(item).get("role") for item in rounds.items]
        return turn.last - turn.first + roles.count("assistant")
