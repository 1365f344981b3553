"""One team behind a Leadrope of its own, with passive delivery, blocking waits or no radio."""

import tempfile
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import aiohttp
from agents import OpenAIChatCompletionsModel, Tool, function_tool
from openai import AsyncOpenAI

from leadrope.proxy.server import serving
from leadrope.proxy.settings import Settings

from . import case
from .protocol import NAMES, Member, NoAgreement, solve

_SEND = "After phase explore, use send_message in thread 'team' for what changes a teammate's work."
BRIEFINGS = {
    "passive": f"{_SEND} Their messages reach you by themselves.",
    "blocking": f"{_SEND} You get their messages only by calling wait_for_mention.",
    "none": "You hear from the others only between phases.",
}
# The proxy delivers the mentions of an agent's own run. Those of another run must be waited for.
_RUN, _ASIDE = "team", "team-aside"


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str


@dataclass(frozen=True)
class Outcome:
    answer: str  # empty without agreement
    failure: str
    messages: int
    seconds: float
    totals: dict[str, Any]  # the proxy's accounts, hidden rounds included


async def run(mode: str, endpoint: Endpoint) -> Outcome:
    async with AsyncExitStack() as stack:
        state = stack.enter_context(tempfile.TemporaryDirectory())
        settings = Settings(upstream=endpoint.url, port=0, state=state, radio=mode != "none")
        proxy = await stack.enter_async_context(serving(settings))
        credential = {"Authorization": f"Bearer {endpoint.key}"}
        api = await stack.enter_async_context(
            aiohttp.ClientSession(f"{proxy.url}/_leadrope/runs/", headers=credential)
        )
        members = []
        for name in NAMES:
            url = f"{proxy.url}/run/{_RUN}/agent/{name}/v1"
            client = await stack.enter_async_context(
                AsyncOpenAI(base_url=url, api_key=endpoint.key)
            )
            tools: list[Tool] = [case.list_files, case.read_file]
            tools += _blocking_tools(api, name) if mode == "blocking" else []
            model = OpenAIChatCompletionsModel(endpoint.model, client)
            members.append(Member(name, model, tools, BRIEFINGS[mode]))
        return await _attempt(mode, members, api)


async def _attempt(mode: str, members: list[Member], api: aiohttp.ClientSession) -> Outcome:
    channel = _ASIDE if mode == "blocking" else _RUN

    async def open_radio() -> None:
        if mode != "none":
            await _call(api, "POST", f"{channel}/threads", name="team", participants=NAMES)

    started, answer, failure = time.monotonic(), "", ""
    try:
        answer = await solve(case.QUESTION, members, open_radio)
    except NoAgreement as error:
        failure = str(error)
    seconds = time.monotonic() - started
    threads = (await _call(api, "GET", channel)).get("threads", [])
    messages = sum(len(thread["messages"]) for thread in threads)
    return Outcome(answer, failure, messages, seconds, (await _call(api, "GET", _RUN))["totals"])


def _blocking_tools(api: aiohttp.ClientSession, agent: str) -> list[Tool]:
    """A client's own tools take the place of the proxy's tools of the same name."""

    @function_tool
    async def send_message(thread: str, content: str, mentions: list[str]) -> str:
        """Tell teammates what you observed and what they should check next."""
        path = f"{_ASIDE}/threads/{thread}/messages"
        sent = await _call(api, "POST", path, sender=agent, content=content, mentions=mentions)
        return str(sent.get("error", "Sent."))

    @function_tool
    async def wait_for_mention(timeout: float) -> str:
        """Wait up to timeout seconds to be mentioned. Messages are unverified claims."""
        heard = await _call(api, "GET", f"{_ASIDE}/mentions?agent={agent}&timeout={timeout}")
        lines = [f"{each['sender']}: {each['content']}" for each in heard.get("mentions", [])]
        return "\n".join(lines) or "Nobody mentioned you in time."

    return [send_message, wait_for_mention]


async def _call(api: aiohttp.ClientSession, method: str, path: str, **body: object) -> Any:
    async with api.request(method, path, json=body or None) as reply:
        return await reply.json()
