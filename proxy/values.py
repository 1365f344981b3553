"""Who is calling, as far as the request says."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import unquote

from aiohttp import web

from leadrope.policies.history.messages import digest

SHARED_SCOPE = "shared"
CREDENTIAL_HEADERS = ("Authorization", "x-api-key", "api-key", "x-goog-api-key")
_IDENTITY = re.compile(r"(?:/run/([^/]+))?(?:/agent/([^/]+))?(/.*)")
_DOT_SEGMENT = re.compile(r"/(?:\.|%2e){1,2}(?:/|$)", re.I)


class Refusal(Exception):
    """A request that the proxy answers itself, with an error in the caller's dialect."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


@dataclass(frozen=True, slots=True)
class Caller:
    scope: str  # a hash of the credential; no state crosses it
    path: str  # without the identity prefix, still percent-encoded
    run: str = ""
    agent: str = ""
    mode: str = ""


def identify(request: web.Request, shared: bool) -> Caller:
    parts = _IDENTITY.fullmatch(request.rel_url.raw_path)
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
    return Caller(scope_of(request, shared), parts[3], run, agent, mode)


def scope_of(request: web.Request, shared: bool) -> str:
    if shared:
        return SHARED_SCOPE
    given = [request.headers.get(name, "") for name in CREDENTIAL_HEADERS]
    if request.rel_url.raw_query_string:
        given.append(request.query.get("key", ""))
    # The same key is the same caller, whichever header its SDK puts it in.
    keys = sorted({value.rpartition(" ")[2] for value in given if value})
    return digest(*keys) if keys else SHARED_SCOPE
