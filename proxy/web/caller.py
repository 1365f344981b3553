"""Who is calling, from the path and the headers."""

from __future__ import annotations

import re
from functools import lru_cache
from urllib.parse import unquote

from aiohttp import web
from multidict import MultiDict

from leadrope.policies.history.messages import digest

from ..settings import Settings
from ..support.errors import Refusal
from ..values import CREDENTIAL_HEADERS, SHARED_SCOPE, Caller

_IDENTITY = re.compile(r"(?:/run/([^/]+))?(?:/agent/([^/]+))?(/.*)")
# Before, between or after the other two. Were a misplaced one missed, its key would go astray.
_UPSTREAM = re.compile(r"((?:/+(?:run|agent)/[^/]*){0,2})/+to/([^/]*)/?(.*)")
# Every gateway has a header of its own, and they name them alike.
_CREDENTIAL = re.compile(r"(?:\b|_|api)(?:key|auth|authorization|token|secret|password)$", re.I)
_NO_CREDENTIAL = re.compile(
    r"idempoten|cache|websocket|[cx]srf|request|page|routing|partition|affinity|^proxy-", re.I
)
_DOT_SEGMENT = re.compile(r"/(?:\.|%2e){1,2}(?:/|$)", re.I)


def identify(request: web.Request, settings: Settings) -> Caller:
    named = _UPSTREAM.fullmatch(request.rel_url.raw_path)
    parts = _IDENTITY.fullmatch(f"{named[1]}/{named[3]}" if named else request.rel_url.raw_path)
    if not parts or _DOT_SEGMENT.search(parts[3]):
        raise Refusal(400, "bad_path", "The path must start with / and hold no . or .. segment.")
    headers = request.headers
    run = headers.get("X-Leadrope-Run") or unquote(parts[1] or "")
    agent = headers.get("X-Leadrope-Agent") or unquote(parts[2] or "")
    if not (run.isascii() and (run + agent).isprintable() and max(len(run), len(agent)) <= 128):
        message = "A run id takes up to 128 printable ASCII characters, and an agent's name 128."
        raise Refusal(400, "bad_identity", message)
    mode = headers.get("X-Leadrope-Mode", "").lower()
    if mode not in ("", "active", "shadow", "off"):
        raise Refusal(400, "bad_mode", "X-Leadrope-Mode must be off or shadow.")
    scope, former_scope = _scopes(request, settings.scope == "shared")
    return Caller(
        settings,
        scope,
        parts[3],
        request.rel_url.raw_query_string,
        headers,
        run,
        agent,
        mode,
        former_scope=former_scope if former_scope != scope else "",
        upstream=named[2] if named else None,
    )


def scope_of(request: web.Request, shared: bool) -> str:
    return _scopes(request, shared)[0]


def _scopes(request: web.Request, shared: bool) -> tuple[str, str]:
    """By every credential, and by a provider's own alone, as the first release had it."""
    if shared:
        return SHARED_SCOPE, SHARED_SCOPE
    query = request.query if request.rel_url.raw_query_string else MultiDict[str]()
    own = [*(request.headers.get(name, "") for name in CREDENTIAL_HEADERS), query.get("key", "")]
    given = (*request.headers.items(), *query.items())
    others = [value for name, value in given if _is_credential(name) and value not in own]
    former = _scope(own)
    return _scope([*own, *others]) if others else former, former


def _scope(credentials: list[str]) -> str:
    # The same key is the same caller, whichever header its SDK puts it in.
    keys = sorted({value.rpartition(" ")[2] for value in credentials if value})
    return digest(*keys) if keys else SHARED_SCOPE


@lru_cache(256)
def _is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name[-40:])) and not _NO_CREDENTIAL.search(name)
