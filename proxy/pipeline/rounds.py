"""Phase 4: have each round's hidden calls answered, and store what the next request needs."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..dialects import Answer, rawjson
from ..dialects.prompt import PromptReader
from ..dialects.rawjson import Json
from ..state import histories, linking
from ..state.conversations import Conversations
from ..store.cached import CachedStore
from ..store.records import HiddenRounds
from ..support import tokens
from ..values import Reply, Round
from . import rewrite
from .hooks import Hooks

MOST_ROUNDS = 6  # of hidden calls, in one reply
_ENOUGH = (
    "Not run: these tools can be used only a few times in a row. They work again after an answer "
    "or a call to another tool."
)


@dataclass(frozen=True)
class Rounds:
    store: CachedStore
    prompts: PromptReader
    conversations: Conversations

    async def take(self, reply: Reply, said: Json, hooks: Hooks) -> Reply:
        """The reply with one more round, whose hidden calls are answered."""
        plan, taken = reply.plan, len(reply.rounds)
        dialect, hidden = plan.request.prompt.dialect, plan.request.intercepted
        calls = dialect.open_calls(said) if hidden else []
        answers = [
            Answer(
                position, call, await hooks.answer(plan, call) if taken < MOST_ROUNDS else _ENOUGH
            )
            for position, call in enumerate(calls)
            if call.name in hidden
        ]
        continues = 0 < len(answers) == len(calls) and taken <= MOST_ROUNDS
        latest = Round(said, dialect.usage(said), tuple(answers), continues)
        reply = Reply(plan, (*reply.rounds, latest))
        if continues:
            histories.owe(self.store, reply)
        return reply

    async def conclude(self, reply: Reply, hooks: Hooks, now: float) -> Reply:
        """Record what the next request will need, before the client can send it."""
        request = reply.plan.request
        dialect = request.prompt.dialect
        shown = visible(reply) or reply.rounds[0].reply
        seen = [rawjson.raw(item) for item in dialect.reply_items(shown)]
        readings = [self.prompts.read(dialect, item).reading for item in seen]
        hidden_rounds = _hidden_rounds(reply)
        if readings:
            turn = request.trace.next_turn(readings)
            reply = replace(reply, turn=turn, ended=now)
            self.conversations.remember(request, turn, hidden_rounds, now)
            linking.leave_hint(self.store, reply, turn)
            hooks.replied(reply)
        kept_upstream = histories.save(self.store, reply, seen)
        signed = any(reading.message.signed for reading in readings)
        if hidden_rounds or kept_upstream or signed or self.store.backend.shared:
            await self.store.flush()
        return reply


def visible(reply: Reply) -> Json | None:
    """The reply as the client may see it, or None if it can have the upstream's own."""
    dialect, hidden = reply.plan.request.prompt.dialect, reply.plan.request.intercepted
    first = reply.rounds[0]
    if first.answers or (hidden and dialect.echoes(first.reply, hidden)):
        return dialect.visible([each.reply for each in reply.rounds], hidden)
    return None


def _hidden_rounds(reply: Reply) -> HiddenRounds | None:
    if not reply.rounds[0].answers:
        return None
    prompt = reply.plan.request.prompt
    items = [item for each in reply.rounds for item in rewrite.as_history(prompt, each)]
    answers = [answer for each in reply.rounds for answer in each.answers]
    extra = sum(
        tokens.count(a.call.name + a.call.arguments) + tokens.count(a.text) for a in answers
    )
    return HiddenRounds(tuple(items), reply.rounds[-1].answers, extra)
