"""What the phases of a request hand on. Each value is frozen, and holds the one before it."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from propcache import cached_property

from leadrope.policies import recall, secrets
from leadrope.policies.actions import Decision, Intervention, Stub
from leadrope.policies.handoff import outputs
from leadrope.policies.handoff.outputs import Output
from leadrope.policies.history.clients import Session
from leadrope.policies.history.messages import Tool, strings
from leadrope.policies.history.trace import Step, Trace, Turn

from .dialects import Answer, Outgoing, rawjson
from .dialects.prompt import Prompt
from .dialects.rawjson import Json
from .dialects.stream import hidden_as
from .settings import Settings
from .store import keys
from .store.bills import Opening, Sent, Split
from .store.records import ConversationRecord, Form, StoredHistory, has_failed
from .support import catalog, tokens
from .support.prices import Price, Prices
from .support.usage import Usage
from .upstream import Upstream

SHARED_SCOPE = "shared"
_OPAQUE = re.compile(r"[\w+/=-]*", re.ASCII)  # a role, an id, a signature or encoded bytes
CREDENTIAL_HEADERS = ("Authorization", "x-api-key", "api-key", "x-goog-api-key")


class Caller(Struct, frozen=True):
    """Who is calling, as far as the request's path and headers say."""

    settings: Settings  # those of its team
    scope: str  # a hash of the credential; no state crosses it
    path: str  # without Leadrope's prefixes, still percent-encoded
    query: str = ""
    headers: Mapping[str, str] = {}
    run: str = ""
    agent: str = ""
    mode: str = ""
    upstream: str | None = None  # the name after /to/
    team: str = ""
    prefix: str = ""  # the part of the path that was meant for Leadrope
    credentials: tuple[str, ...] = ()  # only so that they can be masked
    gateway: str = ""  # a hash of those that are not the provider's
    sender: str = ""  # a hash of them all, in any scope; it alone may read this request's text
    renewed_as: str = ""  # the credential's own scope, where it goes on in an earlier one's

    @property
    def owner(self) -> str:
        """The scope's name in logs and sums, from which the scope cannot be worked out."""
        return keys.owner(self.scope)


class Conversation(Struct, frozen=True):
    """Where a request stands among those that came before it."""

    key: str  # what the names of its records have in common
    record: ConversationRecord
    turns: Mapping[str, ConversationRecord] = {}  # earlier ones, by key
    previous: ConversationRecord | None = None  # of its latest turn
    session: Session | None = None  # if a coding agent sent it
    sent: Sent | None = None  # the request that its latest turn answered
    sent_opening: Opening | None = None  # that request's instructions and tools, if they differ
    is_new: bool = False
    is_retry: bool = False  # it is new, but an earlier attempt has failed
    starts_run: bool = False
    took: tuple[str, ...] = ()  # the hints by which it joined its run
    task_changes: tuple[Intervention, ...] = ()  # why this request adds notes to the task


class Request(Struct, frozen=True, dict=True):
    """From phase 1, `read`: what the client sent, and what is known of its conversation."""

    caller: Caller
    upstream: Upstream
    prompt: Prompt
    trace: Trace
    conversation: Conversation
    stored: StoredHistory | None  # the part of the history that the upstream keeps
    size: int  # of the body, in bytes
    started: float
    secrets: frozenset[str] = frozenset()  # the values that it or its run has shown to be secret
    overflows: bool = False  # the upstream has just refused it as too long

    @cached_property
    def settings(self) -> Settings:
        return self.caller.settings

    @cached_property
    def record(self) -> ConversationRecord:
        return self.conversation.record

    @cached_property
    def active(self) -> bool:
        return self.conversation.record.mode == "active"

    @property
    def upstream_name(self) -> str:
        """As the ledger has it."""
        return self.caller.upstream or self.upstream.host

    @property
    def amendable(self) -> bool:
        return self.active and self.record.form in (Form.FULL, Form.TOOLLESS)

    @property
    def window(self) -> int | None:
        """The context window of a model that runs in Ollama."""
        prompt = self.prompt
        return self.upstream.windows.of(prompt.asked_for, prompt.dialect.window(prompt.fields))

    @property
    def scale(self) -> float:
        """The provider's tokens for each one that Leadrope counts, as last seen."""
        return sent.scale if (sent := self.conversation.sent) else 1

    @cached_property
    def run(self) -> str:
        """The key of its run in the store."""
        return keys.run(self.record.run, self.caller.owner)

    @cached_property
    def task_notes(self) -> tuple[str, ...]:
        return self.record.task_notes if self.record.form < Form.OWN else ()

    @cached_property
    def hidden(self) -> frozenset[str]:
        """The names of the tools that the proxy adds, and answers itself."""
        if not self.record.tools or self.record.form >= Form.TOOLLESS:
            return frozenset()
        own = self.trace.tools.keys()
        names = frozenset(tool.name for tool in self.record.tools)
        names -= {hidden_as(name, names) for name in own}
        # A list that is over the limit already shows that this server has none.
        overfills = len(own) <= self.prompt.dialect.most_tools < len(own) + len(names)
        return names if own and not overfills else frozenset()

    @cached_property
    def intercepted(self) -> frozenset[str]:
        """The hidden tools that were really sent: shadow mode only counts their tokens."""
        return self.hidden if self.active else frozenset()

    @property
    def hidden_tokens(self) -> int:
        """What the hidden rounds of earlier turns add to the history."""
        turns = self.conversation.turns.values() if self.record.form < Form.TOOLLESS else ()
        return sum(each.hidden_rounds.tokens for each in turns if each.hidden_rounds)

    @cached_property
    def added_tools(self) -> list[Tool]:
        return [tool for tool in self.record.tools if tool.name in self.hidden]

    @cached_property
    def added_tokens(self) -> int:
        """What Leadrope adds to the prompt, apart from the notes on its steps."""
        specs = [*map(self.prompt.dialect.write_tool, self.added_tools)]
        texts = [*([rawjson.text(specs)] if specs else []), *self.task_notes]
        return sum(map(tokens.count, texts)) + self.hidden_tokens

    @property
    def recallable(self) -> bool:
        return recall.TOOL.name in self.hidden

    def masked(self, text: str) -> str:
        """Text of this request or its reply, fit to be kept in a log or shown to a person."""
        return secrets.masked(text, self.secrets) if text else ""

    def log(self, kind: str) -> str:
        """The name of one of its run's logs."""
        return keys.run_log(kind, self.run)

    def key_of(self, step: Step) -> str:
        """Where a step's decision is usually stored."""
        key = keys.step(self.conversation.key, step.key, active=self.active)
        return keys.without_recall(key) if self.record.form == Form.TOOLLESS else key


class FreshStep(NamedTuple):
    step: Step
    decision: Decision
    key: str  # under which it is stored


class Retirement(NamedTuple):
    """Stubs that take the place of old results, from this request on."""

    stubs: dict[str, Stub]  # by the steps' keys
    why: Intervention
    uncached: int  # tokens that would otherwise have been read from the provider's cache


class Decisions(Struct, frozen=True):
    """From phase 2, `decide`: the form in which the model sees each step."""

    by_step: Mapping[str, Decision] = {}
    fresh: Sequence[FreshStep] = ()  # decided by this request
    retirement: Retirement | None = None
    before_retirement: Mapping[str, Decision] = {}  # the record that it replaced, by its key


class Plan(Struct, frozen=True):
    """From phase 3, `rewrite`: what goes upstream."""

    request: Request
    decisions: Decisions
    saved: int  # tokens, between the client's request and the one that active mode forwards
    outgoing: Outgoing

    @property
    def forwarded(self) -> int:
        """Tokens, by Leadrope's estimate."""
        return max(0, self.request.prompt.tokens - (self.saved if self.request.active else 0))

    @property
    def interventions(self) -> list[Intervention]:
        """Those that this request is the first to carry."""
        decisions = self.decisions
        return [
            *self.request.conversation.task_changes,
            *(each for fresh in decisions.fresh for each in fresh.decision.interventions),
            *([decisions.retirement.why] if decisions.retirement else []),
        ]


class Heard(NamedTuple):
    """What came of sending one request upstream."""

    status: int  # for an error inside a 200, the status that it stands for
    headers: Mapping[str, str]
    said: Json | None = None  # the reply, if it is whole and can be read
    refusal: str | None = None  # the start of an error that the client has not been shown


class Round(Struct, frozen=True, dict=True):
    """One reply of the upstream."""

    reply: Json
    read_usage: Callable[[], Usage]  # The client seldom needs to wait for that.
    answers: tuple[Answer, ...] = ()  # to its hidden calls
    continues: bool = False  # they were its only calls, so the model goes on

    @cached_property
    def usage(self) -> Usage:
        return self.read_usage()

    @property
    def is_reported(self) -> bool:
        return bool(self.usage.input and self.usage.output_known)


class Reply(Struct, frozen=True, dict=True):
    """From phase 4, `rounds`: what the upstream has said so far."""

    plan: Plan
    rounds: tuple[Round, ...] = ()
    abandoned: tuple[Round, ...] = ()  # of earlier attempts at this request
    streamed: tuple[Round, ...] = ()  # those of them that the client has seen all the same
    turn: Turn | None = None  # the whole reply as the client saw it, once it has ended
    split: Split | None = None  # of its cost, from then on too
    ended: float = 0

    @property
    def reported(self) -> bool:
        return bool(self.rounds and self.rounds[0].usage.input)

    @cached_property
    def usage(self) -> Usage:
        """Of the first round, with estimates for the counts that are missing."""
        if not self.rounds:
            return Usage(self.plan.forwarded)
        return self.usage_of(self.rounds[0], self.plan.forwarded)

    def usage_of(self, each: Round, forwarded: int) -> Usage:
        """`forwarded` is the estimate of the round's prompt."""
        if each.is_reported:
            return each.usage
        output = each.usage.output or self.output_of(each)
        return replace(each.usage, input=each.usage.input or forwarded, output=output)

    def output_of(self, each: Round) -> int:
        """An estimate of what a round has said, thought and called, also if it was broken off."""
        texts = strings(self.plan.request.prompt.dialect.reply_items(each.reply))
        words = dict.fromkeys(text for text in texts if not _OPAQUE.fullmatch(text))
        return tokens.count("".join(words))

    @property
    def is_estimate(self) -> bool:
        return not (self.rounds and all(r.is_reported for r in (*self.abandoned, *self.rounds)))

    @property
    def received(self) -> int:
        """The tokens of the client's request. A lone question is not counted a second time."""
        plan = self.plan
        if self.reported and not (plan.saved or plan.request.trace.turns):
            return self.usage.input
        return plan.request.prompt.tokens

    @cached_property
    def model(self) -> str:
        return self.model_of(self.rounds[0]) if self.rounds else self.plan.request.prompt.model

    def model_of(self, each: Round) -> str:
        """The one that answered. It keeps the request's name, unless that was an alias."""
        prompt = self.plan.request.prompt
        if not (named := prompt.dialect.answered_by(each.reply)):
            return prompt.model
        return prompt.asked_for if catalog.is_same(prompt.asked_for, named) else named

    def price(
        self, prices: Prices, usage: Usage | None = None, of: Round | None = None
    ) -> Price | None:
        """By default, of the first round and its usage."""
        request, prompt = self.plan.request, self.plan.request.prompt
        of = of or next(iter(self.rounds), None)
        return prices.of(
            prompt.asked_for,
            usage or self.usage,
            upstream=request.upstream.address,
            answered_by=(of and prompt.dialect.answered_by(of.reply)) or prompt.model,
            dialect=prompt.dialect.name,
            local=prompt.dialect.name == "ollama" or bool(request.window),
        )

    @cached_property
    def answer(self) -> Output | None:
        """What the agent concluded, if this reply ends its work."""
        return outputs.answer(self.turn, self.plan.request.trace) if self.turn else None

    @cached_property
    def delegations(self) -> list[Output]:
        """The arguments of its calls that could be another agent's task."""
        return list(outputs.requests(self.turn, self.plan.request.trace)) if self.turn else []


class Outcome(Struct, frozen=True):
    """For phase 5, `enter`: how a request ended, with as much of the other values as exists."""

    method: str
    path: str
    dialect: str
    status: int  # as in `Exchange`
    bypass: str  # why it was not supervised
    seconds: float
    added: float | None  # seconds from its last byte until it was sent upstream
    request: Request | None
    plan: Plan | None
    reply: Reply | None  # exists from when the request was sent upstream
    headers: Mapping[str, str] = {}  # of the upstream's last reply
    is_unsupervised: bool = False  # it called a model, and is in no sum of calls

    @property
    def failed(self) -> bool:
        return has_failed(self.status)
