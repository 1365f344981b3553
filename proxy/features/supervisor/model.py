"""Calls to the supervisor model, over Chat Completions."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from multidict import CIMultiDict
from yarl import URL

from ...dialects import CHAT, rawjson
from ...dialects.rawjson import Json
from ...seam import Meter
from ...settings import Settings
from ...support import tokens
from ...support.errors import Explained
from ...support.usage import Usage
from ...upstream import Upstream
from ...values import CREDENTIAL_HEADERS, Request


class OverBudget(Exception):
    """The run has no supervision tokens left for this call."""


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.own = Upstream(settings.supervisor_url) if settings.supervisor_url else None
        self.fallbacks = 0  # how far down `_variants` this server had to go

    def host(self, request: Request) -> Upstream:
        return self.own or request.upstream

    def url(self, request: Request) -> URL:
        if self.own or not (
            prefix := re.match(r"(.*)/(chat/completions|responses)", request.caller.path)
        ):
            return self.host(request).url("/v1/chat/completions")
        # Azure names the model in the path.
        path = re.sub(
            r"(?<=/deployments/)[^/]+", lambda _: self.settings.supervisor_model or "", prefix[1]
        )
        return self.host(request).url(f"{path}/chat/completions", request.caller.query)

    def headers(self, request: Request) -> CIMultiDict[str]:
        # The mode header keeps a Leadrope at that address from supervising this call.
        headers = CIMultiDict({"Content-Type": "application/json", "X-Leadrope-Mode": "off"})
        if key := self.settings.supervisor_key:
            headers["Authorization"] = f"Bearer {key.get_secret_value()}"
        elif not self.own:  # the caller's key goes to no host but the upstream
            headers.update(
                {
                    name: request.caller.headers[name]
                    for name in CREDENTIAL_HEADERS
                    if name in request.caller.headers
                }
            )
        return headers


@dataclass
class Session:
    """The supervisor's calls on behalf of one request, within what its run may still spend."""

    endpoint: Endpoint
    request: Request
    meter: Meter
    spent_before: int = 0  # tokens, by the run's earlier requests
    spent: int = 0
    calls: int = 0
    is_late: bool = False  # so that the request's other steps do not wait for it too

    async def ask(self, messages: Sequence[Json], longest: int, **options: object) -> Json:
        """The model's message."""
        settings = self.endpoint.settings
        size = tokens.count(rawjson.text([messages, options]))
        if self.spent_before + self.spent + size > settings.supervisor_budget:
            raise OverBudget
        question = {"model": settings.supervisor_model, "messages": messages, **options}
        usage = Usage()
        try:
            async with asyncio.timeout(settings.supervisor_timeout):
                reply = await self._post(question, longest)
            message, usage = CHAT.reply_items(reply)[0], CHAT.usage(reply)
            usage = usage if usage.input else Usage(size, tokens.count(rawjson.text(message)))
        except TimeoutError:
            self.is_late, usage = True, Usage(size)  # it is still billed
            raise Explained(f"no answer within {settings.supervisor_timeout:g} seconds") from None
        finally:
            self._charge(usage)
        return message

    def _charge(self, usage: Usage) -> None:
        self.calls += 1
        self.spent += usage.input + usage.output
        self.meter.spend(self.endpoint.settings.supervisor_model or "", usage)
        self.meter.record(supervised=self.calls, supervisor_tokens=self.spent)

    async def _post(self, question: Json, longest: int) -> Json:
        endpoint = self.endpoint
        url, status = endpoint.url(self.request), 400
        for level, body in list(enumerate(_variants(question, longest)))[endpoint.fallbacks :]:
            headers, data = endpoint.headers(self.request), rawjson.encode(body)
            async with await endpoint.host(self.request).send(
                "POST", url, headers, data, decode=True
            ) as reply:
                if (status := reply.status) == 200:
                    endpoint.fallbacks = level
                    return rawjson.mapping(rawjson.decode(await reply.read()))
            if status not in (400, 422):
                break
        raise Explained(f"the supervisor model answered with status {status}")


def _variants(question: Json, longest: int) -> list[Json]:
    """Reasoning models refuse a temperature and `max_tokens`, and some servers a schema."""
    plain = {key: value for key, value in question.items() if key != "response_format"}
    return [question | {"temperature": 0, "max_tokens": longest}, question, plain]
