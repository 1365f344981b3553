"""How a command is to be started, so that its requests pass through the proxy."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from ..settings import http_url
from .arguments import Arguments

# These stand for the proxy's URL and for the overlay's file, which are known only later.
PROXY = "http://leadrope.invalid"
OVERLAY = "/leadrope.invalid/settings.json"
_WRAPPED = re.compile(r"http://127\.0\.0\.1:\d+/wrap/[0-9a-f]{32}/")
_ANTHROPIC = "https://api.anthropic.com"


class Unsupervised(Exception):
    """Why some requests must be left alone: where they go cannot be told, or cannot be changed."""


@dataclass(frozen=True)
class Overlay:
    """A JSON file of settings for the agent: the user's own, if any, with ours on top."""

    added: dict[str, Any]
    original: str = ""  # the path of the user's own
    modified: float = 0  # its time when the plan was made
    keys: dict[str, str] = field(default_factory=dict)  # variables to repeat, by `fingerprint`


def fingerprint(key: str) -> str:
    """It may be stored, and tells later whether a variable still holds that key."""
    return key and hashlib.sha256(key.encode(errors="replace")).hexdigest()


@dataclass
class Plan:
    command: Arguments
    environment: dict[str, str]  # as the command would have had it
    folder: Path
    run: str = ""
    upstream: str = ""  # the default one, which only `run` has
    upstream_is_given: bool = False
    served: tuple[str, ...] = ()  # the variables whose clients may be sent to that upstream
    proxy_lasts: bool = False  # beyond the command, as a background session needs
    may_detach: bool = False  # the session can go on in the background, and needs its overlay
    aws_signing: bool = False
    has_subscription: bool = False  # the agent logs in to a Claude subscription
    variables: dict[str, str] = field(default_factory=dict)  # to add to the environment
    upstreams: dict[str, str] = field(default_factory=dict)  # by name
    overlay: Overlay | None = None
    warnings: list[str] = field(default_factory=list)
    resume: list[str] = field(default_factory=list)  # a command that continues its last session

    @property
    def base(self) -> str:
        """The way to the default upstream."""
        return f"{PROXY}/run/{quote(self.run, safe='')}" if self.run else PROXY

    @property
    def home(self) -> Path:
        return Path(self.environment.get("HOME") or Path.home())

    def variable(self, name: str) -> str:
        """As the command will find it."""
        return self.variables.get(name, self.environment.get(name, "")).strip()

    def path(self, variable: str, default: str | Path) -> Path:
        """Where a variable says that something is."""
        return self.folder / (self.variable(variable) or default)

    def given(self, variable: str, end: str = "") -> str:
        """The way to an upstream that was given to `run`, if it serves this variable's provider."""
        return self.base + end if self.upstream_is_given and variable in self.served else ""

    def destination(self, url: str) -> str:
        """The upstream to which one of the plan's base URLs leads."""
        named = re.match(r"/to/([\w.-]+)", url.removeprefix(self.base))
        return self.upstreams[named[1]] if named else self.upstream

    def through(self, url: object, source: str, name: str = "") -> str:
        """A base URL that leads to the same place, by way of the proxy.

        Only the origin is replaced, so the upstream gets exactly the path that it would have got.
        """
        url = str(url).strip()
        if url.startswith(PROXY):
            return url
        if _WRAPPED.match(url):
            raise Unsupervised(f"{source} already leads through an earlier `wrap`")
        try:
            http_url(url)
        except ValueError:
            raise Unsupervised(f"{source} is not an http:// or https:// URL") from None
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc}"
        # Vercel's AI SDK adds /v1 to this one base URL alone. The upstream adds it where it lacks.
        upstream = f"{origin}/v1" if url.rstrip("/") == _ANTHROPIC else origin
        # Named after its host, since some clients look for that in the URL before they cache.
        host = parts.netloc.rpartition("@")[2]
        name = name or re.sub(r"[^\w.]+", "-", host, flags=re.ASCII).strip("-.")[:56]
        while self.upstreams.setdefault(name, upstream) != upstream:
            name += "_"
        return f"{self.base}/to/{name}{url[len(origin) :]}"
