"""A scripted model, and an agent's request that Leadrope has reason to shorten."""

import asyncio
import json

import aiohttp
from aiohttp import web

MODEL = "gpt-4o"  # one that has a price
LOG = "".join(f"INFO waiting for the database, try {n}\n" for n in range(400)) + "ERROR gave up\n"
CALL = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": '{"cmd":"make"}'}}
REQUEST = {
    "model": MODEL,
    "tools": [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}],
    "messages": [
        {"role": "user", "content": "Why does the build fail?"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": LOG},
    ],
}
ANSWER = {"role": "assistant", "content": "The database is down."}


class Upstream:
    def __init__(self):
        self.observations = []
        self.may_finish = asyncio.Event()  # a stream stays open until this is set
        self.app = web.Application()
        self.app.router.add_post("/v1/chat/completions", self._complete)

    async def _complete(self, request):
        body = await request.json()
        self.observations.append(body["messages"][-1]["content"])
        if body.get("stream"):
            return await self._stream(request)
        choice = {"index": 0, "message": ANSWER, "finish_reason": "stop"}
        usage = {"prompt_tokens": 200, "completion_tokens": 5}
        return web.json_response({"model": MODEL, "choices": [choice], "usage": usage})

    async def _stream(self, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        chunk = {"model": MODEL, "choices": [{"index": 0, "delta": ANSWER}]}
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
        await self.may_finish.wait()
        await response.write_eof(b"data: [DONE]\n\n")
        return response


def post(proxy, **fields):
    url = f"{proxy.url}/v1/chat/completions"
    return aiohttp.request("POST", url, json=REQUEST | fields, raise_for_status=True)


async def ask(proxy):
    async with post(proxy) as response:
        assert (await response.json())["choices"][0]["message"] == ANSWER
        return response.headers
