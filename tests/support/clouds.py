"""Bedrock and Vertex, as translators in front of a scripted Messages model, and their clients."""

import json
import struct
from base64 import b64decode, b64encode
from dataclasses import replace
from itertools import pairwise
from zlib import crc32

import aiohttp
from aiohttp import web

from tests.support.claude import listed
from tests.support.clients import Anthropic, events
from tests.support.model import Seen

ROUTES = ("bedrock", "converse", "vertex")
BEDROCK_ID = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"
VERTEX_ID = "claude-sonnet-4-5@20250929"
VERTEX = "/v1/projects/p/locations/global/publishers/anthropic/models"
EVENT_STREAM = "application/vnd.amazon.eventstream"
COUNTS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheWriteInputTokens",
}


def frame(name, payload, kind="event"):
    headers = b""
    for key, text in ((f":{kind}-type", name), (":message-type", kind)):
        headers += bytes([len(key)]) + key.encode() + bytes([7, 0, len(text)]) + text.encode()
    body = headers + json.dumps(payload).encode()
    data = struct.pack(">II", len(body) + 16, len(headers))
    data += crc32(data).to_bytes(4) + body
    return data + crc32(data).to_bytes(4)


def unframed(stream):
    """The type and the payload of each frame, all of which must be whole and pass their checks."""
    found = []
    while stream:
        length, size, checksum = struct.unpack_from(">III", stream)
        assert checksum == crc32(stream[:8])
        assert stream[length - 4 : length] == crc32(stream[: length - 4]).to_bytes(4)
        rest, headers = stream[12 : 12 + size], {}
        while rest:
            end = rest[0] + 4 + rest[rest[0] + 3]
            headers[rest[1 : rest[0] + 1].decode()] = rest[rest[0] + 4 : end].decode()
            rest = rest[end:]
        name = headers[f":{headers[':message-type']}-type"]
        found.append((name, json.loads(stream[12 + size : length - 4])))
        stream = stream[length:]
    return found


def to_converse(blocks):
    found = []
    for block in listed(blocks):
        match block:
            case {"input_schema": schema, "name": name}:
                found.append({"toolSpec": {"name": name, "inputSchema": {"json": schema}}})
                found[-1]["toolSpec"] |= {k: block[k] for k in ("description",) if k in block}
            case {"type": "text", "text": text}:
                found.append({"text": text})
            case {"type": "thinking", "thinking": text, "signature": signature}:
                thought = {"text": text, "signature": signature}
                found.append({"reasoningContent": {"reasoningText": thought}})
            case {"type": "tool_use", "id": id_, "name": name, "input": given}:
                found.append({"toolUse": {"toolUseId": id_, "name": name, "input": given}})
            case {"type": "tool_result", "tool_use_id": id_, "content": content}:
                result = {"toolUseId": id_, "content": to_converse(content)}
                found.append(
                    {"toolResult": result | ({"status": "error"} if block.get("is_error") else {})}
                )
            case _:
                raise AssertionError(block)
        if marker := block.get("cache_control"):
            found.append({"cachePoint": marker | {"type": "default"}})
    return found


def from_converse(blocks):
    found = []
    for block in blocks:
        assert len(block) == 1, block
        match block:
            case {"cachePoint": {"type": "default"} as point}:
                assert "cache_control" not in found[-1]  # nor may it come first
                found[-1]["cache_control"] = point | {"type": "ephemeral"}
            case {"toolSpec": {"inputSchema": {"json": schema}} as spec}:
                named = {key: spec[key] for key in ("name", "description") if key in spec}
                found.append(named | {"input_schema": schema})
            case {"text": text}:
                found.append({"type": "text", "text": text})
            case {"json": value}:
                found.append({"type": "text", "text": json.dumps(value)})
            case {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}:
                found.append({"type": "thinking", "thinking": text, "signature": signature})
            case {"toolUse": {"toolUseId": id_, "name": name, "input": dict(given)}}:
                found.append({"type": "tool_use", "id": id_, "name": name, "input": given})
            case {"toolResult": {"toolUseId": id_, "content": content} as result}:
                parts = from_converse(content)
                content = parts[0]["text"] if len(parts) == 1 else parts
                found.append({"type": "tool_result", "tool_use_id": id_, "content": content})
                found[-1] |= {"is_error": True} if result.get("status") == "error" else {}
            case _:
                raise AssertionError(block)
    return found


def converse_request(body):
    messages = [m | {"content": to_converse(m["content"])} for m in body["messages"]]
    choice = {"toolChoice": {body["tool_choice"]["type"]: {}}} if "tool_choice" in body else {}
    tools = {"tools": to_converse(body["tools"])} | choice if body.get("tools") else {}
    fields = {"system": to_converse(body.get("system")), "toolConfig": tools}
    return {key: value for key, value in fields.items() if value} | {"messages": messages}


def messages_request(body):
    assert "tools" not in body and "cache_control" not in json.dumps(body)
    assert all(a["role"] != b["role"] for a, b in pairwise(body["messages"]))
    messages = [m | {"content": from_converse(m["content"])} for m in body["messages"]]
    tools = body.get("toolConfig", {}).get("tools", ())
    fields = {"system": from_converse(body.get("system", ())), "tools": from_converse(tools)}
    return {key: value for key, value in fields.items() if value} | {"messages": messages}


def converse_ending(reply):
    usage = {theirs: reply["usage"].get(ours, 0) for ours, theirs in COUNTS.items()}
    usage["totalTokens"] = sum(usage.values())
    if hour := reply["usage"].get("cache_creation", {}).get("ephemeral_1h_input_tokens"):
        usage["cacheDetails"] = [{"ttl": "1h", "inputTokens": hour}]
    return {"stopReason": reply["stop_reason"]}, {"usage": usage, "metrics": {"latencyMs": 1}}


def converse_events(found):
    for event in found:
        at = {"contentBlockIndex": event.get("index")}
        match event:
            case {"type": "message_start", "message": message}:
                yield "messageStart", {"role": "assistant"}
            case {"content_block": {"type": "tool_use", "id": id_, "name": name}}:
                yield (
                    "contentBlockStart",
                    at | {"start": {"toolUse": {"toolUseId": id_, "name": name}}},
                )
            case {"type": "content_block_delta", "delta": delta}:
                pieces = {
                    "text_delta": {"text": delta.get("text")},
                    "input_json_delta": {"toolUse": {"input": delta.get("partial_json")}},
                    "thinking_delta": {"reasoningContent": {"text": delta.get("thinking")}},
                    "signature_delta": {"reasoningContent": {"signature": delta.get("signature")}},
                }
                yield "contentBlockDelta", at | {"delta": pieces[delta["type"]]}
            case {"type": "content_block_stop"}:
                yield "contentBlockStop", at
            case {"type": "message_delta", "delta": delta}:
                yield from zip(
                    ("messageStop", "metadata"), converse_ending(message | delta), strict=True
                )


def converse_reply(frames):
    """What a stream adds up to. It must be one reply, with its blocks numbered in order."""
    (start, _), *middle, (stop, reason), (metadata, usage) = frames
    assert (start, stop, metadata) == ("messageStart", "messageStop", "metadata")
    blocks = []
    for name, event in middle:
        assert name.startswith("contentBlock")
        blocks += [{}] * (event["contentBlockIndex"] == len(blocks))
        assert event["contentBlockIndex"] == len(blocks) - 1
        for kind, piece in (event.get("start") or event.get("delta", {})).items():
            for key, text in ({"": piece} if kind == "text" else piece).items():
                whole = blocks[-1].setdefault(kind, {})
                whole[key] = whole.get(key, "") + text
    for block in blocks:
        if "text" in block:
            block["text"] = block["text"][""]
        elif "toolUse" in block:
            block["toolUse"]["input"] = json.loads(block["toolUse"]["input"])
        else:
            block["reasoningContent"] = {"reasoningText": block["reasoningContent"]}
    return {"output": {"message": {"role": "assistant", "content": blocks}}} | reason | usage


class Cloud:
    """Checks each request, and has the Messages server at `behind` answer it."""

    def __init__(self, behind):
        self.behind, self.url, self.requests = behind, "", []
        self.check = lambda request, body: None  # returns a refusal, if there is one

    def app(self):
        app = web.Application(client_max_size=1 << 30)
        app.router.add_get("/api/ps", self._no_ollama)
        app.router.add_route("*", "/{path:.*}", self._handle)
        return app

    async def _no_ollama(self, _):
        raise web.HTTPNotFound

    async def _handle(self, request):
        self.requests.append(
            seen := Seen(request.raw_path, request.headers.copy(), await request.read())
        )
        if (refusal := self.check(request, seen.body)) is not None:
            return refusal
        body, operation = seen.json, request.path.rpartition("/")[2]
        if counts := operation.startswith("count-tokens"):
            given = body.get("input", {})
            operation = "converse" if "converse" in given else operation
            encoded = given.get("invokeModel", {}).get("body")
            body = json.loads(b64decode(encoded)) if encoded else given.get("converse", body)
        if operation.startswith("converse"):
            body = messages_request(body)
        else:
            assert "anthropic_version" in body and (counts or "model" not in body)
            assert operation.endswith("Predict") or "stream" not in body
        body |= {"model": "claude-sonnet-4-5", "stream": "stream" in operation}
        async with aiohttp.request("POST", f"{self.behind}/v1/messages", json=body) as reply:
            said = await reply.read()
        if counts:
            return web.json_response({"inputTokens": 7, "input_tokens": 7})
        if operation.endswith("Predict"):
            return web.Response(body=said, status=reply.status, content_type=reply.content_type)
        if reply.status != 200:
            kind = "ThrottlingException" if reply.status == 429 else "ValidationException"
            error = {"message": json.loads(said)["error"]["message"]}
            return web.json_response(error, status=reply.status, headers={"x-amzn-errortype": kind})
        if operation == "invoke":
            return web.Response(body=said, content_type="application/json")
        if operation == "converse":
            whole = json.loads(said)
            message = {"role": "assistant", "content": to_converse(whole["content"])}
            reason, usage = converse_ending(whole)
            return web.json_response({"output": {"message": message}} | reason | usage)
        found = events(said)
        chunks = (("chunk", {"bytes": b64encode(json.dumps(e).encode()).decode()}) for e in found)
        frames = converse_events(found) if operation == "converse-stream" else chunks
        return web.Response(
            body=b"".join(frame(*each) for each in frames), content_type=EVENT_STREAM
        )


def enveloped(route, body):
    """The path and the body with which a Messages request goes through a cloud."""
    stream = body.get("stream")
    if route == "converse":
        return f"/model/{BEDROCK_ID}/converse{'-stream' if stream else ''}", converse_request(body)
    body = {key: value for key, value in body.items() if key != "model"}
    if route == "vertex":
        path = f"{VERTEX}/{VERTEX_ID}:{'streamRawPredict' if stream else 'rawPredict'}"
        return path, body | {"anthropic_version": "vertex-2023-10-16"}
    body.pop("stream", None)
    path = f"/model/{BEDROCK_ID}/invoke{'-with-response-stream' if stream else ''}"
    return path, body | {"anthropic_version": "bedrock-2023-05-31"}


class CloudClient(Anthropic):
    """The strict client of Messages, with each request and reply translated for a cloud."""

    def __init__(self, proxy, route, stream=False, **fields):
        super().__init__(proxy, stream, **fields)
        self.route = route

    @property
    def path(self):
        return enveloped(self.route, super().body)[0]

    @property
    def body(self):
        return enveloped(self.route, super().body)[1]

    async def ask(self, *script):
        self.proxy.model.will(*script)
        self.reply = reply = await self.proxy.post(self.path, self.body, self.headers)
        if reply.status == 200:
            self.whole = self.as_messages(reply)
            self.said = self.items(self.whole)
            self.keep()
        return reply

    def as_messages(self, reply):
        if self.stream and self.route != "vertex":
            assert reply.headers["Content-Type"] == EVENT_STREAM
            frames = [each for each in unframed(reply.body) if each[0] != "keepAlive"]
        if self.route == "converse":
            whole = converse_reply(frames) if self.stream else reply.json
            usage = {ours: whole["usage"][theirs] for ours, theirs in COUNTS.items()}
            content = from_converse(whole["output"]["message"]["content"])
            return {"content": content, "stop_reason": whole["stopReason"], "usage": usage}
        if self.stream and self.route == "bedrock":
            chunks = [b64decode(payload["bytes"]) for _, payload in frames]
            named = [(json.loads(chunk)["type"].encode(), chunk) for chunk in chunks]
            reply = replace(reply, body=b"".join(b"event: %b\ndata: %b\n\n" % e for e in named))
        return self.assemble(reply.body) if self.stream else reply.json

    def complaint(self, error):
        return super().complaint(error) if self.route == "vertex" else error["message"]


async def serve_cloud(aiohttp_server, model):
    cloud = Cloud(model.url)
    cloud.url = f"http://127.0.0.1:{(await aiohttp_server(cloud.app())).port}"
    return cloud
