"""Calls to the supervisor model, over Chat Completions."""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl

from msgspec.structs import replace
from multidict import CIMultiDict
from yarl import URL

from leadrope.policies.history.messages import parse_json

from ...dialects import CHAT, rawjson
from ...dialects.rawjson import Json
from ...ledger import runs
from ...seam import Meter, Services
from ...store.records import SideCharge
from ...support import tokens
from ...support.errors import Explained, Refusal
from ...support.usage import Usage
from ...upstream import Upstream
from ...values import CREDENTIAL_HEADERS, Request

_REST = 300  # seconds without a question after a timeout, so that agents are not held up again
_ANSWER = 300  # tokens
_THINKING = 4_000  # tokens; reasoning models count their thoughts against the answer's cap
_AZURE_DEPLOYMENT = re.compile(r"(?<=/deployments/)[^/]+")  # the model's name, in a path
_THOUGHTS = "</think>"  # ends them, where a server leaves them in the answer


class NotAsked(Exception):
    """The model is resting after a timeout, or the run has no tokens left for this call."""


class Endpoint:
    def __init__(self, services: Services) -> None:
        settings = self.settings = services.settings
        self.store, self.prices = services.store, services.prices
        self.own = Upstream(settings.supervisor_url) if settings.supervisor_url else None
        self.variant = 0  # the first of `_variants` that this server has been seen to accept
        self.resting_until: dict[Upstream, float] = {}

    def host(self, request: Request) -> Upstream:
        return self.own or request.upstream

    def url(self, request: Request) -> URL:
        """Its own address, or else that of Chat Completions beside the caller's route."""
        if self.own:
            return self.own.url("/v1/chat/completions")
        caller, upstream = request.caller, request.upstream
        if request.prompt.dialect.name == "gemini":
            project = re.match(r".*/projects/[^/]+/locations/[^/]+", caller.path)
            base = f"{project[0]}/endpoints/openapi" if project else "/v1beta/openai"
            return upstream.url(f"{base}/chat/completions")
        if not (route := re.match(r"(.*)/(chat/completions|responses)", caller.path)):
            return upstream.url("/v1/chat/completions")
        base = _AZURE_DEPLOYMENT.sub(lambda _: self.settings.supervisor_model or "", route[1])
        return upstream.url(f"{base}/chat/completions", caller.query)

    def headers(self, request: Request) -> CIMultiDict[str]:
        # The mode header keeps a Leadrope at that address from supervising this call.
        headers = CIMultiDict({"Content-Type": "application/json", "X-Leadrope-Mode": "off"})
        if key := self.settings.supervisor_key:
            headers["Authorization"] = f"Bearer {key.get_secret_value()}"
        elif not self.own:  # the caller's key goes to no host but the upstream
            given = request.caller.headers
            headers.update({name: given[name] for name in CREDENTIAL_HEADERS if name in given})
            if request.prompt.dialect.name == "gemini":  # Google's Chat API takes only a bearer.
                in_query = dict(parse_qsl(request.caller.query)).get("key")
                if google_key := headers.pop("x-goog-api-key", in_query):
                    headers.setdefault("Authorization", f"Bearer {google_key}")
        return headers


@dataclass
class Session:
    """The supervisor's calls on behalf of one request, within what its run may still spend."""

    endpoint: Endpoint
    request: Request
    meter: Meter
    spent: int = 0  # tokens, with the questions that are under way

    async def answer(self, instructions: str, question: str, **options: object) -> str:
        return answer_in(await self.ask(opening(instructions, question), **options))

    async def ask(self, messages: Sequence[Json], **options: object) -> Json:
        """The model's message."""
        settings, host = self.endpoint.settings, self.endpoint.host(self.request)
        model = settings.supervisor_model or ""
        size = tokens.count(rawjson.text([messages, options]))
        before = await runs.totals_of(self.endpoint.store, self.request)
        left = settings.supervisor_budget - before["supervisor_tokens"] - self.spent - size
        if left < 0 or time.monotonic() < self.endpoint.resting_until.get(host, 0):
            raise NotAsked
        question = {"model": model, "messages": messages, **options}
        usage, is_estimate = Usage(), False
        self.spent += size
        try:
            async with asyncio.timeout(settings.supervisor_timeout):
                reply = await self._post(question, _ANSWER + min(_THINKING, left))
            usage = CHAT.usage(reply)
            if self.endpoint.prices.is_own(model):
                usage = replace(usage, billed=None)
            if is_estimate := not usage.input:
                usage = Usage(size, tokens.count(rawjson.text(CHAT.reply_items(reply))))
        except TimeoutError:
            usage, is_estimate = Usage(size), True  # it is still billed
            self.endpoint.resting_until[host] = time.monotonic() + _REST
            raise Explained(f"no answer within {settings.supervisor_timeout:g} seconds") from None
        except Refusal as error:
            raise Explained(str(error)) from error
        finally:
            self.spent += usage.tokens - size
            name = host.host if self.endpoint.own else self.request.upstream_name
            self.meter.spent.append(SideCharge(model, name, usage, is_estimate=is_estimate))
        return _message(reply, usage)

    async def _post(self, question: Json, longest: int) -> Json:
        endpoint = self.endpoint
        url, status, error = endpoint.url(self.request), 400, ""
        for index, body in list(enumerate(_variants(question, longest)))[endpoint.variant :]:
            headers, data = endpoint.headers(self.request), rawjson.encode(body)
            async with await endpoint.host(self.request).send(
                "POST", url, headers, data, decode=True
            ) as reply:
                if (status := reply.status) == 200:
                    endpoint.variant = index
                    return rawjson.mapping(rawjson.decode(await reply.read()))
                error = _error_code(await reply.content.read(10_000))
            if status not in (400, 422):
                break
        place = endpoint.host(self.request).address
        raise Explained(f"the supervisor model at {place} answered with status {status}{error}")


def opening(instructions: str, question: str) -> list[Json]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": question}]


def _message(reply: Json, usage: Usage) -> Json:
    if not (messages := CHAT.reply_items(reply)):
        raise Explained("the reply was not in the form of Chat Completions")
    if rawjson.objects(reply["choices"])[0].get("finish_reason") == "length":
        raise Explained(f"the model was cut off after {usage.output} tokens, thinking included")
    return messages[0]


def answer_in(message: Json) -> str:
    text = "".join(passage.text for passage in CHAT.read(message)[0].passages)
    return (text.partition(_THOUGHTS)[2] or text).strip()


def _error_code(body: bytes) -> str:
    """Only the code is told, since the message may quote the prompt or the key."""
    error = rawjson.mapping(rawjson.mapping(parse_json(body.decode(errors="replace"))).get("error"))
    code = str(error.get("code") or error.get("type") or "")
    return f" ({code})" if re.fullmatch(r"[A-Za-z_]{1,40}", code) else ""


def _variants(question: Json, longest: int) -> list[Json]:
    """Reasoning models refuse a temperature and `max_tokens`, and some servers a schema."""
    plain = {key: value for key, value in question.items() if key != "response_format"}
    return [question | {"temperature": 0, "max_tokens": longest}, question, plain]
