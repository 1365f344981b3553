"""Every setting: a flag wins over a `LEADROPE_*` variable, which wins over the TOML file."""

from __future__ import annotations

import os
import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict
from pydantic_settings import SettingsError as SourceError
from yarl import URL

from leadrope.policies.frameworks import MARKERS, Marker
from leadrope.policies.messages import parse_json

from .store.base import Limits


class SettingsError(Exception):
    """The message is one line that names the cause."""


def _http_url(value: str) -> str:
    url = URL(value.strip())
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("must be an http:// or https:// URL, such as http://127.0.0.1:11434")
    return str(url)


def _names(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return parse_json(value) if value.startswith("[") else re.findall(r"[^,\s][^,]*", value)


def _default_state() -> str:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return str(Path(home, "leadrope"))


Url = Annotated[str, AfterValidator(_http_url)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]


class TextMarker(BaseModel, frozen=True, extra="forbid"):
    """A `user` message that opens with `start` holds an observation, up to `end` if given."""

    start: str = Field(min_length=1)
    end: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_prefix(cls, value: Any) -> Any:
        return {"start": value} if isinstance(value, str) else value


class McpServer(BaseModel, frozen=True, extra="forbid"):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: Url | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> McpServer:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a command or a url")
        return self


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LEADROPE_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    upstream: Url = Field(
        "http://127.0.0.1:11434",
        description="The base URL that the client used before, with or without its /v1.",
    )
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(8484, ge=0, le=65535, description="The port to listen on; 0 picks one.")
    state: str = Field(
        default_factory=_default_state,
        min_length=1,
        description="A folder for SQLite, or a Valkey or Redis URL that replicas share.",
    )
    mode: Literal["active", "shadow"] = Field(
        "active", description="Shadow forwards the original bytes and reports what it would save."
    )
    scope: Literal["credential", "shared"] = Field(
        "credential", description="Keep each credential's state apart, or share one state."
    )
    holdout: float = Field(
        0, ge=0, le=1, description="The share of runs, 0 to 1, left untouched for comparison."
    )

    recall: bool = Field(True, description="Give agents a tool that reads back what was cut.")
    radio: bool = Field(False, description="Let the agents of a run send each other messages.")
    handoff: Literal["audit", "restore", "off"] = Field(
        "audit", description="Report what is lost between agents, or also put it back."
    )
    exempt_tools: Names = Field((), description="Tools whose results are never shortened.")
    markers: tuple[TextMarker, ...] = Field(
        (), description="More ways in which a user message marks an observation."
    )
    plugins: Names = Field(
        (), description="Python files or modules that define POLICIES or PURIFIERS."
    )

    supervisor_model: str | None = Field(
        None, description="A model for the steps that rules cannot decide."
    )
    supervisor_url: Url | None = Field(
        None, description="The base URL of the supervisor model, if it is not the upstream."
    )
    supervisor_key: SecretStr | None = Field(None, description="The supervisor model's API key.")
    supervisor_timeout: float = Field(
        20, gt=0, description="Seconds to wait for the supervisor before going on without it."
    )
    supervisor_budget: int = Field(
        50_000, ge=0, description="Tokens that the supervisor may spend on one run."
    )
    mcp_servers: dict[str, McpServer] = Field(
        {}, description="MCP servers whose tools the supervisor may verify with."
    )

    run_token_budget: int | None = Field(
        None, gt=0, description="Tokens that one run may use. It is warned, then refused."
    )
    run_cost_budget: float | None = Field(
        None, gt=0, description="Dollars that one run may spend. It is warned, then refused."
    )
    admin_token: SecretStr | None = Field(
        None, description="Opens the dashboard on an address other than loopback."
    )
    retention_days: float = Field(7, gt=0, description="Days to keep a record after its last use.")
    state_max_mb: int = Field(1024, gt=0, description="The size cap of the store, in MiB.")
    max_body_mb: int = Field(64, gt=0, description="The largest request to accept, in MiB.")
    log_format: Literal["text", "json"] = Field("text", description="The form of log lines.")

    @model_validator(mode="after")
    def _supervisor_is_named(self) -> Settings:
        if self.supervisor_url and not self.supervisor_model:
            raise ValueError("supervisor_url is set, so supervisor_model must name a model")
        return self

    @property
    def limits(self) -> Limits:
        return Limits(self.retention_days * 86_400, self.state_max_mb << 20)

    @property
    def all_markers(self) -> tuple[Marker, ...]:
        own = (Marker(rf"\A\s*{re.escape(m.start)}", re.escape(m.end)) for m in self.markers)
        return (*own, *MARKERS)


def load(config: Path | None = None, **flags: Any) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        from_file = _read(config) if config else {}
        from_environment = EnvSettingsSource(Settings)()
        # Kubernetes sets LEADROPE_PORT=tcp://… in every pod beside a Service named leadrope.
        if str(from_environment.get("port")).startswith("tcp://"):
            given.setdefault("port", from_file.get("port", Settings.model_fields["port"].default))
        return Settings(**from_file | from_environment | given)
    except ValidationError as error:
        raise SettingsError(_first_cause(error)) from None
    except SourceError as error:
        raise SettingsError(f"{error}: a list or a table must be written as JSON") from None


def misspelt_variables() -> list[str]:
    """Warnings for variables that look like a setting. Others may be another program's."""
    known = [
        f"LEADROPE_{name.upper()}" for name in (*Settings.model_fields, "config", "url", "run")
    ]
    return [
        f"{name} is not a setting; did you mean {nearest[0]}?"
        for name in os.environ
        if name.startswith("LEADROPE_") and name not in known
        if (nearest := get_close_matches(name, known, n=1, cutoff=0.9))
    ]


def _read(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        table = tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    for key in values.keys() - Settings.model_fields.keys():
        nearest = get_close_matches(key.lower(), Settings.model_fields, n=1, cutoff=0)[0]
        raise SettingsError(f"{path}: unknown setting {key!r}; the nearest is {nearest!r}")
    return values


def _first_cause(error: ValidationError) -> str:
    cause = error.errors()[0]
    place = ".".join(map(str, cause["loc"]))
    return f"{place}{': ' if place else ''}{cause['msg'].removeprefix('Value error, ')}"
