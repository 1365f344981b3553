"""Who may use Leadrope's own routes, which show prompt text."""

from __future__ import annotations

import hmac
from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from .caller import SHARED_SCOPE, Refusal
from .settings import Settings


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def check_admin(request: web.Request, settings: Settings) -> None:
    """Allow the operator, who sees every caller's runs."""
    if token := settings.admin_token:
        _check_origin(request)
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not hmac.compare_digest(
            given.encode(errors="replace"), token.get_secret_value().encode()
        ):
            raise Refusal(401, "admin_token_required", "This needs the admin token.")
    else:
        check_page(request, settings)


def check_page(request: web.Request, settings: Settings) -> None:
    """Allow the dashboard's files, which hold no data but must load to ask for the token."""
    _check_origin(request)
    if settings.admin_token:
        return
    if not is_loopback(settings.host):
        message = "The dashboard is closed off loopback until LEADROPE_ADMIN_TOKEN is set."
        raise Refusal(403, "dashboard_closed", message)
    _check_host(request)


def check_caller(request: web.Request, settings: Settings, scope: str) -> None:
    """Allow a program that asks for its own runs."""
    _check_origin(request)
    if is_loopback(settings.host):
        _check_host(request)
    elif scope == SHARED_SCOPE and not (is_loopback(request.remote) and _names_loopback(request)):
        check_admin(request, settings)  # no credential guards these runs, so the admin token must


def _names_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(URL(f"//{request.host}").host)
    except ValueError:
        return False


def _check_host(request: web.Request) -> None:
    # A page on another site can point its own name at 127.0.0.1.
    if not _names_loopback(request):
        raise Refusal(403, "foreign_host", "Open this as localhost or 127.0.0.1.")


def _check_origin(request: web.Request) -> None:
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2] != request.host:
        raise Refusal(403, "foreign_origin", "Pages from other origins may not use this.")
