"""Call the routes of a running proxy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from leadrope.policies.history.messages import parse_json

from ..settings import http_url
from .terminal import CommandError

_PATIENCE = 30  # seconds
_OUR_FIELDS = {"run", "runs", "threads", "participants", "mentions"}  # every answer has one


class Refused(CommandError):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Remote:
    url: str
    key: str

    async def call(
        self, *path: str, body: Any = None, query: dict[str, Any] | None = None, waits: float = 0
    ) -> Any:
        """GET a route under `/_leadrope/`, or POST the body to it."""
        import aiohttp
        from yarl import URL

        base, key = URL(self._base()).with_user(None), self.key.strip()
        if not key.isprintable():
            raise CommandError("the key holds a line break or a control code")
        segments = "/".join(quote(part, safe="", errors="replace") for part in path)
        try:
            async with aiohttp.request(
                "GET" if body is None else "POST",
                URL(f"{base}/_leadrope/{segments}", encoded=True).with_query(query),
                json=body,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=waits + _PATIENCE),
            ) as reply:
                answer = parse_json(await reply.text(errors="replace"))
        except (aiohttp.ClientError, TimeoutError):
            raise CommandError(f"no answer from {base}; is Leadrope running there?") from None
        match answer:
            case {"error": {"message": str(message), "code": code}}:
                raise Refused(message, code)
            case dict() if reply.ok and answer.keys() & _OUR_FIELDS:
                return answer
        raise CommandError(f"{base} answered {reply.status}, and not as Leadrope does")

    def _base(self) -> str:
        try:
            return http_url(self.url).rstrip("/").removesuffix("/v1")
        except ValueError as error:
            raise CommandError(f"--url: {error}") from None
