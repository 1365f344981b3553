"""Scripted replies that the plain `Say` cannot give: exact bytes, pauses, breaks and thinking."""

import asyncio
import json

from aiohttp import web

from tests.support.model import Model

DROP = object()


def rendered(client, say, model=None):
    """The bytes with which the upstream streams a reply."""
    return (model or Model()).render(say, client.path.partition("?")[0], {"stream": True}).body


def frames(client, say, model=None):
    end = {"ollama": b"\n", "gemini": b"\r\n\r\n"}.get(client.name, b"\n\n")
    return [frame + end for frame in rendered(client, say, model).split(end)[:-1]]


def sse(*events):
    named = (f"event: {e['type']}\n" if "type" in e else "" for e in events)
    return "".join(
        f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(named, events, strict=True)
    ).encode()


def chunk(delta, finish=None, **more):
    return {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]} | more


def streaming(client, *steps):
    """Write each step that is bytes, wait on each that is a function, and hang up at `DROP`."""

    async def reply(request, _):
        response = web.StreamResponse(headers={"Content-Type": client.kind})
        await response.prepare(request)
        for step in steps:
            if step is DROP:
                request.transport.close()
            elif callable(step):
                await step()
            else:
                await response.write(step)
                await asyncio.sleep(0)
        return response

    return reply


class Hang:
    """An upstream that never goes on, and notes when its caller hangs up."""

    def __init__(self):
        self.reached, self.left = asyncio.Event(), asyncio.Event()

    async def __call__(self, *_):
        self.reached.set()
        try:
            await asyncio.Future()
        finally:
            self.left.set()


def anthropic_message(blocks, stream, id_="msg_1"):
    """A reply of the Messages API with just these blocks."""
    calls = any(block["type"] == "tool_use" for block in blocks)
    head = {"id": id_, "type": "message", "role": "assistant", "usage": {"input_tokens": 9}}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    if not stream:
        return web.json_response(head | stop | {"content": blocks})
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(blocks):
        streamed = [key for key in ("text", "thinking", "signature") if key in block]
        start = block | dict.fromkeys(streamed, "")
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in streamed]
        if "input" in block:
            start["input"] = {}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": {}}, {"type": "message_stop"}]
    return web.Response(body=sse(*events), content_type="text/event-stream")
