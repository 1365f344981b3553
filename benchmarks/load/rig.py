"""A model that takes no time, requests for it, and a look at the proxy's memory."""

import asyncio
import json
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web

from benchmarks.launch import Proxy

Json = dict[str, Any]
TOOLS = [{"type": "function", "function": {"name": "query", "parameters": {"type": "object"}}}]


@dataclass
class Rig:
    session: aiohttp.ClientSession
    upstream: str = ""
    last_body: bytes = b""  # kept only when it is small
    open_streams: int = 0
    most_streams: int = 0

    async def post(self, url: str, body: bytes, headers: dict[str, str] | None = None) -> int:
        async def pieces() -> AsyncIterator[bytes]:  # so that this process never stalls itself
            for start in range(0, len(body), 1 << 18):
                yield body[start : start + (1 << 18)]
                await asyncio.sleep(0)

        data = pieces() if len(body) > 1 << 20 else body
        async with self.session.post(
            f"{url}/v1/chat/completions", data=data, headers=headers
        ) as reply:
            await reply.read()
            return reply.status

    async def stream(self, url: str, name: str, events: int, pause: float) -> AsyncIterator[bytes]:
        body = request([{"role": "user", "content": name}], stream=True)
        query = {"name": name, "events": str(events), "pause": str(pause)}
        async with self.session.post(
            f"{url}/v1/chat/completions", params=query, data=body
        ) as reply:
            async for data in reply.content.iter_any():
                yield data

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if request.method != "POST":
            raise web.HTTPNotFound
        self.last_body = b""
        async for data in request.content.iter_any():
            self.last_body += data if len(self.last_body) < 1 << 20 else b""
        if "events" not in request.query:
            return web.json_response(
                {"choices": [{"message": {"role": "assistant", "content": "ok"}}]}
            )
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        self.open_streams += 1
        self.most_streams = max(self.most_streams, self.open_streams)
        try:
            for frame in frames(request.query["name"], int(request.query["events"])):
                await response.write(frame)
                await asyncio.sleep(float(request.query["pause"]))
        except ConnectionError:
            pass  # the reader has measured enough
        finally:
            self.open_streams -= 1
        return response


@asynccontextmanager
async def rig() -> AsyncIterator[Rig]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        made, app = Rig(session), web.Application()
        app.router.add_route("*", "/{path:.*}", made.answer)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        made.upstream = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield made
        finally:
            await runner.cleanup()


def frames(name: str, events: int) -> list[bytes]:
    chunks = (
        {"choices": [{"index": 0, "delta": {"content": f"{name} é {n}"}}]} for n in range(events)
    )
    return [
        *(f"data: {json.dumps(c, ensure_ascii=False)}\n\n".encode() for c in chunks),
        b"data: [DONE]\n\n",
    ]


def request(messages: list[Json], **options: object) -> bytes:
    return json.dumps({"model": "gpt-5", "messages": messages, "tools": TOOLS, **options}).encode()


def step(name: str, result: str) -> list[Json]:
    function = {"name": "query", "arguments": json.dumps({"name": name})}
    call = {"id": f"call_{name}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def records(rng: random.Random, count: int) -> str:
    """JSON that no other call returns, at about 50 bytes a record."""
    return json.dumps(
        [
            {"order": rng.getrandbits(40), "cents": rng.randrange(9999), "ok": True}
            for _ in range(count)
        ]
    )


def megabytes(proxy: Proxy, measure: str = "VmRSS") -> int:
    """Resident memory now, or with `VmHWM` at its peak. Linux only."""
    status = Path(f"/proc/{proxy.pid}/status").read_text()
    return int(status.partition(f"{measure}:")[2].split()[0]) // 1024
