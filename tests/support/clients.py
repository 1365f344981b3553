"""A strict client for each dialect. It fails on any stream that is not one well-formed reply."""

import json
import re

from tests.support.model import Say, calling

SCHEMA = {"type": "object", "properties": {}}


def events(stream):
    """The JSON events of a stream of server-sent events or of lines."""
    lines = re.findall(rb"^(?:data: ?)?(\{.*)", stream, re.M)
    return [json.loads(line) for line in lines]


def named_events(stream):
    found = events(stream)
    assert re.findall(rb"^event: (\S+)", stream, re.M) == [e["type"].encode() for e in found]
    return found


def recalling(text="", beside=(), **arguments):
    """A model that recalls the latest cut, and makes the calls `beside` it."""

    def reply(_, body):
        refs = re.findall(r"ref=(r[0-9a-f]{6})", json.dumps(body))
        return Say(text, [("leadrope_recall", {"ref": refs[-1]} | arguments), *beside])

    return reply


class Client:
    field = "messages"
    kind = "text/event-stream"

    def __init__(self, proxy, stream=False, **fields):
        self.proxy, self.stream = proxy, stream
        self.history = [self.message("user", "Find the revenue.")]
        self.fields = {"model": "scripted", "tools": [self.tool("fetch"), self.tool("bash")]}
        self.fields |= fields
        self.headers = {}
        self.said = []  # the items of the latest reply

    @property
    def body(self):
        fields = {name: value for name, value in self.fields.items() if value is not None}
        return fields | {"stream": self.stream, self.field: self.history}

    @property
    def forwarded(self):
        return self.proxy.model.last[self.field]

    @property
    def called(self):
        return [name for name, _ in self.calls(self.said)]

    @property
    def forced(self):
        """The fields that make the model call a tool."""
        return {"tool_choice": "required"}

    def message(self, role, text):
        return {"role": role, "content": text}

    def say(self, text, role="user"):
        self.history.append(self.message(role, text))

    def open(self):
        """The request, for a test that reads the reply as it arrives."""
        return self.proxy.session.post(self.proxy.url + self.path, json=self.body)

    async def ask(self, *script):
        self.proxy.model.will(*script)
        self.reply = reply = await self.proxy.post(self.path, self.body, self.headers)
        if reply.status == 200:
            self.whole = self.assemble(reply.body) if self.stream else reply.json
            self.said = self.items(self.whole)
            self.keep()
        return reply

    def keep(self):
        self.history += self.said

    def observe(self, *texts):
        pairs = zip(self.calls(self.said), texts, strict=True)
        self.history += [self.result(name, id_, text) for (name, id_), text in pairs]

    async def step(self, name, result, /, **arguments):
        await self.ask(calling(name, **arguments))
        self.observe(result)

    def assert_paired(self, history):
        """Every call has its result, in the order of the calls."""
        assert [id_ for id_, _ in self.results(history)] == [i for _, i in self.calls(history)]

    def shown(self):
        return [text for _, text in self.results(self.forwarded)]


class Chat(Client):
    name, path = "chat", "/v1/chat/completions"
    terminator = b"[DONE]"

    def tool(self, name):
        return {"type": "function", "function": {"name": name, "parameters": SCHEMA}}

    def items(self, reply):
        assert (reply["choices"][0]["finish_reason"] == "tool_calls") == bool(
            reply["choices"][0]["message"].get("tool_calls")
        )
        return [reply["choices"][0]["message"]]

    @property
    def text(self):
        return self.said[0]["content"]

    def calls(self, items):
        calls = [call for item in items for call in item.get("tool_calls", ())]
        return [(call["function"]["name"], call["id"]) for call in calls]

    def result(self, name, id_, text):
        return {"role": "tool", "tool_call_id": id_, "content": text}

    def results(self, items):
        return [(m["tool_call_id"], m["content"]) for m in items if m["role"] == "tool"]

    def assemble(self, stream):
        assert stream.count(b"[DONE]") == 1
        assert stream.endswith(b"data: [DONE]\n\n")
        chunks = events(stream)
        assert len({chunk["id"] for chunk in chunks}) == 1
        choices = [choice for chunk in chunks for choice in chunk["choices"]]
        deltas = [choice["delta"] for choice in choices]
        [finish] = filter(None, (choice["finish_reason"] for choice in choices))
        [usage] = filter(None, (chunk.get("usage") for chunk in chunks))
        [role] = (delta["role"] for delta in deltas if "role" in delta)
        message = {"role": role, "content": "".join(d.get("content") or "" for d in deltas)}
        if thinking := [block for delta in deltas for block in delta.get("thinking_blocks", ())]:
            message["thinking_blocks"] = thinking
        for piece in (piece for delta in deltas for piece in delta.get("tool_calls", ())):
            calls = message.setdefault("tool_calls", [])
            if (index := piece.pop("index")) == len(calls):
                calls.append(piece)
            else:
                calls[index]["function"]["arguments"] += piece["function"]["arguments"]
        return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}

    def input_tokens(self):
        return self.whole["usage"]["prompt_tokens"]

    def complaint(self, error):
        assert error["error"].keys() == {"message", "type", "param", "code"}
        return error["error"]["message"]


class Ollama(Chat):
    name, path = "ollama", "/api/chat"
    kind = "application/x-ndjson"
    terminator = b'"done_reason"'

    def items(self, reply):
        for call in reply["message"].get("tool_calls", ()):
            call.pop("id", None)  # as Ollama's own client does
        return [reply["message"]]

    def calls(self, items):
        calls = [call for item in items for call in item.get("tool_calls", ())]
        return [(call["function"]["name"],) * 2 for call in calls]

    def result(self, name, id_, text):
        return {"role": "tool", "tool_name": name, "content": text}

    def results(self, items):
        return [(m["tool_name"], m["content"]) for m in items if m["role"] == "tool"]

    def assemble(self, stream):
        lines = [json.loads(line) for line in stream.removesuffix(b"\n").split(b"\n")]
        assert [line["done"] for line in lines] == [False] * (len(lines) - 1) + [True]
        parts = [line["message"] for line in lines]
        message = {"role": "assistant", "content": "".join(part["content"] for part in parts)}
        calls = [call for part in parts for call in part.get("tool_calls", ())]
        return lines[-1] | {"message": message | ({"tool_calls": calls} if calls else {})}

    def input_tokens(self):
        return self.whole["prompt_eval_count"]

    def complaint(self, error):
        assert error.keys() == {"error"}
        assert isinstance(error["error"], str)
        return error["error"]


class Responses(Client):
    name, path = "responses", "/v1/responses"
    field = "input"
    terminator = b"response.completed"
    complaint = Chat.complaint

    def tool(self, name):
        return {"type": "function", "name": name, "parameters": SCHEMA}

    def items(self, reply):
        return reply["output"]

    @property
    def text(self):
        return "".join(part["text"] for item in self.said for part in item.get("content", ()))

    def calls(self, items):
        return [(i["name"], i["call_id"]) for i in items if i.get("type") == "function_call"]

    def result(self, name, id_, text):
        return {"type": "function_call_output", "call_id": id_, "output": text}

    def results(self, items):
        return [(item["call_id"], item["output"]) for item in items if "output" in item]

    def assemble(self, stream):
        found = named_events(stream)
        assert [event["sequence_number"] for event in found] == list(range(len(found)))
        framing = [event["type"] for event in found if "response" in event]
        assert framing == ["response.created", "response.completed"]
        whole = found[-1]["response"]
        assert whole["id"] == found[0]["response"]["id"]
        done = [event["item"] for event in found if event["type"] == "response.output_item.done"]
        assert done == whole["output"]
        assert all(done[e["output_index"]]["id"] == e["item_id"] for e in found[1:-1])
        return whole

    def input_tokens(self):
        return self.whole["usage"]["input_tokens"]


class Anthropic(Client):
    name, path = "anthropic", "/v1/messages"
    terminator = b"message_stop"

    @property
    def forced(self):
        return {"tool_choice": {"type": "any"}}

    def tool(self, name):
        return {"name": name, "input_schema": SCHEMA}

    def items(self, reply):
        items = [{"role": "assistant", "content": reply["content"]}]
        assert (reply["stop_reason"] == "tool_use") == bool(self.calls(items))
        return items

    def blocks(self, items, kind):
        lists = [item["content"] for item in items if isinstance(item["content"], list)]
        return [block for blocks in lists for block in blocks if block["type"] == kind]

    @property
    def text(self):
        return "".join(block["text"] for block in self.blocks(self.said, "text"))

    def calls(self, items):
        return [(block["name"], block["id"]) for block in self.blocks(items, "tool_use")]

    def result(self, name, id_, text):
        return {"type": "tool_result", "tool_use_id": id_, "content": text}

    def observe(self, *texts):
        super().observe(*texts)
        self.history[-len(texts) :] = [{"role": "user", "content": self.history[-len(texts) :]}]

    def results(self, items):
        return [(b["tool_use_id"], b["content"]) for b in self.blocks(items, "tool_result")]

    def assemble(self, stream):
        start, *middle, delta, stop = (e for e in named_events(stream) if e["type"] != "ping")
        assert (start["type"], stop["type"]) == ("message_start", "message_stop")
        blocks = []
        for event in middle:
            if event["type"] == "content_block_start":
                blocks.append(event["content_block"])
            assert event["index"] == len(blocks) - 1
            for key, piece in event.get("delta", {}).items():
                if key != "type":
                    blocks[-1][key] = blocks[-1].get(key, "") + piece
        for block in blocks:
            if "partial_json" in block:
                block["input"] = json.loads(block.pop("partial_json"))
        usage = start["message"]["usage"] | delta["usage"]
        return start["message"] | delta["delta"] | {"content": blocks, "usage": usage}

    def input_tokens(self):
        return self.whole["usage"]["input_tokens"]

    def complaint(self, error):
        assert (error["type"], error["error"].keys()) == ("error", {"type", "message"})
        return error["error"]["message"]


class Gemini(Client):
    """Like Google's own chat, it keeps each chunk of a stream as an entry of the history."""

    name, field = "gemini", "contents"
    terminator = b"finishReason"

    def __init__(self, proxy, stream=False, **fields):
        functions = [{"name": name, "parameters": SCHEMA} for name in ("fetch", "bash")]
        super().__init__(proxy, stream, **{"tools": [{"functionDeclarations": functions}]} | fields)

    @property
    def path(self):
        method = "streamGenerateContent?alt=sse" if self.stream else "generateContent"
        return f"/v1beta/models/{self.fields['model']}:{method}"

    @property
    def body(self):
        return {k: v for k, v in super().body.items() if k not in ("model", "stream")}

    @property
    def forced(self):
        return {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}

    def message(self, role, text):
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}

    def tool(self, name):
        return {"functionDeclarations": [{"name": name, "parameters": SCHEMA}]}

    def items(self, reply):
        contents = [each["candidates"][0]["content"] for each in reply.get("chunks", [reply])]
        assert all(content["parts"] for content in contents)
        return contents

    def parts(self, items, kind):
        return [part[kind] for item in items for part in item["parts"] if kind in part]

    @property
    def text(self):
        return "".join(self.parts(self.said, "text"))

    def calls(self, items):
        calls = self.parts(items, "functionCall")
        return [(call["name"], call.get("id", call["name"])) for call in calls]

    def result(self, name, id_, text):
        named = {"name": name} | ({"id": id_} if id_ != name else {})
        return {"functionResponse": named | {"response": {"output": text}}}

    def observe(self, *texts):
        super().observe(*texts)
        self.history[-len(texts) :] = [{"role": "user", "parts": self.history[-len(texts) :]}]

    def results(self, items):
        results = self.parts(items, "functionResponse")
        return [(r.get("id", r["name"]), r["response"].get("output")) for r in results]

    def chunks(self, stream):
        assert all(line.startswith(b"data: {") for line in stream.splitlines() if line)
        return events(stream)

    def assemble(self, stream):
        chunks = self.chunks(stream)
        ends = ["finishReason" in chunk["candidates"][0] for chunk in chunks]
        assert ends == [False] * (len(chunks) - 1) + [True]
        return chunks[-1] | {"chunks": chunks}

    def input_tokens(self):
        return self.whole["usageMetadata"]["promptTokenCount"]

    def complaint(self, error):
        assert list(error["error"]) == ["code", "message", "status"]
        return error["error"]["message"]


class GeminiArray(Gemini):
    """It does not ask for server-sent events, so a stream comes as one JSON array."""

    kind = "application/json"

    @property
    def path(self):
        return super().path.removesuffix("?alt=sse")

    def chunks(self, stream):
        return json.loads(stream)


CLIENTS = (Chat, Responses, Anthropic, Ollama, Gemini)
