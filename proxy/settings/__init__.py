"""Every setting, with its default and its limits. `loading` reads their values."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)
from yarl import URL

from leadrope.policies.behaviours import BEHAVIOURS
from leadrope.policies.history.conventions import Marker
from leadrope.policies.history.frameworks import MARKERS
from leadrope.policies.history.messages import parse_json

from ..store import Limits, make_store

if TYPE_CHECKING:  # the price table loads slowly, and most commands have no use for it
    from ..store.sqlite import SqliteStore
    from ..store.valkey import ValkeyStore
    from ..support.prices import Prices


class SettingsError(Exception):
    """The message is one line that names the cause."""


def http_url(value: str) -> str:
    with contextlib.suppress(ValueError):  # its message may quote a password
        url = URL(value.strip())
        if url.scheme in ("http", "https") and url.host:
            return str(url)
    raise ValueError("must be an http:// or https:// URL, such as http://127.0.0.1:11434")


def path_name(name: str) -> str:
    """The name of an upstream or a team, which must fit in a path and in a metric's label."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
        raise ValueError(
            "a name takes up to 64 ASCII letters, digits and _, and after the first also - and ."
        )
    return name


def _behaviours(names: tuple[str, ...]) -> tuple[str, ...]:
    spelled = tuple(name.lower().replace("-", "_") for name in names)
    for name in spelled:
        if name not in BEHAVIOURS:
            raise ValueError(f"{name!r} is none of {', '.join(BEHAVIOURS)}")
    return spelled


def _names(value: Any) -> Any:
    if isinstance(value, str) and not value.startswith("["):
        return [name.strip() for name in value.split(",") if name.strip()]
    return _structure(value)


def _structure(value: Any) -> Any:
    """A variable holds a list or a table as JSON."""
    if isinstance(value, str) and (value := parse_json(value)) is None:
        raise ValueError("must be a list or a table, written as JSON in a variable")
    return value


def _default_state() -> str:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return str(Path(home, "leadrope"))


K = TypeVar("K")
V = TypeVar("V")
Table = Annotated[dict[K, V], BeforeValidator(_structure)]
Share = Annotated[float, Field(ge=0, le=1)]
Url = Annotated[str, AfterValidator(http_url)]
PathName = Annotated[str, AfterValidator(path_name)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Behaviours = Annotated[Names, AfterValidator(_behaviours)]


class _Strict(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True):
    """Each validator is built on first use, since every command waits for this module."""


class TextMarker(_Strict, frozen=True):
    """A `user` message that opens with `start` holds an observation, up to `end` if given."""

    start: str = Field(min_length=1)
    end: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_prefix(cls, value: Any) -> Any:
        return {"start": value} if isinstance(value, str) else value


class McpServer(_Strict, frozen=True):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: Url | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> McpServer:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a command or a url")
        return self


class Rates(_Strict, frozen=True):
    """Dollars for a million tokens, or the name of a model that has a list price."""

    like: str | None = None
    input: NonNegativeFloat | None = None
    output: NonNegativeFloat | None = None
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    cache_write_1h: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Rates:
        from ..support.prices import price_of

        given = self.model_dump(exclude_none=True).keys()
        if given != {"like"} and (self.like or not given >= {"input", "output"}):
            raise ValueError("needs either input and output, or like alone")
        if self.like is not None and not price_of(self.like):
            raise ValueError(f"{self.like!r} has no list price")
        return self


class Team(_Strict, frozen=True):
    """The settings that one team may have of its own."""

    mode: Literal["active", "shadow"] | None = None
    off: Behaviours | None = None
    holdout: Share | None = None
    radio: bool | None = None
    run_token_budget: PositiveInt | None = None
    run_cost_budget: PositiveFloat | None = None


class Settings(_Strict, frozen=True, use_attribute_docstrings=True):
    """The text under each setting is its flag's help."""

    upstream: Url = "http://127.0.0.1:11434"
    """The base URL that the client used before, with or without its /v1."""
    upstreams: Table[PathName, Url] = {}
    """More base URLs by name, each reached under /to/NAME/."""
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on."""
    port: int = Field(default=8484, ge=0, le=65535)
    """The port to listen on; 0 picks one."""
    state: str = Field(default_factory=_default_state, min_length=1)
    """A folder for SQLite, or a Valkey or Redis URL that replicas share."""
    mode: Literal["active", "shadow"] = "active"
    """Shadow forwards the original bytes and reports what it would save."""
    scope: Literal["credential", "shared"] = "credential"
    """Keep each credential's state apart, or share one state."""
    holdout: Share = 0
    """The share of runs, 0 to 1, left untouched for comparison."""
    team: PathName | None = None
    """The team of requests that name none."""
    teams: Table[PathName, Team] = {}
    """Each team's own mode, off, holdout, radio and run budgets."""
    aws_signing: bool = False
    """Sign requests to Bedrock with Leadrope's own AWS credentials."""

    off: Behaviours = ()
    """Behaviours to switch off, such as log."""
    cut_above: NonNegativeInt = 10_000
    """Characters in a result above which parts may be cut."""
    recall: bool = True
    """Give agents a tool that reads back what was cut."""
    cache_markers: Literal["auto", "everywhere", "off"] = "auto"
    """Ask Claude to cache where that pays."""
    radio: bool = False
    """Let the agents of a run send each other messages."""
    handoff: Literal["audit", "restore", "off"] = "audit"
    """Report what is lost between agents, or also put it back."""
    exempt_tools: Names = ()
    """Tools whose results are left as they are."""
    markers: Annotated[tuple[TextMarker, ...], BeforeValidator(_structure)] = ()
    """More ways in which a user message marks an observation."""
    plugins: Names = ()
    """Python files or modules that define POLICIES or PURIFIERS."""

    supervisor_model: str | None = None
    """A model for the steps that rules cannot decide."""
    supervisor_url: Url | None = None
    """The base URL of the supervisor model, if it is not the upstream."""
    supervisor_key: SecretStr | None = None
    """The supervisor model's API key."""
    supervisor_timeout: PositiveFloat = 20
    """Seconds to wait for the supervisor before going on without it."""
    supervisor_budget: NonNegativeInt = 50_000
    """Tokens that the supervisor may spend on one run."""
    mcp_servers: Table[str, McpServer] = {}
    """MCP servers whose tools the supervisor may verify with."""

    prices: Table[str, Rates] = {}
    """Models' prices, where the list has none or yours differ."""
    run_token_budget: PositiveInt | None = None
    """Tokens that one run may use. It is warned, then refused."""
    run_cost_budget: PositiveFloat | None = None
    """Dollars that one run may spend. It is warned, then refused."""
    stop_when_stuck: bool = False
    """Refuse an agent whose last ten calls brought nothing new."""
    admin_token: SecretStr | None = None
    """The dashboard's password; required off loopback."""
    keep_text: bool = True
    """Keep masked prompt text for the dashboard and the reports."""
    retention_days: PositiveFloat = 7
    """Days to keep a record after its last use."""
    ledger_days: PositiveFloat = 400
    """Days to keep the sums of a call."""
    state_max_mb: PositiveInt = 1024
    """The size cap of the store, in MiB."""
    max_body_mb: PositiveInt = 64
    """The largest request to accept, in MiB."""
    in_flight_mb: PositiveInt = 384
    """Memory for requests in flight, in MiB. Past it, they wait."""
    log_format: Literal["text", "json"] = "text"
    """The form of log lines."""

    @model_validator(mode="after")
    def _supervisor_is_named(self) -> Settings:
        if self.supervisor_url and not self.supervisor_model:
            raise ValueError("supervisor_url is set, so supervisor_model must name a model")
        if self.supervisor_key and self.upstreams and not self.supervisor_url:
            raise ValueError("there are several upstreams, so supervisor_key needs supervisor_url")
        return self

    def is_on(self, behaviour: str) -> bool:
        """Some behaviours also have a setting of their own, which can switch them off too."""
        own = {
            "recall": self.recall,
            "cache_markers": self.cache_markers != "off",
            "handoffs": self.handoff != "off",
        }
        return behaviour not in self.off and own.get(behaviour, True)

    def for_team(self, name: str) -> Settings:
        team = self.teams.get(name)
        return self.model_copy(update=team.model_dump(exclude_none=True)) if team else self

    def of_every_team(self) -> list[Settings]:
        return [self, *map(self.for_team, self.teams)]

    @property
    def state_folder(self) -> Path | None:
        return None if "://" in self.state else Path(self.state).expanduser()

    @property
    def limits(self) -> Limits:
        return Limits(
            self.retention_days * 86_400, self.state_max_mb << 20, self.ledger_days * 86_400
        )

    def store(self) -> SqliteStore | ValkeyStore:
        """The store that `state` names, not yet opened."""
        try:
            return make_store(self.state, self.limits)
        except ValueError as error:
            raise SettingsError(str(error)) from None

    def all_prices(self) -> Prices:
        from ..support.prices import Prices

        own = self.prices.items()
        return Prices({name: r.like or r.model_dump(exclude_none=True) for name, r in own})

    @property
    def all_markers(self) -> tuple[Marker, ...]:
        own = (Marker(rf"\A\s*{re.escape(m.start)}", re.escape(m.end)) for m in self.markers)
        return (*own, *MARKERS)
