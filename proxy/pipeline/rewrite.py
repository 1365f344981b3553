"""Phase 3: turn the decisions into what goes upstream."""

from __future__ import annotations

from collections import defaultdict
from operator import is_

from msgspec import Raw

from ..dialects import Outgoing, rawjson
from ..dialects.prompt import Edit, Prompt
from ..support import tokens
from ..values import Decisions, Plan, Request, Round


def plan(request: Request, decisions: Decisions) -> Plan:
    prompt = request.prompt
    dialect, outgoing = prompt.dialect, prompt.as_sent
    tools = [tool for tool in request.record.tools if tool.name in request.hidden]
    if request.active:
        history = _with_hidden_rounds(request, _edited(request, decisions))
        outgoing = Outgoing(prompt.fields, history)
        outgoing = dialect.with_tools(outgoing, tools) if tools else outgoing
    saved = sum(decision.saved for decision in decisions.by_step.values())
    saved -= tokens.count(rawjson.text([*map(dialect.write_tool, tools)])) if tools else 0
    saved -= sum(map(tokens.count, request.record.task_notes)) + request.hidden_tokens
    return Plan(request, decisions, saved, _continuing_stored_history(request, outgoing))


def following(prompt: Prompt, sent: Outgoing, latest: Round) -> Outgoing:
    """The request that answers the hidden calls of the latest round."""
    dialect = prompt.dialect
    if stored := dialect.continues(sent.fields) and dialect.stored_as(sent.fields, latest.reply):
        return Outgoing(
            dialect.continuing(sent.fields, stored), dialect.answered([], latest.answers)
        )
    return Outgoing(sent.fields, [*sent.history, *as_history(prompt, latest)])


def as_history(prompt: Prompt, each: Round) -> list[Raw]:
    """A round's items and, if the model went on from there, the results of its calls."""
    items = [rawjson.raw(item) for item in prompt.dialect.reply_items(each.reply)]
    return items + prompt.dialect.answered([], each.answers) if each.continues else items


def body(prompt: Prompt, outgoing: Outgoing) -> bytes | None:
    """None where the client's own bytes are right."""
    own, history = prompt.as_sent.history, outgoing.history
    if len(own) != len(history) or not all(map(is_, own, history)):
        return rawjson.encode(outgoing.fields | {prompt.dialect.history: history})
    return None if outgoing.fields == prompt.fields else rawjson.encode(outgoing.fields)


def _edited(request: Request, decisions: Decisions) -> list[Raw]:
    prompt, trace, notes = request.prompt, request.trace, request.record.task_notes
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


def _with_hidden_rounds(request: Request, data: list[Raw]) -> list[Raw]:
    """Put each hidden round back in the place of the turn that the client saw."""
    dialect, start = request.prompt.dialect, request.prompt.sent_from
    for turn in reversed(request.trace.turns):
        record = request.conversation.turns.get(turn.key)
        if record and (rounds := record.hidden_rounds) and turn.first >= start:
            seen, later = data[turn.first : turn.last + 1], data[turn.last + 1 :]
            if rounds.answers:
                later = dialect.answered(later, rounds.answers)
            data[turn.first :] = dialect.standing_for(list(rounds.items), seen) + later
    return data[start:]


def _continuing_stored_history(request: Request, outgoing: Outgoing) -> Outgoing:
    """In any mode: the upstream refuses a stored history whose hidden calls go unanswered."""
    dialect, stored = request.prompt.dialect, request.stored
    fields, history = outgoing
    if stored and stored.upstream_id != dialect.continues(fields):
        fields = dialect.continuing(fields, stored.upstream_id)
    if stored and stored.answers:
        history = dialect.answered(history, stored.answers)
    return Outgoing(fields, history)
