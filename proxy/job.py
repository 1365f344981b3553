"""Everything that the phases of one supervised request share."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec import Raw
from propcache import cached_property

from leadrope.policies import recall
from leadrope.policies.actions import Decision, Intervention
from leadrope.policies.history.trace import Step, Trace, Turn

from .dialects import Answer, Usage
from .dialects.base import Fields
from .dialects.prompt import Prompt
from .dialects.rawjson import Json
from .store.records import Chain, Handoff, Seat, run_log
from .values import Caller

T = TypeVar("T")


@dataclass
class Place:
    """Where a request stands among those that came before it."""

    lineage: str  # the prefix of its conversation's records
    seat: Seat
    seats: Mapping[str, Seat] = field(default_factory=dict)  # of its earlier turns, by key
    previous: Seat | None = None  # of its latest turn
    is_new: bool = False  # as a conversation
    starts_run: bool = False
    took: tuple[str, ...] = ()  # the leads by which it joined its run


@dataclass
class Round:
    """One reply of the upstream."""

    reply: Json
    usage: Usage
    answers: list[Answer]  # to its hidden calls
    continues: bool = False  # they were its only calls, so the model goes on


@dataclass
class Job:
    caller: Caller
    headers: Mapping[str, str]
    query: str
    prompt: Prompt
    trace: Trace
    place: Place
    chain: Chain | None
    size: int  # of the body, in bytes
    started: float = field(default_factory=time.time)
    window: int | None = None

    # Deciding
    decisions: dict[str, Decision] = field(default_factory=dict)
    fresh: list[tuple[Step, Decision]] = field(default_factory=list)  # decided by this request
    own_steps: set[str] = field(default_factory=set)  # whose usual record is another thread's
    deciding: asyncio.Task[None] | None = None
    handoffs: list[Handoff] | None = None  # None until audited
    supervisor_calls: list[Usage] = field(default_factory=list)
    supervisor_is_late: bool = False  # so the request's other steps do not wait for it too
    budget_share: float = 0  # of the run's cap that is spent, until the agent has been told

    # Forwarding
    fields: Fields = field(default_factory=dict)
    history: list[Raw] = field(default_factory=list)
    saved: int = 0  # tokens, between the client's request and the one that would be forwarded
    rounds: list[Round] = field(default_factory=list)
    heard: list[str] = field(default_factory=list)  # radio messages that a hidden call returned
    turn: Turn | None = None  # the reply as the client saw it

    @property
    def seat(self) -> Seat:
        return self.place.seat

    @property
    def active(self) -> bool:
        return self.seat.mode == "active"

    @cached_property
    def hidden(self) -> frozenset[str]:
        """The names of the tools that the proxy answers itself."""
        names = frozenset(tool.name for tool in self.seat.tools) - self.trace.tools.keys()
        return names if self.trace.tools else frozenset()

    @property
    def intercepted(self) -> frozenset[str]:
        """The hidden tools that were really sent: shadow mode only counts their tokens."""
        return self.hidden if self.active else frozenset()

    @property
    def recallable(self) -> bool:
        return recall.TOOL.name in self.hidden

    @property
    def task_interventions(self) -> list[Intervention]:
        restored = self.place.is_new and self.seat.restored
        return [Intervention("handoff", "restore", "part of the task was lost")] if restored else []

    @property
    def interventions(self) -> list[Intervention]:
        """Those that this request is the first to carry."""
        return self.task_interventions + [i for _, new in self.fresh for i in new.interventions]

    def log(self, kind: str) -> str:
        return run_log(kind, self.seat.run, self.caller.scope)

    def step_record(self, step: Step) -> str:
        # What shadow mode decides was never sent, so it must not bind an active request.
        key = f"{'step' if self.active else 'shadow'}:{self.place.lineage}:{step.key}"
        return f"{key}:{self.seat.thread}" if step.key in self.own_steps else key


async def bounded(heavy: bool, work: Callable[[], T]) -> T:
    """Keep bulk work off the event loop. For the rest, a thread would cost more than the work."""
    return await asyncio.to_thread(work) if heavy else work()
