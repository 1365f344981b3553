"""`leadrope demo`: the real proxy between a scripted agent and a scripted model."""

import json
import os
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ..settings import Settings
from ..support import logs
from . import terminal
from .demo_script import MOVES, PARAMETERS, RECALL_QUERY, TASK
from .process import run_loop
from .remote import Remote

Json = dict[str, Any]

_MODEL = "gpt-5"  # only for its prices


def demo() -> None:
    """See what Leadrope does, with no key and no model."""
    logs.configure("text")
    os.environ["OTEL_SDK_DISABLED"] = "true"  # scripted calls do not belong in anyone's traces
    print("The proxy is real. The agent, its tools' results and the model are scripted.")
    with tempfile.TemporaryDirectory(prefix="leadrope-") as state:
        shown, totals = run_loop(_perform(state))
    _show_changes([message["content"] for message in shown if message["role"] == "tool"])
    _show_recall(shown)
    _show_saving(totals)


async def _perform(state: str) -> tuple[list[Json], Json]:
    """The history as the model last saw it, and the proxy's accounts."""
    from ..server import serving

    seen: list[list[Json]] = []
    async with (
        _scripted_model(seen) as upstream,
        serving(Settings(upstream=upstream, port=0, state=state)) as proxy,
    ):
        await _scripted_agent(f"{proxy.url}/run/demo/v1")
        return seen[-1], (await Remote(proxy.url, "").call("runs", "demo"))["totals"]


async def _scripted_agent(base_url: str) -> None:
    import aiohttp

    messages: list[Json] = [{"role": "user", "content": TASK}]
    tools = [_tool(name, parameter) for name, parameter in PARAMETERS.items()]
    results = (move.result for move in MOVES)
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        while messages[-1]["role"] != "assistant":
            body = {"model": _MODEL, "messages": messages, "tools": tools}
            async with session.post(f"{base_url}/chat/completions", json=body) as reply:
                messages.append((await reply.json())["choices"][0]["message"])
            for call in messages[-1].get("tool_calls", ()):
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": next(results)}
                )


def _tool(name: str, parameter: str) -> Json:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


@asynccontextmanager
async def _scripted_model(seen: list[list[Json]]) -> AsyncIterator[str]:
    from aiohttp import web
    from aiohttp.test_utils import TestServer

    async def complete(request: web.Request) -> web.Response:
        seen.append((await request.json())["messages"])
        return web.json_response({"choices": [{"index": 0, "message": _reply(seen[-1])}]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as server:
        yield str(server.make_url("/v1"))


def _reply(messages: list[Json]) -> Json:
    from leadrope.policies import recall

    results = [message["content"] for message in messages if message["role"] == "tool"]
    if len(results) > len(MOVES):
        return {"role": "assistant", "content": "Mended. Staging is locked, so it is not deployed."}
    if len(results) < len(MOVES):
        move = MOVES[len(results)]
        name, arguments = move.tool, {PARAMETERS[move.tool]: move.argument}
    else:
        log = next(text for text in results if "FAILED" in text)
        name = recall.TOOL.name
        arguments = {"ref": re.findall(r"ref=(\w+)", log)[0], "query": RECALL_QUERY}
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{len(results)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _show_changes(results: list[str]) -> None:
    for move, shown in zip(MOVES, results, strict=False):
        if move.title:
            title = f"{move.title}: {move.tool}({move.argument})"
            terminal.before_and_after(title, move.result, shown, ("The tool gave", "The model saw"))


def _show_recall(history: list[Json]) -> None:
    call = history[-2]["tool_calls"][0]["function"]
    terminal.before_and_after(
        "The model recalls what was cut, and the agent never sees this round",
        f"{call['name']}({call['arguments']})",
        history[-1]["content"],
        ("The model asked", "Leadrope answered"),
    )


def _show_saving(totals: Json) -> None:
    share = terminal.percent(totals["saved"], totals["received"])
    terminal.table(
        f"Estimated tokens over {totals['calls']} requests",
        ["", ">Tokens"],
        [
            ["Sent by the agent", totals["received"]],
            ["Forwarded, with the note and the recall tool", totals["forwarded"]],
            ["Spent on the recall round", totals["overhead"]],
            [f"Net saving ({share})", totals["saved"]],
        ],
    )
    print("\nThese results were made to be shortened, and real runs save less.")
    print("Measure your own: leadrope replay FILE, or leadrope wrap python agent.py")
