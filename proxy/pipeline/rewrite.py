"""Turn a job's decisions into the request that goes upstream."""

from __future__ import annotations

from collections import defaultdict
from operator import is_

from msgspec import Raw

from ..dialects import rawjson
from ..dialects.base import Fields
from ..dialects.prompt import Edit
from ..job import Job, Round
from ..support import tokens


def first_request(job: Job) -> bytes | None:
    """The body to forward, or None where the client's own bytes are right."""
    prompt = job.prompt
    dialect, sent = prompt.dialect, prompt.data[prompt.sent_from :]
    job.saved = sum(decision.saved for decision in job.decisions.values())
    history, fields = _with_detours(job, _edited(job)), _with_tools(job)
    job.history, job.fields = (history, fields) if job.active else (sent, prompt.fields)
    # In any mode: the upstream refuses a stored history whose hidden calls go unanswered.
    if chain := job.chain:
        if chain.upstream_id != dialect.continues(prompt.fields):
            job.fields = dialect.continuing(job.fields, chain.upstream_id)
        if chain.answers:
            job.history = dialect.answered(job.history, chain.answers)
    same_history = len(sent) == len(job.history) and all(map(is_, sent, job.history))
    if same_history and job.fields == prompt.fields:
        return None
    return rawjson.encode(job.fields | ({} if same_history else {dialect.history: job.history}))


def next_request(job: Job) -> bytes:
    """The body that answers the hidden calls of the latest round."""
    dialect, latest = job.prompt.dialect, job.rounds[-1]
    stored = dialect.continues(job.fields) and dialect.stored_as(job.fields, latest.reply)
    if stored:
        job.fields = dialect.continuing(job.fields, stored)
        job.history = dialect.answered([], latest.answers)
    else:
        job.history += round_items(job, latest)
    return rawjson.encode(job.fields | {dialect.history: job.history})


def round_items(job: Job, each: Round) -> list[Raw]:
    """A round as history: the model's items and, if it went on from there, the results."""
    dialect = job.prompt.dialect
    items = [rawjson.raw(item) for item in dialect.reply_items(each.reply)]
    return items + dialect.answered([], each.answers) if each.continues else items


def _with_tools(job: Job) -> Fields:
    fields, dialect = job.prompt.fields, job.prompt.dialect
    added = [dialect.write_tool(tool) for tool in job.seat.tools if tool.name in job.hidden]
    job.saved -= tokens.count(rawjson.text(added)) if added else 0
    if not added or "tools" not in fields:  # a stored thread has them already
        return fields
    return fields | {"tools": rawjson.raw([*rawjson.elements(fields["tools"]), *added])}


def _edited(job: Job) -> list[Raw]:
    edits: defaultdict[int, list[Edit]] = defaultdict(list)
    for step in job.trace.steps:
        decision, seen = job.decisions.get(step.key), step.observation
        if decision and (decision.text is not None or decision.notes):
            end = seen.start + len(seen.text)
            edits[step.message].append(
                Edit(seen.passage, seen.start, end, decision.text, decision.notes)
            )
    if job.seat.restored and (index := job.trace.task_message) is not None:
        passages = job.trace.readings[index].message.passages
        end = len(passages[-1].text)
        edits[index].append(Edit(len(passages) - 1, end, end, None, job.seat.restored))
        job.saved -= sum(map(tokens.count, job.seat.restored))
    data = list(job.prompt.data)
    for index, changes in edits.items():
        data[index] = job.prompt.items[index].edited(data[index], changes)
    return data


def _with_detours(job: Job, data: list[Raw]) -> list[Raw]:
    """Put each hidden round back in the place of the turn that the client saw."""
    dialect, start = job.prompt.dialect, job.prompt.sent_from
    for turn in reversed(job.trace.turns):
        seat = job.place.seats.get(turn.key)
        if seat and (detour := seat.detour):
            job.saved -= detour.tokens
            if turn.first >= start:
                seen, following = data[turn.first : turn.last + 1], data[turn.last + 1 :]
                if detour.answers:
                    following = dialect.answered(following, detour.answers)
                data[turn.first :] = dialect.standing_for(list(detour.items), seen) + following
    return data[start:]
