"""Phase 4: have each round's hidden calls answered, and store what the next request needs."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec.structs import replace

from leadrope.policies.actions import UNTOUCHED
from leadrope.policies.history import trace
from leadrope.policies.history.reading import Reading
from leadrope.policies.history.trace import Turn

from ..dialects import Answer, rawjson
from ..dialects.prompt import PromptReader
from ..dialects.rawjson import Json
from ..state import histories, linking, seals
from ..state.conversations import Conversations
from ..store.cached import CachedStore
from ..store.records import HiddenRounds
from ..support import tokens
from ..values import Reply, Request, Round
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
        may_go_on = 0 < len(answers) == len(calls) and taken <= MOST_ROUNDS
        continues = may_go_on and not dialect.was_stopped(said)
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
        readings = [self.prompts.read(dialect, request.prompt.model, item).reading for item in seen]
        hidden_rounds = _hidden_rounds(reply) if reply.rounds[0].answers else None
        kept_upstream = histories.save(self.store, reply, seen)
        if not readings:
            await self.store.flush()
            return reply
        turn = self._turn(request, readings)
        reply = replace(reply, turn=turn, ended=now)
        forms = {turn.key: (len(request.trace.turns), turn, hidden_rounds)}
        if request.intercepted and (joined := _joined_turn(request, readings)):
            hidden_rounds = _joined_rounds(reply)
            forms[joined.key] = len(request.trace.turns) - 1, joined, hidden_rounds
        keys = [await self.conversations.remember(request, *form, now) for form in forms.values()]
        for _, each, rounds in forms.values():
            seals.leave(self.store, reply, each, has_rounds=bool(rounds))
        linking.leave_hint(self.store, reply, turn)
        # The first turn's record fixes which tools are added, if any. Later ones repeat it.
        first = (request.record.tools or request.trace.tools) and not request.conversation.previous
        # The upstream refuses a history without these.
        needed = kept_upstream or turn.signature or (hidden_rounds and turn.reasoning)
        if first or needed or hidden_rounds or self.store.backend.shared:
            hooks.replied(reply)
            recorded = await self.store.flush()
            if hidden_rounds and not (recorded or needed):
                # A restart would lose them, and the history with them would change.
                await self.conversations.withdraw_hidden_rounds(filter(None, keys))
        return reply

    def _turn(self, request: Request, reply: list[Reading]) -> Turn:
        """The turn that a reply will be, or its first if hosted tools' results divide it."""
        if all(reading.message.role == "assistant" for reading in reply):
            return request.trace.next_turn(reply)
        before = request.trace
        after = trace.build([*before.readings, *reply], before.tools)
        for step in after.steps[len(before.steps) :]:
            self.store.offer(request.key_of(step), UNTOUCHED)  # the model has seen it whole
        return next(iter(after.turns[len(before.turns) :]), None) or before.next_turn(reply)


def visible(reply: Reply) -> Json | None:
    """The reply as the client may see it, or None if it can have the upstream's own."""
    dialect, hidden = reply.plan.request.prompt.dialect, reply.plan.request.intercepted
    first = reply.rounds[0]
    if first.answers or (hidden and dialect.echoes(first.reply, hidden)):
        return dialect.visible([each.reply for each in reply.rounds], hidden)
    return None


def _joined_turn(request: Request, reply: list[Reading]) -> Turn | None:
    """A reply that goes on from the model's own words, as after a pause, shares their turn."""
    before = request.trace
    if not before.turns or before.turns[-1].last < len(before.readings) - 1:
        return None
    if before.turns[-1].first < request.prompt.sent_from:
        return None
    joined = trace.build([*before.readings, *reply], before.tools).turns[len(before.turns) - 1]
    return joined if joined.last > before.turns[-1].last else None


def _joined_rounds(reply: Reply) -> HiddenRounds | None:
    """All the replies of such a turn as the upstream has them, unless the client has the same."""
    request, sent = reply.plan.request, rewrite.latest_turn(reply.plan)
    prompt, previous = request.prompt, request.conversation.previous
    if sent == prompt.data[request.trace.turns[-1].first :] and not reply.rounds[0].answers:
        return None
    own = _hidden_rounds(reply)
    items = map(rawjson.raw, prompt.dialect.resent([*map(rawjson.decode, sent)], prompt.fields))
    earlier = previous.hidden_rounds.tokens if previous and previous.hidden_rounds else 0
    return HiddenRounds((*items, *own.items), own.answers, earlier + own.tokens, whole_turn=True)


def _hidden_rounds(reply: Reply) -> HiddenRounds:
    prompt = reply.plan.request.prompt
    items = [item for each in reply.rounds for item in rewrite.as_history(prompt, each)]
    answers = [answer for each in reply.rounds for answer in each.answers]
    extra = sum(
        tokens.count(a.call.name + a.call.arguments) + tokens.count(a.text) for a in answers
    )
    return HiddenRounds(tuple(items), reply.rounds[-1].answers, extra)
