"""What is known of one agent framework. `frameworks` and `coding_agents` hold the rows.

Every pattern runs on hostile text, so each is anchored, sees a bounded slice, or stops looking
where its next attempt would start.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from propcache import cached_property


@dataclass(frozen=True)
class Marker:
    """An observation written as text: from the end of `start` up to the next `end`, if any.

    A group `command` in `start` names a command that the client ran by itself.
    """

    start: str
    end: str = ""
    role: str = "user"
    failed: bool | None = None
    named: bool = False  # only in a message that carries its speaker's name
    merged: bool = False  # holds the results of all the turn's calls, with no border between them
    hint: str = ""  # where given, `start` is searched for in texts that hold it, not just matched

    @cached_property
    def opening(self) -> Callable[[str, int], re.Match[str] | None]:
        """Finds the start of an observation, given a text and a position in it."""
        start = re.compile(self.start)
        if not self.hint:
            return start.match
        return lambda text, at: start.search(text, at) if text.find(self.hint, at) >= 0 else None

    def closing(self, opening: re.Match[str]) -> int:
        """Where the observation ends. It may be empty only if its opening is not."""
        text, position = opening.string, max(opening.end(), opening.start() + 1)
        found = re.compile(self.end).search(text, position) if self.end else None
        return found.start() if found else len(text)


@dataclass(frozen=True)
class Framework:
    name: str
    observations: tuple[Marker, ...] = ()
    # Calls written as text. Groups: `name` and `arguments`; or `json`, `repr`, `code`, `command`.
    calls: tuple[str, ...] = ()
    envelopes: tuple[tuple[str, str], ...] = ()  # the patterns before and after a result's payload
    statuses: tuple[str, ...] = ()  # capture the exit code, in an envelope or opening a result
    errors: tuple[str, ...] = ()  # open a result that failed
    silences: tuple[str, ...] = ()  # lines that the client writes though a command printed nothing
    placeholders: tuple[str, ...] = ()  # stand where the client has removed a result
    notices: tuple[str, ...] = ()  # open a user message that the client wrote, not a person
    delegations: tuple[str, ...] = ()  # names of tools that run another agent
    reports: tuple[str, ...] = ()  # introduce a sub-agent's answer
    agents: tuple[str, ...] = ()  # capture the agent's name from its prompts
    summaries: tuple[str, ...] = ()  # open a history that the client has compacted
