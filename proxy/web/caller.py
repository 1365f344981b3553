"""Who is calling, from the path and the headers."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import unquote

from aiohttp import web
from msgspec import Struct
from propcache import cached_property

from leadrope.policies import secrets
from leadrope.policies.history.messages import digest

from ..settings import Settings, path_name
from ..support.errors import Refusal
from ..values import CREDENTIAL_HEADERS, SHARED_SCOPE, Caller
from .login import ADMIN_HEADER

# They may stand in any order. Were a misplaced /to/ missed, its key would go astray.
_PREFIX = re.compile(r"/+(?:(run|agent|team)/([^/]*)(?=/)|(to)/([^/]*))")
_DOT_SEGMENT = re.compile(r"/(?:\.|%2e){1,2}(?:/|$)", re.I)
# Every gateway has a header of its own, but they name them alike, or else their keys.
_KEY_NAME = re.compile(r"(?:\b|_|api)(?:key|vk|auth|authorization|token|secret|password)$", re.I)
_KEY_VALUE = ("sk-", "sk_", "vk-", "vk_", "Bearer ")
_NO_KEY = re.compile(
    r"idempoten|cache|websocket|[cx]srf|request|page|routing|partition|affinity|^proxy-|^x-amz-",
    re.I,
)
_SIGNED = re.compile(r"AWS4-\S+ Credential=([^/]+)/")


class Credentials(Struct, frozen=True, dict=True):
    """The secrets that a request brings."""

    providers: frozenset[str]  # in the places where a provider looks
    gateways: frozenset[str]
    signer: str  # the id of an AWS key, which anyone may know

    @cached_property
    def scope(self) -> str:
        # No key holds a space, so nobody can give a signer's id as a key.
        signer = [f"signed by {self.signer}"] if self.signer else []
        return _hashed([*self.providers, *self.gateways, *signer]) or SHARED_SCOPE

    @property
    def sender(self) -> str:
        """See `Caller.sender`."""
        return digest("sender", self.scope) if self.providers or self.gateways else ""

    def masked(self, text: str) -> str:
        return secrets.masked(text, self.providers | self.gateways)


def identify(request: web.Request, settings: Settings) -> Caller:
    whole, headers = request.rel_url.raw_path, request.headers
    named: dict[str, str] = {}
    end = 0
    while found := _PREFIX.match(whole, end):
        if (kind := found[1] or found[3]) in named:
            raise Refusal(400, "bad_path", f"The path names its {kind} twice.")
        named[kind], end = found[2] or found[4] or "", found.end()
    path = whole[end:] or "/"
    if not path.startswith("/") or _DOT_SEGMENT.search(path):
        raise Refusal(400, "bad_path", "The path must start with / and hold no . or .. segment.")
    if path.startswith("/_leadrope/"):  # It may bring the admin token, which must not go upstream.
        raise Refusal(400, "bad_path", "Leadrope's own routes take no prefix such as /team/NAME.")
    run = headers.get("X-Leadrope-Run") or unquote(named.get("run", ""))
    agent = headers.get("X-Leadrope-Agent") or unquote(named.get("agent", ""))
    if not (run.isascii() and (run + agent).isprintable() and max(len(run), len(agent)) <= 128):
        message = "A run id takes up to 128 printable ASCII characters, and an agent's name 128."
        raise Refusal(400, "bad_identity", message)
    mode = headers.get("X-Leadrope-Mode", "").lower()
    if mode not in ("", "active", "shadow", "off"):
        raise Refusal(400, "bad_mode", "X-Leadrope-Mode must be off or shadow.")
    team = _team(headers.get("X-Leadrope-Team") or named.get("team") or settings.team or "")
    credentials = credentials_of(request)
    return Caller(
        with_radio(settings.for_team(team), headers),
        SHARED_SCOPE if settings.scope == "shared" else credentials.scope,
        path,
        request.rel_url.raw_query_string,
        headers,
        run,
        agent,
        mode,
        upstream=named.get("to"),
        team=team,
        prefix=whole[:end],
        credentials=(*credentials.providers, *credentials.gateways),
        gateway=_hashed(credentials.gateways),
        sender=credentials.sender,
    )


def credentials_of(request: web.Request) -> Credentials:
    headers, given = request.headers, list(request.headers.items())
    own = [headers.get(name, "") for name in CREDENTIAL_HEADERS]
    if request.rel_url.raw_query_string:
        own.append(request.query.get("key", ""))
        given += request.query.items()
    others = [value for name, value in given if value not in own and _is_key(name, value)]
    signed = _SIGNED.match(own[0])
    providers = _keys(own[1:] if signed else own)
    return Credentials(providers, _keys(others) - providers, signed[1] if signed else "")


def _keys(values: Iterable[str]) -> frozenset[str]:
    # The same key is the same caller, whichever header and scheme its SDK sends it with.
    return frozenset(value.rpartition(" ")[2] for value in values if value)


def _hashed(keys: Iterable[str]) -> str:
    return digest(*ordered) if (ordered := sorted(keys)) else ""


def _is_key(name: str, value: str) -> bool:
    by_name = _is_named_as_key(name)
    return value.startswith(_KEY_VALUE) if by_name is None else by_name


@lru_cache(256)
def _is_named_as_key(name: str) -> bool | None:
    if _NO_KEY.search(name) or name.lower() == ADMIN_HEADER.lower():
        return False
    return True if _KEY_NAME.search(name[-40:]) else None


def _team(name: str) -> str:
    try:
        return name and path_name(name)
    except ValueError as error:
        raise Refusal(400, "bad_team", f"For a team, {error}") from None


def with_radio(settings: Settings, headers: Mapping[str, str]) -> Settings:
    if (switch := headers.get("X-Leadrope-Radio")) is None:
        return settings
    if switch.lower() not in ("on", "off"):
        raise Refusal(400, "bad_radio", "X-Leadrope-Radio must be on or off.")
    return settings.model_copy(update={"radio": switch.lower() == "on"})
