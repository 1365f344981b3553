"""Who may use Leadrope's own routes.

Prompt text goes to the admin token and to the credential that sent it, and to nobody else. Figures
hold no text, so on loopback they need no token unless the operator has set one.
"""

import hmac

from aiohttp import web
from yarl import URL

from ..settings import Settings
from ..support.errors import Refusal
from ..upstream import is_loopback
from ..values import SHARED_SCOPE
from . import login

TOKEN_REQUIRED = "This needs the admin token. `leadrope dashboard` prints an address that logs in."


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._is_local = is_loopback(settings.host)
        has_token = self._is_local or settings.admin_token
        self.token = login.token(settings, create=True) if has_token else ""

    def is_admin(self, request: web.Request) -> bool:
        return self._is_token(request.headers.get(login.ADMIN_HEADER, "")) or self.is_bearer(
            request
        )

    def is_bearer(self, request: web.Request) -> bool:
        """Whether the admin token stands where a provider's key would."""
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self._is_token(given)

    def check_page(self, request: web.Request) -> None:
        """Allow the dashboard's files, which hold no data but must load to ask for the token."""
        _check_origin(request, may_be_linked=True)
        if self._settings.admin_token:
            return
        if not self._is_local:
            message = "Off loopback, this is closed until LEADROPE_ADMIN_TOKEN is set."
            raise Refusal(403, "dashboard_closed", message)
        _check_host(request)

    def check_figures(self, request: web.Request) -> None:
        """Allow a reader of every caller's figures. Only `is_admin` allows the text beside them."""
        _check_origin(request)
        self.check_page(request)
        if self._settings.admin_token:
            self.check_admin(request)

    def check_admin(self, request: web.Request) -> None:
        if not self.is_admin(request):
            raise Refusal(401, "admin_token_required", TOKEN_REQUIRED)

    def check_caller(self, request: web.Request, scope: str) -> None:
        """Allow a program that asks for the runs of its scope."""
        _check_origin(request)
        if self._is_local:
            _check_host(request)
        elif scope == SHARED_SCOPE and not (
            is_loopback(request.remote) and _names_loopback(request)
        ):
            self.check_figures(request)  # no credential guards these runs, so the admin token must

    def _is_token(self, given: str) -> bool:
        ours, theirs = (text.strip().encode(errors="surrogatepass") for text in (self.token, given))
        return bool(theirs) and hmac.compare_digest(ours, theirs)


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
