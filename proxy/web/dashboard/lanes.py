"""Tell a run's agents apart, whether or not they have names of their own."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ...store.records import Exchange
from .period import grouped

_MOST_CONVERSATIONS = 16
_MOST_PERSONAS = 5  # that take turns in one conversation
_MADE_UP = re.compile(r"agent-[0-9a-f]{4}")  # from the instructions


def lanes(calls: Sequence[Exchange]) -> dict[str, list[Exchange]]:
    """The calls of each conversation, under its agent's name. Namesakes are numbered."""
    lengths = Counter((call.agent, call.thread) for call in calls)
    personas = Counter(thread for agent, thread in lengths if _MADE_UP.fullmatch(agent))

    def lane_of(call: Exchange) -> tuple[str, str]:
        if personas[call.thread] > _MOST_PERSONAS:  # its instructions vary, as with a clock in them
            return "agent", call.thread
        if len(lengths) > _MOST_CONVERSATIONS and lengths[call.agent, call.thread] == 1:
            return call.agent, ""  # its framework starts a conversation for every call
        return call.agent, call.thread

    found = grouped(calls, lane_of)
    namesakes, seen = Counter(agent for agent, _ in found), Counter[str]()
    named = {}
    for (agent, _), own in found.items():
        seen[agent] += 1
        named[f"{agent} #{seen[agent]}" if namesakes[agent] > 1 else agent] = own
    return named
