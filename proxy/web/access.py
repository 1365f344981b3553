"""Who may use Leadrope's own routes, which show prompt text."""

from __future__ import annotations

import hmac
from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from ..settings import Settings
from ..support.errors import Refusal
from ..values import SHARED_SCOPE


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def check_page(request: web.Request, settings: Settings) -> None:
    """Allow the dashboard's files, which hold no data but must load to ask for the token."""
    _check_origin(request, may_be_linked=True)
    if settings.admin_token:
        return
    if not is_loopback(settings.host):
        message = "Off loopback, this is closed until LEADROPE_ADMIN_TOKEN is set."
        raise Refusal(403, "dashboard_closed", message)
    _check_host(request)


def check_admin(request: web.Request, settings: Settings) -> None:
    """Allow the operator, who sees every caller's runs."""
    _check_origin(request)
    check_page(request, settings)
    if settings.admin_token and not _bears(request, settings.admin_token.get_secret_value()):
        raise Refusal(401, "admin_token_required", "This needs the admin token.")


def check_caller(request: web.Request, settings: Settings, scope: str) -> None:
    """Allow a program that asks for its own runs."""
    _check_origin(request)
    if is_loopback(settings.host):
        _check_host(request)
    elif scope == SHARED_SCOPE and not (is_loopback(request.remote) and _names_loopback(request)):
        check_admin(request, settings)  # no credential guards these runs, so the admin token must


def _bears(request: web.Request, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    # A token read from a file often ends in a line break, which no header can carry.
    ours, theirs = (text.strip().encode(errors="surrogatepass") for text in (token, given))
    return scheme.lower() == "bearer" and bool(theirs) and hmac.compare_digest(ours, theirs)


def _names_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(URL(f"//{request.host}").host)
    except ValueError:
        return False


def _check_host(request: web.Request) -> None:
    # A page on another site can point its own name at 127.0.0.1.
    if not _names_loopback(request):
        raise Refusal(403, "foreign_host", "Open this as localhost or 127.0.0.1.")


def _check_origin(request: web.Request, may_be_linked: bool = False) -> None:
    origin = request.headers.get("Origin")
    foreign = origin is not None and origin.partition("://")[2] != request.host
    # Links and images send no Origin, and a GET is enough to take an agent's mentions.
    linked = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if foreign or (linked and not may_be_linked):
        raise Refusal(403, "foreign_origin", "Pages from other origins may not use this.")
