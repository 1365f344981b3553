"""Calls to the supervisor model, over Chat Completions."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from multidict import CIMultiDict
from yarl import URL

from ...dialects import CHAT, Usage, rawjson
from ...dialects.rawjson import Json
from ...job import Job
from ...settings import Settings
from ...support import tokens
from ...support.metrics import Explained
from ...upstream import Upstream
from ...values import CREDENTIAL_HEADERS


class OverBudget(Exception):
    """The run has no supervision tokens left for this call."""


class Endpoint:
    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        self.settings = settings
        self.own = Upstream(settings.supervisor_url) if settings.supervisor_url else None
        self.host = self.own or upstream
        self.fallbacks = 0  # how far down `_variants` this server had to go

    def url(self, job: Job) -> URL:
        if self.own or not (
            prefix := re.match(r"(.*)/(chat/completions|responses)", job.caller.path)
        ):
            return self.host.url("/v1/chat/completions")
        # Azure names the model in the path.
        path = re.sub(
            r"(?<=/deployments/)[^/]+", lambda _: self.settings.supervisor_model or "", prefix[1]
        )
        return self.host.url(f"{path}/chat/completions", job.query)

    def headers(self, job: Job) -> CIMultiDict[str]:
        # The mode header keeps a Leadrope at that address from supervising this call.
        headers = CIMultiDict({"Content-Type": "application/json", "X-Leadrope-Mode": "off"})
        if key := self.settings.supervisor_key:
            headers["Authorization"] = f"Bearer {key.get_secret_value()}"
        elif not self.own:  # the caller's key goes to no host but the upstream
            headers.update(
                {name: job.headers[name] for name in CREDENTIAL_HEADERS if name in job.headers}
            )
        return headers


@dataclass
class Session:
    """The supervisor's calls on behalf of one request, within what its run may still spend."""

    endpoint: Endpoint
    job: Job
    spent: int  # by the run's earlier requests

    async def ask(self, messages: Sequence[Json], longest: int, **options: object) -> Json:
        """The model's message."""
        settings, calls = self.endpoint.settings, self.job.supervisor_calls
        size = tokens.count(rawjson.text([messages, options]))
        if self.spent + sum(u.input + u.output for u in calls) + size > settings.supervisor_budget:
            raise OverBudget
        calls.append(Usage(size))  # a call that times out is still billed
        request = {"model": settings.supervisor_model, "messages": messages, **options}
        try:
            async with asyncio.timeout(settings.supervisor_timeout):
                reply = await self._post(request, longest)
        except TimeoutError:
            self.job.supervisor_is_late = True
            raise Explained(f"no answer within {settings.supervisor_timeout:g} seconds") from None
        except Exception:
            calls[-1] = Usage()
            raise
        message = CHAT.reply_items(reply)[0]
        usage = CHAT.usage(reply)
        calls[-1] = usage if usage.input else Usage(size, tokens.count(rawjson.text(message)))
        return message

    async def _post(self, request: Json, longest: int) -> Json:
        endpoint = self.endpoint
        url, status = endpoint.url(self.job), 400
        for level, body in list(enumerate(_variants(request, longest)))[endpoint.fallbacks :]:
            headers, data = endpoint.headers(self.job), rawjson.encode(body)
            async with await endpoint.host.send("POST", url, headers, data, decode=True) as reply:
                if (status := reply.status) == 200:
                    endpoint.fallbacks = level
                    return rawjson.mapping(rawjson.decode(await reply.read()))
            if status not in (400, 422):
                break
        raise Explained(f"the supervisor model answered with status {status}")


def _variants(request: Json, longest: int) -> list[Json]:
    """Reasoning models refuse a temperature and `max_tokens`, and some servers a schema."""
    plain = {key: value for key, value in request.items() if key != "response_format"}
    return [request | {"temperature": 0, "max_tokens": longest}, request, plain]
