"""Claude's prompt cache by its documented rules, in Messages or behind a gateway's Chat."""

import hashlib
import json
import time
from collections import deque

from aiohttp import web

from tests.support.model import Say

MODEL = "claude-sonnet-4-5"
WRITE = {"5m": 1.25, "1h": 2}
SECONDS = {"5m": 300, "1h": 3_600}
SMALLEST, REACH = 1_024, 20


def noise(seed, lines=40):
    """Text in which no rule finds anything to shorten."""
    return "\n".join(hashlib.sha256(f"{seed} {n}".encode()).hexdigest() for n in range(lines))


def listed(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def bare(block):
    """A block as the model reads it."""
    block = {key: value for key, value in block.items() if key != "cache_control"}
    return block | ({"content": listed(block["content"])} if "content" in block else {})


def blocks(body, gateway=""):
    found = [*body.get("tools", ()), *listed(body.get("system"))]
    for message in body["messages"]:
        content = listed(message.get("content"))
        if message["role"] != "tool":
            found += content + message.get("tool_calls", [])
        elif gateway == "litellm":
            found.append(message | {"content": content})
        else:
            assert "cache_control" not in message
            marker = content[-1].get("cache_control")
            found.append(message | {"content": list(map(bare, content)), "cache_control": marker})
    if body.get("cache_control"):
        found[-1] = found[-1] | {"cache_control": body["cache_control"]}
    return found


def marks(found):
    markers = {index: block.get("cache_control") for index, block in enumerate(found)}
    return {index: marker.get("ttl", "5m") for index, marker in markers.items() if marker}


def objection(found):
    ttls = [SECONDS[ttl] for ttl in marks(found).values()]
    marked = [found[index] for index in marks(found)]
    faults = {
        "too many markers": len(ttls) > 4,
        "a marker outlives an earlier one": ttls != sorted(ttls, reverse=True),
        "a marker inside a result": any(marks(listed(b.get("content"))) for b in found),
        "a marker on thinking": any(b.get("type") == "thinking" for b in marked),
        "a marker on empty text": any(b.get("text") == "" for b in marked),
        "a marker on a script's call": any(b.get("caller") for b in marked),
        "a marker on a deferred tool": any(b.get("defer_loading") for b in marked),
    }
    return next((fault for fault, holds in faults.items() if holds), None)


class Claude:
    """Takes over a scripted model. Bills are in tokens at the input price."""

    def __init__(self, model, gateway="", name=MODEL):
        self.model, self.gateway, self.name = model, gateway, name
        self.script = deque()
        self.entries = {}  # a prefix's last use and lifetime
        self.billed = self.sent = 0
        self.reads, self.ttls = [], []  # of each request
        model.default, model.will = self, lambda *entries: self.script.extend(entries)

    @property
    def saved(self):
        return 1 - self.billed / self.sent

    def __call__(self, request, body):
        found = blocks(body, self.gateway)
        if fault := objection(found):
            raise AssertionError(fault)
        size, read, written = self.charge(found)
        say = self.script.popleft() if self.script else Say("Done.")
        say = say(request, body) if callable(say) else say
        if not isinstance(say, Say):
            return say
        reply = json.loads(self.model.render(say, request.path, {}).body) | {"model": self.name}
        if "choices" in reply:
            details = {"cached_tokens": read, "cache_write_tokens": written}
            reply["usage"] = {"prompt_tokens": size, "prompt_tokens_details": details}
        else:
            cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            hour = {"ephemeral_1h_input_tokens": written * (self.ttls[-1][-1:] == ["1h"])}
            reply["usage"] = {"input_tokens": size - read - written, "cache_creation": hour} | cache
        headers = {"x-litellm-version": "1.114"} if self.gateway == "litellm" else {}
        return web.json_response(reply, headers=headers)

    def charge(self, found):
        prefixes, text = [], ""
        for block in found:
            text += json.dumps(bare(block), sort_keys=True)
            prefixes.append((hash(text), len(text) // 2))
        marked = {
            index: ttl for index, ttl in marks(found).items() if prefixes[index][1] >= SMALLEST
        }
        near = [prefixes[i] for at in marked for i in range(max(0, at - REACH + 1), at + 1)]
        read = done = max((size for name, size in near if self.renew(name)), default=0)
        for index, ttl in marked.items():
            name, size = prefixes[index]
            self.billed += max(0, size - done) * WRITE[ttl]
            self.entries[name], done = (time.time(), SECONDS[ttl]), max(done, size)
        size = prefixes[-1][1]
        self.billed += read * 0.1 + size - done
        self.sent += size
        self.reads.append(read)
        self.ttls.append(list(marks(found).values()))
        return size, read, done - read

    def renew(self, name):
        used, lifetime = self.entries.get(name, (0, 0))
        if alive := time.time() - used <= lifetime:
            self.entries[name] = time.time(), lifetime
        return alive
