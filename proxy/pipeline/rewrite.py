"""Phase 3: turn the decisions into what goes upstream."""

from collections import defaultdict
from operator import is_

from msgspec import Raw
from msgspec.structs import replace

from leadrope.policies.history.trace import Turn

from ..dialects import Outgoing, rawjson
from ..dialects.prompt import Edit, Prompt
from ..state import histories
from ..store.records import Form, HiddenRounds
from ..values import Decisions, Plan, Reply, Request, Round


def plan(request: Request, decisions: Decisions) -> Plan:
    prompt = request.prompt
    dialect, outgoing = prompt.dialect, prompt.as_sent
    tools = request.added_tools
    if request.active:
        edited = _edited(request, decisions)
        history = _with_turns_as_seen(request, edited, prompt.sent_from)
        outgoing = Outgoing(prompt.fields, history)
        outgoing = dialect.with_tools(outgoing, tools) if tools else outgoing
    saved = sum(decision.saved for decision in decisions.by_step.values()) - request.added_tokens
    return Plan(request, decisions, saved, _continuing_stored_history(request, outgoing))


def going_on_from(earlier: Plan, later: Plan) -> Plan:
    """A request's next attempt is still the first to carry what the earlier one decided."""
    old, new = earlier.decisions, later.decisions
    if later.request.record.form > max(earlier.request.record.form, Form.UNAMENDED):
        return later  # which has none of those decisions
    fresh, retirement = [*old.fresh, *new.fresh], new.retirement or old.retirement
    return replace(later, decisions=replace(new, fresh=fresh, retirement=retirement))


def after_abandoned(reply: Reply) -> Outgoing:
    """The first request of another attempt. It starts afresh, unless the upstream cannot."""
    prompt, outgoing = reply.plan.request.prompt, reply.plan.outgoing
    if reply.abandoned and histories.has_grown(prompt, reply.abandoned[-1]):
        return following(prompt, outgoing, reply.abandoned[-1])
    return outgoing


def following(prompt: Prompt, sent: Outgoing, latest: Round) -> Outgoing:
    """The request that answers the hidden calls of the latest round."""
    dialect = prompt.dialect
    fields = dialect.following(sent.fields, latest.reply)
    if stored := dialect.continues(fields) and dialect.stored_as(fields, latest.reply):
        return Outgoing(dialect.continuing(fields, stored), dialect.answered([], latest.answers))
    return Outgoing(fields, [*sent.history, *as_history(prompt, latest)])


def as_history(prompt: Prompt, each: Round) -> list[Raw]:
    """A round's items and, if the model went on from there, the results of its calls."""
    dialect = prompt.dialect
    items = [*map(rawjson.raw, dialect.resent(dialect.reply_items(each.reply), prompt.fields))]
    return items + dialect.answered([], each.answers) if each.continues else items


def latest_turn(plan: Plan) -> list[Raw]:
    """The turn that a history ends with, as it went upstream."""
    request = plan.request
    data, turn = list(request.prompt.data), request.trace.turns[-1]
    return _with_turns_as_seen(request, data, turn.first)


def body(prompt: Prompt, outgoing: Outgoing) -> bytes | None:
    """None where the client's own bytes are right."""
    own, history = prompt.as_sent.history, outgoing.history
    if len(own) != len(history) or not all(map(is_, own, history)):
        return rawjson.encode(outgoing.fields | {prompt.dialect.history: history})
    return None if outgoing.fields == prompt.fields else rawjson.encode(outgoing.fields)


def _edited(request: Request, decisions: Decisions) -> list[Raw]:
    prompt, trace, notes = request.prompt, request.trace, request.task_notes
    edits: defaultdict[int, list[Edit]] = defaultdict(list)
    for step in trace.steps:
        decision, seen = decisions.by_step[step.key], step.observation
        if decision.text is not None or decision.notes:
            end = seen.start + len(seen.text)
            edits[step.message].append(
                Edit(seen.passage, seen.start, end, decision.text, decision.notes)
            )
    if notes and (index := trace.task_message) is not None:
        passages = trace.readings[index].message.passages
        end = len(passages[-1].text)
        edits[index].append(Edit(len(passages) - 1, end, end, None, notes))
    data = list(prompt.data)
    for index, changes in edits.items():
        data[index] = prompt.items[index].edited(data[index], changes)
    return data


def _with_turns_as_seen(request: Request, data: list[Raw], start: int) -> list[Raw]:
    """Put hidden rounds in the place of the turns that the client saw, and drop void thinking."""
    dialect, known = request.prompt.dialect, request.conversation.turns
    is_void, has_rounds = request.record.drops_thinking, request.record.form < Form.TOOLLESS
    for turn in reversed(request.trace.turns):
        if turn.first < start:
            break
        record = known.get(turn.key)
        if is_void and (turn.signature or turn.reasoning):
            data[turn.first : turn.last + 1] = dialect.stripped(data[turn.first : turn.last + 1])
        elif has_rounds and record and record.hidden_rounds:
            _put_back(request.prompt, data, turn, record.hidden_rounds, start)
        is_void = is_void or bool(record and record.drops_thinking)
    return data[start:]


def _put_back(
    prompt: Prompt, data: list[Raw], turn: Turn, rounds: HiddenRounds, start: int
) -> None:
    dialect, items = prompt.dialect, list(rounds.items)
    first = turn.first
    if not rounds.whole_turn:
        first += dialect.reply_start(items, data[first : turn.last + 1])
    seen = data[first : turn.last + 1]
    if turn.calls:
        # Clients drop, trim or label the text beside calls. Any other edit stands.
        theirs, ours = dialect.letters(seen), dialect.letters(items)
        is_trimmed = theirs in ours and (first == turn.first or not theirs)
        if not (is_trimmed or ours in theirs):
            return
    later = dialect.after(items, data[turn.last + 1 :])
    if rounds.answers:
        later = dialect.answered(later, rounds.answers)
    while first > start and dialect.is_among(items, data[first - 1]):
        first -= 1
    if not turn.signature and _is_signed(prompt, items):  # the client took it out
        items = dialect.stripped(items)
    data[first:] = dialect.standing_for(items, seen) + later


def _is_signed(prompt: Prompt, items: list[Raw]) -> bool:
    return any(prompt.dialect.signature(rawjson.decode(item), prompt.model) for item in items)


def _continuing_stored_history(request: Request, outgoing: Outgoing) -> Outgoing:
    """In any mode: the upstream refuses a stored history whose hidden calls go unanswered."""
    dialect, stored = request.prompt.dialect, request.stored
    fields, history = outgoing
    if stored and stored.upstream_id != dialect.continues(fields):
        fields = dialect.continuing(fields, stored.upstream_id)
    if stored and stored.answers:
        history = dialect.answered(history, stored.answers)
    return Outgoing(fields, history)
