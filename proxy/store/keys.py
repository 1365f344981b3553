"""The name of every record and log. Names are part of the stored format, and cannot change.

A record's name is also the secret that encrypts it, so none may be written anywhere in clear.
A `scope` is as secret, since it is a hash of a credential; logs and sums name its `owner`.
"""

from functools import lru_cache

from msgspec import Raw
from xxhash import xxh3_128_hexdigest

from leadrope.policies.history.messages import digest

from .base import FOR_DISPLAY

_LOGS_WITHOUT_TEXT = ("calls:", "handoffs:")  # their writers leave it out where none may be kept


def conversation(scope: str, run: str, agent: str, task: str) -> str:
    """What the keys of one conversation have in common. `task` is a digest."""
    return digest(scope, run, agent, task)


def step(conversation: str, key: str, *, active: bool) -> str:
    # What shadow mode decides was never sent, so it must not bind an active request.
    return f"{'step' if active else 'shadow'}:{conversation}:{key}"


def of_thread(step: str, thread: str) -> str:
    """A conversation's own decision, where the step's usual one has another's notes."""
    return f"{step}:{thread}"


def standing_alone(step: str) -> str:
    """A step's decision without references, once the client has removed what they point at."""
    return f"{step}:alone"


def without_recall(step: str) -> str:
    """A step's decision in a conversation that has had to give up the added tools."""
    return f"{step}:toolless"


def diff(step: str, thread: str) -> str:
    """This name is kept in the call's record, for the dashboard. So its text must be masked."""
    return FOR_DISPLAY + digest(step, thread)


def turn(conversation: str, key: str) -> str:
    return f"turn:{conversation}:{key}"


def place(conversation: str, name: str) -> str:
    """Leads to the record of a turn that a client sends back under another key."""
    return f"place:{conversation}:{name}"


def variant(turn: str, name: str) -> str:
    """One of several replies that share a turn's key."""
    return f"{turn}:{name}"


def origin(run: str, agent: str, task: str, receipt: str) -> str:
    """Whose conversation a reply belongs to. It has no scope, so that a renewed token finds it."""
    return f"origin:{digest(run, agent, task, receipt)}"


def renewal(scope: str, run: str) -> str:
    """The scope in which a renewed token goes on with a run."""
    return f"renewal:{digest(scope, run)}"


def failed_openings(opening: str) -> str:
    return f"failed:{opening}"


def handoff(conversation: str, *marks: object) -> str:
    """Stands once a handoff has been counted."""
    return f"handoff:{conversation}:{digest(*map(str, marks))}"


def model(scope: str, upstream: str, asked_for: str) -> str:
    """The model that last answered under a name."""
    return f"model:{scope}:{upstream}:{asked_for}"


def sent(conversation: str, turn: str) -> str:
    """The request that a turn answered."""
    return f"sent:{conversation}:{turn}"


def checksums(scope: str, system: str, tools: str) -> str:
    return f"checksums:{scope}:{system}:{tools}"


def opening(conversation: str, agent: str) -> str:
    return f"opening:{conversation}:{agent}"


def anchor(scope: str, run: str, agent: str, key: str) -> str:
    return f"anchor:{digest(scope, run, agent)}:{key}"


def resumption(scope: str, agent: str, task: str, turn: str) -> str:
    """Like an anchor, but under any run. `task` is a digest, or empty."""
    return f"resume:{digest(scope, agent, task)}:{turn}"


def session(scope: str, session_id: str) -> str:
    return f"session:{scope}:{digest(session_id)}"


def stored_history(scope: str, stored_id: str) -> str:
    return f"chain:{scope}:{stored_id}"


def earlier_history(scope: str, content: str) -> str:
    """A stored history as it stood when a later one went on from it."""
    return f"link:{digest(scope, content)}"


def item(scope: str, data: Raw) -> str:
    return f"item:{scope}:{xxh3_128_hexdigest(data)}"


@lru_cache(1024)
def owner(scope: str) -> str:
    return digest("owner", scope)


def run(name: str, owner: str) -> str:
    """One caller's run, since two may choose the same name."""
    return run_by_digest(digest(name), owner)


def run_by_digest(name: str, owner: str) -> str:
    return digest(name, owner)


def run_log(kind: str, run: str) -> str:
    return f"{kind}:{run}"


def run_hints(owner: str) -> str:
    return f"hints:{owner}"


def unstored(log: str) -> str:
    """Stands in the store for a log that is only in memory, which lasts as long as this does."""
    return f"unstored:{log}"


def run_of(log: str) -> str:
    return log.partition(":")[2]


def needs_text(log: str) -> bool:
    return not log.startswith(_LOGS_WITHOUT_TEXT)
