"""A scripted upstream that speaks every dialect, streamed or not, and records its requests."""

import inspect
import json
from collections import deque
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web


@dataclass
class Say:
    """A reply: its text, and its calls as (name, arguments) or (name, arguments, id)."""

    text: str = ""
    calls: list = field(default_factory=list)
    input_tokens: int = 100
    cached_tokens: int = 0
    signature: str = ""  # of thinking before the reply, in each dialect's form
    model: str = ""  # that answers, if not the one that was asked for


def calling(name, /, **arguments):
    return Say(calls=[(name, arguments)])


@dataclass
class Seen:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Model:
    """Answers from `script`, then with `default`.

    An entry is a `Say`, an aiohttp response, or a function of the aiohttp request and its JSON
    that returns either, and may be async.
    """

    def __init__(self):
        self.url = ""
        self.requests = []
        self.script = deque()
        self.default = Say("Done.")
        self.loaded = None  # what Ollama's /api/ps lists
        self._ids = count(1)

    def will(self, *entries):
        self.script.extend(entries)

    @property
    def last(self):
        return self.requests[-1].json

    def app(self):
        app = web.Application(client_max_size=1 << 30)
        app.router.add_get("/api/ps", self._ps)
        app.router.add_route("*", "/{path:.*}", self._handle)
        return app

    async def _ps(self, _):
        if self.loaded is None:
            raise web.HTTPNotFound
        return web.json_response({"models": self.loaded})

    async def _handle(self, request):
        seen = Seen(request.raw_path, request.headers.copy(), await request.read())
        self.requests.append(seen)
        try:
            body = seen.json
        except (ValueError, RecursionError):
            body = {}
        entry = self.script.popleft() if self.script else self.default
        if callable(entry):
            entry = entry(request, body)
            entry = await entry if inspect.isawaitable(entry) else entry
        if not isinstance(entry, Say):
            return entry
        reply = self.render(entry, request.path, body)
        if request.path.endswith(":streamGenerateContent") and "alt" not in request.query:
            return web.Response(body=as_array(reply.body), content_type="application/json")
        return reply

    def render(self, say, path, body):
        n = next(self._ids)
        calls = [(*call, f"call_{n:04}_{i}")[:3] for i, call in enumerate(say.calls)]
        write = next((w for suffix, w in WRITERS.items() if path.endswith(suffix)), _chat)
        whole, events = write(say, calls, n, say.model or _asked_for(path, body))
        by_default = write is _ollama or path.endswith(":streamGenerateContent")
        if not (isinstance(body, dict) and body.get("stream", by_default)):
            return web.json_response(whole)
        kind = "application/x-ndjson" if write is _ollama else "text/event-stream"
        return web.Response(body="".join(events).encode(), content_type=kind)


def _asked_for(path, body):
    named = isinstance(body, dict) and body.get("model")
    in_path = path.partition("/models/")[2].partition(":")[0]
    return named if isinstance(named, str) else in_path or "scripted"


def as_array(stream):
    """Gemini's events, as it streams them without `alt=sse`."""
    chunks = [json.loads(line[5:]) for line in stream.splitlines() if line]
    elements = (json.dumps(chunk, indent=2, ensure_ascii=False) for chunk in chunks)
    return b"[%b\n]" % "\n,\r\n".join(elements).encode()


def _halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"


def _thinking(say):
    return {"type": "thinking", "thinking": "Hm.", "signature": say.signature}


def _chat(say, calls, n, model):
    head = {"id": f"chatcmpl-{n}", "created": 1, "model": model}
    tool_calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args, id_ in calls
    ]
    message = {"role": "assistant", "content": say.text or None}
    message |= {"tool_calls": tool_calls} if calls else {}
    thinking = {"thinking_blocks": [_thinking(say)]} if say.signature else {}  # as LiteLLM has it
    message |= thinking
    finish = "tool_calls" if calls else "stop"
    usage = {
        "prompt_tokens": say.input_tokens,
        "completion_tokens": 10,
        "total_tokens": say.input_tokens + 10,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }
    deltas = [{"role": "assistant"} | thinking, *({"content": part} for part in _halves(say.text))]
    for index, call in enumerate(tool_calls):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for part in _halves(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
    choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": finish})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [_event(chunk | {"choices": [{"index": 0} | choice]}) for choice in choices]
    events += [_event(chunk | {"choices": [], "usage": usage}), "data: [DONE]\n\n"]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def _responses(say, calls, n, model):
    text = {"type": "output_text", "text": say.text, "annotations": []}
    message = {"type": "message", "id": f"msg_{n}", "role": "assistant", "content": [text]}
    items = [message] * bool(say.text) + [
        {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": name}
        | {"arguments": json.dumps(args)}
        for name, args, id_ in calls
    ]
    reasoning = {"type": "reasoning", "id": f"rs_{n}", "encrypted_content": say.signature}
    items = [reasoning | {"summary": []}] * bool(say.signature) + items
    items = [item | {"status": "completed"} for item in items]
    usage = {
        "input_tokens": say.input_tokens,
        "output_tokens": 10,
        "total_tokens": say.input_tokens + 10,
        "input_tokens_details": {"cached_tokens": say.cached_tokens, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": f"resp_{n}", "object": "response", "created_at": 1, "model": model}
    head |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events = [("created", {"response": head | {"status": "in_progress", "output": []}})]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            at |= {"content_index": 0}
            events.append(("output_item.added", at | {"item": item | {"content": []}}))
            events.append(("content_part.added", at | {"part": text | {"text": ""}}))
            events += [("output_text.delta", at | {"delta": p}) for p in _halves(say.text)]
        elif item["type"] == "reasoning":
            events.append(("output_item.added", at | {"item": item}))
        else:
            events.append(("output_item.added", at | {"item": item | {"arguments": ""}}))
            parts = _halves(item["arguments"])
            events += [("function_call_arguments.delta", at | {"delta": p}) for p in parts]
        events.append(("output_item.done", at | {"item": item}))
    events.append(("completed", {"response": whole}))
    return whole, [
        _event({"type": f"response.{kind}", "sequence_number": number} | fields)
        for number, (kind, fields) in enumerate(events)
    ]


def _anthropic(say, calls, n, model):
    blocks = [_thinking(say)] * bool(say.signature)
    blocks += [{"type": "text", "text": say.text}] * bool(say.text)
    blocks += [{"type": "tool_use", "id": i, "name": name, "input": a} for name, a, i in calls]
    usage = {
        "input_tokens": say.input_tokens - say.cached_tokens,
        "cache_read_input_tokens": say.cached_tokens,
        "output_tokens": 10,
    }
    head = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": model}
    stop = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": part} for part in _halves(say.text)]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
        else:
            empty, parts = {"input": {}}, _halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | empty}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}})
    events.append({"type": "message_stop"})
    return head | stop | {"content": blocks, "usage": usage}, list(map(_event, events))


def _ollama(say, calls, n, model):
    def line(content, **more):
        message = {"role": "assistant", "content": content} | more
        return {"model": model, "message": message, "done": False}

    tool_calls = [{"id": i, "function": {"name": name, "arguments": a}} for name, a, i in calls]
    called = {"tool_calls": tool_calls} if calls else {}
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": say.input_tokens}
    end |= {"eval_count": 10}
    lines = [*map(line, _halves(say.text)), *[line("", **called)] * bool(calls), line("") | end]
    events = [json.dumps(each, ensure_ascii=False) + "\n" for each in lines]
    return line(say.text, **called) | end, events


def _gemini(say, calls, n, model):
    def chunk(parts, **end):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0} | end
        usage = {"promptTokenCount": say.input_tokens}
        if end:
            usage |= {"cachedContentTokenCount": say.cached_tokens, "candidatesTokenCount": 10}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}

    called = [{"functionCall": {"name": name, "args": args}} for name, args, _ in calls]
    signed = {"thoughtSignature": say.signature} if say.signature else {}
    if called:
        called[0], signed = called[0] | signed, {}
    pieces = [*({"text": part} for part in _halves(say.text)), *called]
    last = chunk([{"text": ""} | signed], finishReason="STOP")
    chunks = [*(chunk([piece]) for piece in pieces), last]
    events = [f"data: {json.dumps(each, ensure_ascii=False)}\r\n\r\n" for each in chunks]
    parts = [{"text": say.text} | signed] * bool(say.text or not calls) + called
    return chunk(parts, finishReason="STOP"), events


WRITERS = {
    "enerateContent": _gemini,
    "/responses": _responses,
    "/messages": _anthropic,
    "/api/chat": _ollama,
}
