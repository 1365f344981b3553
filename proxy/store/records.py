"""What is stored, besides `policies.actions.Decision`.

Later releases must read all of it: add fields with defaults, and never rename or remove one.
A field with a fixed set of values is plain text here, so that a later release can add one.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Any, Literal, NamedTuple

from msgspec import Raw, Struct, field
from msgspec.structs import asdict, replace

from leadrope.policies.handoff.compare import Comparison
from leadrope.policies.handoff.outputs import Output
from leadrope.policies.history.messages import Tool

from ..dialects import Answer
from ..support.usage import Usage
from .bills import Split

Mode = Literal["active", "shadow", "holdout"]
NOT_SHOWN = "(text not shown)"


# Raise it when a release finds steps where an earlier one saw none, and so sent the text as it was.
RULES_VERSION = 1


def has_failed(status: int) -> bool:
    return not 200 <= status < 400


class Form(IntEnum):
    """How much of a request Leadrope changes. It moves on when the upstream refuses the changes."""

    FULL = 0
    UNAMENDED = 1  # without what features amend, such as cache markers
    TOOLLESS = 2  # without added tools and hidden rounds, and so cut only as without recall
    OWN = 3  # as the client made it


class HiddenRounds(Struct, frozen=True, omit_defaults=True):
    """What the upstream really said in a turn that had hidden calls."""

    items: tuple[Raw, ...]
    answers: tuple[Answer, ...]  # to the last round's hidden calls, which go beside the client's
    tokens: int  # beyond what the client's own version of the turn takes
    whole_turn: bool = False  # they include the earlier replies that the turn opens with


class ConversationRecord(Struct, frozen=True, omit_defaults=True):
    """A conversation's run, mode and added tools, handed on from each of its turns to the next."""

    run: str
    thread: str  # names this conversation
    agent: str
    task: str  # digest; it changes when the client compacts its history
    mode: str = "active"
    parent: str = ""  # the thread that delegated this one
    tools: tuple[Tool, ...] = ()  # in full, since an upgrade must not reword them
    task_notes: tuple[str, ...] = field(default=(), name="restored")
    client: str = ""  # the coding agent that `agent` is named after
    persona: str = ""  # a name for its instructions
    guessed: bool = False  # made up for a history whose own records could not be had
    form: Form = Form.FULL
    # The rest is about the record's own turn.
    at: float = 0
    hidden_rounds: HiddenRounds | None = field(default=None, name="detour")
    variant: str = field(default="", name="sample")  # tells it from other replies with its key
    has_variants: bool = field(default=False, name="has_twins")  # there are such replies
    drops_thinking: bool = False  # it was asked for without the thinking of the turns before it
    next_form: Form | None = None  # where `form` was only for this turn
    rules: int = 0  # the `RULES_VERSION` under which the steps before it were decided


class Origin(Struct, frozen=True):
    """The caller that a reply was relayed to."""

    scope: str
    gateway: str | None  # see `Caller.gateway`; None where it was not recorded


class SessionRecord(Struct, frozen=True):
    """The conversation that a coding agent's session id stands for."""

    run: str
    thread: str


class StoredHistory(Struct, frozen=True):
    """A history that the upstream keeps, as the client knows it."""

    upstream_id: str
    items: tuple[str, ...]  # keys of their JSON, from the end of the `earlier` history on
    fields: dict[str, Raw]  # that a later request inherits
    answers: tuple[Answer, ...]  # that the upstream is still waiting for
    earlier: str = ""  # key of the history that it goes on from


class RunHint(Struct, frozen=True, omit_defaults=True):
    """The traces by which a new conversation can be tied to a thread's latest reply."""

    run: str
    thread: str
    agent: str
    task: str
    at: float
    delegating: bool = False
    openings: tuple[str, ...] = ()
    took: tuple[str, ...] = ()  # the hints by which this thread joined its run


class AgentOutput(Struct, frozen=True):
    """What a reply could hand on, kept for the handoff audit."""

    thread: str
    parent: str
    agent: str
    at: float
    output: Output
    prompt: str = ""  # what the speaker was given, and others may share


class Change(Struct, frozen=True, omit_defaults=True):
    trigger: str
    action: str
    reason: str
    tool: str = ""
    saved: int = 0
    diff: str = ""  # key of its `Diff`
    call: str = ""  # that the result answered, in a line


class Diff(Struct, frozen=True):
    before: str
    after: str
    lines: tuple[int, int] | None = None  # of both whole texts
    abridged: bool = False  # the middle of a text is not kept


class SideCharge(Struct, frozen=True, omit_defaults=True):
    """The part of a call that another model billed, such as the supervisor or an advisor."""

    model: str
    upstream: str
    usage: Usage
    cost: float | None = None
    is_estimate: bool = False  # its usage was not reported


class Exchange(Struct, frozen=True, omit_defaults=True, tag="Exchange"):
    """One request and its reply. Tokens are estimates, but for `usage` where it is `reported`."""

    at: float
    run: str
    owner: str = field(name="scope")
    thread: str
    parent: str
    agent: str
    model: str
    dialect: str
    mode: str
    status: int  # that an error inside a 200 stands for, if there is one; 0 if it was broken off
    seconds: float
    team: str = ""
    sender: str = ""  # see `Caller.sender`
    opens: bool = False  # it is the first attempt at a conversation's first request
    holdout: float = 0  # a run's chance of being held out; 0 where the others are in shadow mode
    received: int = 0
    forwarded: int = 0
    overhead: int = 0
    would_save: int = 0  # in shadow mode and in held-out runs
    would_save_dollars: float = 0
    carried: int | None = None  # what the changes in its history save, those of earlier calls too
    usage: Usage = Usage()  # of all rounds, and of the supervisor
    reported: bool = False
    cost: float | None = None
    dollars_saved: float | None = None  # by shortening and by added cache markers
    marked_for: int = 0  # the lifetime of the last cache marker that Leadrope added, in seconds
    markers_saved: float = 0  # their part of `dollars_saved`
    overhead_cost: float = 0  # the part of `cost` for hidden rounds and the supervisor
    side_charges: tuple[SideCharge, ...] = ()  # included in `usage` and `cost`
    unpriced: tuple[str, ...] = ()  # models whose tokens `cost` leaves out
    unbudgeted: bool = False  # a cost budget was set, and the model has no price
    split: Split | None = None
    upstream: str = ""  # its name, or else its host
    supervised: int = 0  # calls to the supervisor model
    supervisor_tokens: int = 0
    supervisor_cost: float = 0
    supervisor_saved: float = 0  # what the lines that it left out would have cost
    added_tools: tuple[str, ...] = ()
    radio: bool | None = None  # whether it was on for this call; earlier releases did not say
    form: Form = Form.FULL
    over_budget: bool = False
    stuck: bool = False  # its agent is still getting nothing new, after a note
    warned: bool = False  # of its budget, by an earlier request of the run
    changes: tuple[Change, ...] = ()
    left_whole: tuple[str, ...] = ()  # the kinds of the new large results that were not shortened
    observations: int = 0  # recognised in the whole history
    task: str = ""  # of a new conversation
    latest: str = ""  # the newest step, in a line
    reply: str = ""  # its start

    @property
    def saved(self) -> int:
        return self.received - self.forwarded - self.overhead

    @property
    def failed(self) -> bool:
        return has_failed(self.status)

    def without_text(self) -> Exchange:
        """With no word of a prompt or a reply. The names of agents, models and tools stay."""
        changes = tuple(replace(each, reason="", call="") for each in self.changes)
        split = self.split
        if split and split.miss:
            split = replace(split, miss=replace(split.miss, detail=""))
        return replace(self, changes=changes, split=split, task="", latest="", reply="")


class Handoff(Struct, frozen=True, tag="Handoff"):
    at: float
    kind: str  # pipeline, delegation, report or compaction
    sender: str
    receiver: str
    comparison: Comparison
    step: str = ""  # key of the step in which it arrived; empty for the task
    restored: bool = False

    def without_text(self) -> Handoff:
        """Whether anything was lost or is missing can still be told."""
        found = self.comparison
        missing, lost = (NOT_SHOWN,) * bool(found.missing), NOT_SHOWN * bool(found.lost)
        return replace(self, step="", comparison=replace(found, missing=missing, lost=lost))


class Created(Struct, frozen=True, tag="Created"):
    name: str
    participants: tuple[str, ...]


class Posted(Struct, frozen=True, tag="Posted"):
    id: str
    thread: str
    sender: str
    content: str
    mentions: tuple[str, ...]
    at: float

    def shown(self) -> dict[str, Any]:
        """As the HTTP routes give it."""
        return asdict(self)


class Handed(Struct, frozen=True, tag="Handed"):
    """Messages have reached an agent."""

    agent: str
    ids: tuple[str, ...]
    attempt: str = ""  # names the request whose wait returned them, so that its retry gets them too


RadioEvent = Created | Posted | Handed


class Original(NamedTuple):
    """A result that some agent of a run has seen, kept for the verifier."""

    label: str
    text: str
