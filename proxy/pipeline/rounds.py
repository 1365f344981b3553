"""Phase 4: have each round's hidden calls answered, and store what the next request needs."""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from leadrope.policies.actions import UNTOUCHED
from leadrope.policies.history import trace
from leadrope.policies.history.reading import Reading
from leadrope.policies.history.trace import Turn

from ..dialects import Answer, rawjson
from ..dialects.prompt import PromptReader
from ..dialects.rawjson import Json
from ..dialects.stream import hidden_as
from ..ledger import misses, split
from ..seam import Services
from ..state import histories, origins
from ..state.conversations import Conversations
from ..store import keys
from ..store.records import Form, HiddenRounds
from ..support import tokens
from ..support.prices import Prices
from ..values import Reply, Request, Round
from . import rewrite
from .hooks import Hooks

MOST_ROUNDS = 6  # of hidden calls, in one reply
_ENOUGH = (
    "Not run: these tools can be used only a few times in a row. They work again after an answer "
    "or a call to another tool."
)


class Rounds:
    def __init__(
        self, services: Services, prompts: PromptReader, conversations: Conversations
    ) -> None:
        self._store, self._prices = services.store, services.prices
        self._prompts = prompts
        self._conversations = conversations

    async def take(
        self, reply: Reply, said: Json, headers: Mapping[str, str], hooks: Hooks
    ) -> Reply:
        """The reply with one more round, whose hidden calls are answered."""
        plan, taken = reply.plan, len(reply.rounds)
        prompt, hidden = plan.request.prompt, plan.request.intercepted
        said = prompt.dialect.gathered(said, hidden) if hidden else said
        calls = prompt.dialect.open_calls(said) if hidden else []
        answers = [
            Answer(
                position, call, await hooks.answer(plan, call) if taken < MOST_ROUNDS else _ENOUGH
            )
            for position, call in enumerate(calls)
            if hidden_as(call.name, hidden)
        ]
        continues = 0 < len(answers) == len(calls) and not prompt.dialect.was_stopped(said)
        usage = partial(prompt.usage, said, headers, self._prices)
        latest = Round(said, usage, tuple(answers), continues)
        reply = replace(reply, rounds=(*reply.rounds, latest))
        if continues:
            histories.keep_answers(self._store, reply)
        return reply

    def must_be_stored_first(self, reply: Reply) -> bool:
        """Whether the client's next request could go wrong if this process stopped right now."""
        has_rounds = reply.rounds[0].answers or reply.abandoned
        is_needed = has_rounds or _fixes_tools(reply) or _binds_history(reply)
        return bool(self._store.backend.shared or is_needed)

    async def conclude(self, reply: Reply, hooks: Hooks, now: float, *, wait: bool) -> Reply:
        """Record what the next request will need, and `wait` until that is stored if asked to."""
        request, store = reply.plan.request, self._store
        dialect = request.prompt.dialect
        shown = visible(reply) or reply.rounds[0].reply
        seen = [rawjson.raw(item) for item in dialect.reply_items(shown)]
        readings = [self._prompts.read(dialect, reply.model, item).reading for item in seen]
        histories.save(store, reply, seen)
        self._remember_model(reply)
        with_rounds: list[str] = []
        if readings:
            reply = replace(reply, turn=(turn := self._turn(request, readings)), ended=now)
            with_rounds = await self._remember_turn(reply, turn, readings)
            origins.leave(store, request, turn, seen)
            self._conversations.hints.leave(reply, turn)
            hooks.replied(reply)
            reply = self._with_split(reply, hooks.meter.marked_for)
        is_stored = not wait or await store.flush()
        # A restart would lose the rounds, and the history would change then. So it changes now,
        # unless the upstream would refuse it without them.
        if not (is_stored or _binds_history(reply) or (reply.turn and reply.turn.reasoning)):
            await self._conversations.withdraw_hidden_rounds(request, with_rounds)
        return reply

    async def _remember_turn(self, reply: Reply, turn: Turn, readings: list[Reading]) -> list[str]:
        """Returns the names of the records that now hold hidden rounds."""
        request, count = reply.plan.request, len(reply.plan.request.trace.turns)
        differs = reply.rounds[0].answers or reply.streamed  # from what the client has
        forms = {turn.key: (count, turn, _hidden_rounds(reply) if differs else None)}
        if request.intercepted and (joined := _joined_turn(request, readings)):
            forms[joined.key] = count - 1, joined, _joined_rounds(reply)
        names = []
        for index, each, rounds in forms.values():
            name = await self._conversations.remember(request, index, each, rounds, reply.ended)
            names += [name] if name and rounds else []
        return names

    def _remember_model(self, reply: Reply) -> None:
        request, prompt = reply.plan.request, reply.plan.request.prompt
        name = keys.model(request.caller.scope, request.upstream.address, prompt.asked_for)
        # Also where it is no alias, since a record that exists is read from memory.
        (self._store.offer if reply.model == prompt.model else self._store.put)(name, reply.model)

    def _with_split(self, reply: Reply, marked_for: int) -> Reply:
        """Divide the cost, and keep what the conversation's next request is compared with."""
        request, before = reply.plan.request, reply.plan.request.conversation.sent
        found, sent = split.of_reply(reply, reply.price(self._prices), marked_for)
        if sent and reply.turn:
            self._store.put(keys.sent(request.conversation.key, reply.turn.key), sent)
            if not before or before.opening_digests != sent.opening_digests:
                name = keys.checksums(request.caller.scope, *sent.opening_digests)
                self._store.offer(name, misses.opening(request.prompt))
        return replace(reply, split=found)

    def _turn(self, request: Request, reply: list[Reading]) -> Turn:
        """The turn that a reply will be, or its first if hosted tools' results divide it."""
        if all(reading.message.role == "assistant" for reading in reply):
            return request.trace.next_turn(reply)
        before = request.trace
        after = trace.build([*before.readings, *reply], before.tools)
        for step in after.steps[len(before.steps) :]:
            self._store.offer(request.key_of(step), UNTOUCHED)  # the model has seen it whole
        return next(iter(after.turns[len(before.turns) :]), None) or before.next_turn(reply)


def with_unfinished(reply: Reply, said: Json, headers: Mapping[str, str], prices: Prices) -> Reply:
    """A round that has reported and said nothing was refused, and costs nothing."""
    last = Round(said, partial(reply.plan.request.prompt.usage, said, headers, prices))
    has_worked = last.usage.tokens or last.usage.billed or reply.output_of(last)
    return replace(reply, rounds=(*reply.rounds, last)) if has_worked else reply


def given_up(reply: Reply) -> Reply:
    """Without a round that failed, and is asked for again. It is still billed."""
    if not reply.rounds or reply.rounds[-1].continues:
        return reply
    return replace(reply, rounds=reply.rounds[:-1], abandoned=(*reply.abandoned, reply.rounds[-1]))


def visible(reply: Reply) -> Json | None:
    """The reply as the client may see it, or None if it can have the upstream's own."""
    dialect, hidden = reply.plan.request.prompt.dialect, reply.plan.request.intercepted
    if not reply.rounds:
        return None
    if reply.streamed:
        offered = {tool.name for tool in reply.plan.request.record.tools}
        return dialect.visible([each.reply for each in reply.streamed + reply.rounds], offered)
    first = reply.rounds[0]
    if first.answers or (hidden and dialect.echoes(first.reply, hidden)):
        return dialect.visible([each.reply for each in reply.rounds], hidden)
    return None


def _fixes_tools(reply: Reply) -> bool:
    """A conversation's first record fixes which tools are added, if any. Later ones repeat it."""
    request, fresh = reply.plan.request, reply.plan.decisions.fresh
    if request.conversation.previous or not (request.record.tools or request.trace.tools):
        return False
    if not request.trace.is_opening:
        return len(fresh) == len(request.trace.steps)
    # The opening's record was written while the model was at work, but all runs of a task share
    # it. That will not do where some are held out, or where a call's id can tell them apart.
    is_unlike_others = request.settings.holdout > 0 or request.record.form != Form.FULL
    return is_unlike_others or bool(request.prompt.dialect.open_calls(reply.rounds[0].reply))


def _binds_history(reply: Reply) -> bool:
    """Whether the upstream will hold the next request to what it has seen in this one."""
    prompt, said = reply.plan.request.prompt, reply.rounds[-1].reply
    signatures = (
        prompt.dialect.signature(i, reply.model) for i in prompt.dialect.reply_items(said)
    )
    return bool(prompt.dialect.stored_as(prompt.fields, said)) or any(signatures)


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
