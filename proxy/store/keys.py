"""The spelling of every key and log name. It is part of the stored format, and cannot change.

Older releases skip what they do not know, so a new kind of record gets a new key.
"""

from __future__ import annotations

from msgspec import Raw
from xxhash import xxh3_128_hexdigest

from leadrope.policies.history.messages import digest

ALL_EXCHANGES = "exchanges"
DIFFS = "diff:"


def lineage(scope: str, run: str, agent: str, task: str) -> str:
    """What the keys of one conversation have in common. `task` is a digest."""
    return digest(scope, run, agent, task)


def step(lineage: str, key: str, *, active: bool) -> str:
    # What shadow mode decides was never sent, so it must not bind an active request.
    return f"{'step' if active else 'shadow'}:{lineage}:{key}"


def of_thread(step: str, thread: str) -> str:
    """A conversation's own decision, where the step's usual one has another's notes."""
    return f"{step}:{thread}"


def standing_alone(step: str) -> str:
    """A step's decision without references, once the client has removed what they point at."""
    return f"{step}:alone"


def diff(step: str) -> str:
    return DIFFS + step


def turn(lineage: str, key: str) -> str:
    return f"turn:{lineage}:{key}"


def sample(turn: str, name: str) -> str:
    """One of several replies that share a turn's key."""
    return f"{turn}:{name}"


def seal(task: str, turn: str, signature: str) -> str:
    return f"seal:{digest(task, turn, signature)}"


def sent(lineage: str, turn: str) -> str:
    """The request that a turn answered."""
    return f"sent:{lineage}:{turn}"


def checksums(scope: str, system: str, tools: str) -> str:
    return f"checksums:{scope}:{system}:{tools}"


def opening(lineage: str, agent: str) -> str:
    return f"opening:{lineage}:{agent}"


def anchor(scope: str, run: str, agent: str, key: str) -> str:
    return f"anchor:{digest(scope, run, agent)}:{key}"


def resumption(scope: str, agent: str, task: str, turn: str) -> str:
    """Like an anchor, but under any run. `task` is a digest, or empty."""
    return f"resume:{digest(scope, agent, task)}:{turn}"


def session(scope: str, session_id: str) -> str:
    return f"session:{scope}:{digest(session_id)}"


def stored_history(scope: str, stored_id: str) -> str:
    return f"chain:{scope}:{stored_id}"


def debt(upstream: str, stored_id: str) -> str:
    """What hidden calls leave open in a stored history, for any credential."""
    return f"debt:{digest(upstream, stored_id)}"


def item(scope: str, data: Raw) -> str:
    return f"item:{scope}:{xxh3_128_hexdigest(data)}"


def activity(lineage: str, thread: str) -> str:
    return f"activity:{lineage}:{thread}"


def trail(scope: str, upstream: str, prefix: str) -> str:
    return f"trail:{digest(scope, upstream, prefix)}"


def habit(scope: str, model: str, agent: str) -> str:
    return f"habit:{digest(scope, model, agent)}"


def run_hints(scope: str) -> str:
    return f"leads:{scope}"


def run_log(kind: str, run: str, scope: str) -> str:
    """The name of one of a run's logs. With an empty scope, the prefix of every caller's."""
    return f"{kind}:{digest(run)}:{scope}"


def run_total(name: str, run: str, scope: str) -> str:
    return f"total:{digest(run)}:{scope}:{name}"


def run_task(run: str, scope: str) -> str:
    return f"task:{digest(run)}:{scope}"


def writer(name: str) -> str:
    """The number of the latest batch that one process has written."""
    return f"writer:{name}"
