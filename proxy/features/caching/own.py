"""The markers that a client has placed itself, which are never changed."""

from ...dialects import Outgoing, markers, rawjson
from ...dialects.prompt import Prompt
from ...values import Plan, Request

_LATEST_TURNS = 3  # A client's last marker stands among these, if it moves at all.


def room_beside(prompt: Prompt) -> int:
    """How many markers can be added. None can, where the upstream holds the history."""
    takes_any = prompt.dialect.marker and not prompt.dialect.continues(prompt.fields)
    return markers.MOST - len(prompt.ttls) if takes_any else 0


def marked_items(prompt: Prompt) -> int:
    """The number of items up to the last one that has a marker."""
    return max((count for count, item in enumerate(prompt.items, 1) if item.ttls), default=0)


def marked_tokens(prompt: Prompt) -> int:
    """Those that the client would have had cached without Leadrope."""
    in_items = sum(item.tokens for item in prompt.items[: marked_items(prompt)])
    return prompt.toolset.loaded_tokens + in_items if prompt.ttls else 0


def follow_the_history(request: Request) -> bool:
    """Whether the client moves a marker along, and so looks after the cache itself."""
    prompt, latest = request.prompt, request.trace.turns[-_LATEST_TURNS:]
    is_recent = marked_items(prompt) > (latest[0].first if latest else len(prompt.items) - 1)
    return is_recent or bool(markers.at_top(prompt.fields))


def replies_to_bridge(plan: Plan, outgoing: Outgoing) -> int:
    """The replies between the last marker and its entry, if any of them is hidden.

    A client places its markers without knowing of hidden rounds, which may need one more.
    """
    prompt, known = plan.request.prompt, plan.request.conversation.turns
    turns = plan.request.trace.turns[-_LATEST_TURNS:]
    hidden = {turn.key: known[turn.key].hidden_rounds for turn in turns if turn.key in known}
    if markers.at_top(prompt.fields):  # Such a marker left an entry at the end of every round.
        in_hidden_round = len(outgoing.history) > len(plan.outgoing.history)
        return int(in_hidden_round or any(hidden.values()))
    marked = marked_items(prompt)
    turn = next((turn for turn in reversed(turns) if turn.first < marked), None)
    if not (turn and (rounds := hidden.get(turn.key))):
        return 0
    roles = [rawjson.decode(item).get("role") for item in rounds.items]
    return turn.last - turn.first + roles.count("assistant")
