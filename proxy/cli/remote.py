"""Call the routes of a running proxy."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from yarl import URL

from ..settings import Settings, http_url
from ..web import login
from .terminal import CommandError

_USUAL = "http://127.0.0.1:8484"
_PATIENCE = 30  # seconds
_OUR_FIELDS = {"run", "totals", "threads", "participants", "mentions"}  # every answer has one


class Refused(CommandError):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Remote:
    base: str
    key: str = ""
    admin_token: str = ""

    @classmethod
    def of(cls, settings: Settings, url: str | None, key: str = "") -> Remote:
        """With no `url`, the proxy that runs on the state folder, or else on the usual port."""
        from ..upstream import is_loopback

        url = url or os.environ.get("LEADROPE_URL") or login.address(settings) or _USUAL
        try:
            base = URL(http_url(url).rstrip("/").removesuffix("/v1")).with_user(None)
        except ValueError as error:
            raise CommandError(f"--url: {error}") from None
        # The folder's own token is for a proxy on this machine, and goes to no other.
        token = login.token(settings) if settings.admin_token or is_loopback(base.host) else ""
        return cls(str(base).rstrip("/"), key.strip(), token)

    async def call(
        self, *path: str, body: Any = None, query: dict[str, Any] | None = None, waits: float = 0
    ) -> Any:
        """GET a route under `/_leadrope/`, or POST the body to it."""
        import aiohttp

        base, headers = self.base, {"Authorization": f"Bearer {self.key}"} if self.key else {}
        headers |= {login.ADMIN_HEADER: self.admin_token} if self.admin_token else {}
        if not all(value.isprintable() for value in headers.values()):
            raise CommandError("the key holds a line break or a control code")
        segments = "/".join(quote(part, safe="", errors="replace") for part in path)
        try:
            async with aiohttp.request(
                "GET" if body is None else "POST",
                URL(f"{base}/_leadrope/{segments}", encoded=True).with_query(query),
                json=body,
                headers=headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=waits + _PATIENCE),
            ) as reply:
                answer = await reply.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError):
            raise CommandError(f"no answer from {base}; is Leadrope running there?") from None
        except ValueError:
            answer = None
        match answer:
            case {"error": {"message": str(message), "code": code}}:
                raise Refused(message, code)
            case dict() if reply.ok and answer.keys() & _OUR_FIELDS:
                return answer
        raise CommandError(f"{base} answered {reply.status}, and not as Leadrope does")
