"""The one place where optional behaviour joins a request. `features/` has a module for each."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from leadrope.policies.actions import Decision, Intervention
from leadrope.policies.case import Case, Finding
from leadrope.policies.filter import Filter
from leadrope.policies.history.messages import Call, Tool

from .dialects import Outgoing
from .settings import Settings
from .state.handoffs import Handoffs
from .store.cached import CachedStore
from .store.records import Exchange, SideCharge
from .support import tokens
from .support.metrics import Metrics
from .support.prices import Prices
from .values import Decisions, Outcome, Plan, Reply, Request, Retirement


@dataclass(frozen=True)
class Services:
    """What all requests share."""

    settings: Settings
    store: CachedStore
    metrics: Metrics
    rules: Filter
    handoffs: Handoffs
    prices: Prices


@dataclass(slots=True)
class Meter:
    """A feature's only way into the accounts of its request. `Exchange` explains the marks."""

    spent: list[SideCharge] = field(default_factory=list)  # the supervisor's calls, not yet priced
    marked_for: int = 0
    client_marked: int = 0  # tokens under the client's own cache markers, by our count
    stuck: bool = False
    over_budget: bool = False
    warned: bool = False
    unbudgeted: bool = False


class Note(NamedTuple):
    text: str
    why: Intervention

    def added_to(self, decision: Decision) -> Decision:
        return decision.with_note(self.text, tokens.count(self.text), self.why)


class Draft(NamedTuple):
    """A new step, while it is being decided."""

    case: Case
    findings: Sequence[Finding]  # the rules' reasons to look at it
    key: str  # under which it will be stored
    decision: Decision  # so far


class Feature:
    """One behaviour's part in one request. The hooks stand in the order in which they are called.

    A hook that raises is counted and passed over, except for a `Refusal` from `admit`.
    """

    tools: tuple[Tool, ...] = ()  # always answered, since a conversation keeps those it began with
    # A slow `refine` outlives a client that leaves, retries wait for it, and the steps of one turn
    # go through it at the same time.
    slow = False

    def offers_tools(self, settings: Settings) -> bool:
        """Whether a new conversation gets them."""
        return False

    async def admit(self, request: Request) -> Sequence[Note]:
        """May refuse the request. Notes are recorded, and then join a new conversation's task."""
        return ()

    async def refine(self, request: Request, draft: Draft) -> Decision:
        """Add to a step that the model has yet to answer. Active mode only; sent once recorded."""
        return draft.decision

    def retire(self, request: Request, decisions: Decisions) -> Retirement | None:
        """Replace old results with stubs. Sent once recorded."""
        return None

    def amend(self, plan: Plan, outgoing: Outgoing) -> Outgoing:
        """Change one round's request. Not carried to the next round, and left out if refused."""
        return outgoing

    async def answer(self, plan: Plan, call: Call) -> str:
        """The result of a hidden call to one of `tools`."""
        raise NotImplementedError

    async def headers(self, reply: Reply) -> Mapping[str, str]:
        """For the client, once the upstream has answered. A stream's reply has no round yet."""
        return {}

    def replied(self, reply: Reply) -> None:
        """Runs once the reply is whole, and before the client's next request.

        Writes go with the conversation's.
        """

    async def finished(self, outcome: Outcome, exchange: Exchange | None) -> None:
        """Runs in the background, after every forwarded request."""


Factory = Callable[[Meter], Feature]
# A feature's `start` always runs, registers its metrics, and yields None if it has nothing to do.
Start = Callable[[Services], AbstractAsyncContextManager[Factory | None]]
