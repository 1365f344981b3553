"""An upstream that enforces its provider's rules, answers at random, and sometimes breaks down."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from random import Random

from aiohttp import web

from leadrope.proxy.pipeline.rounds import MOST_ROUNDS
from tests.support import provider_rules as rules
from tests.support.clients import events
from tests.support.model import Say, as_array
from tests.support.provider_rules import Refused, require

RECALL = "leadrope_recall"
COUNTING = {"anthropic": "/count_tokens", "responses": "/input_tokens", "gemini": ":countTokens"}
# So few, that different branches and retries often get the same reply.
TEXTS = ["", "Done.", "Done.", 'Look: 漢字 🐴 "}]\n']
CALLS = [("fetch", {"url": "a"}), ("fetch", {"url": "b"}), ("bash", {"command": "ls"})]


@dataclass
class Attempt:
    """One request of the client, and what the upstream has made of it."""

    random: Random
    breaks_in: int | None  # the round that fails
    prompts: list = field(default_factory=list)
    said: list = field(default_factory=list)
    broke: bool = False

    def __post_init__(self):
        self.recalls = self.random.choice([0] * 9 + [1] * 7 + [2] * 3 + [MOST_ROUNDS + 1])

    def next_reply(self, body, thinks):
        random, refs = self.random, re.findall(r"ref=(\w{6,7})", json.dumps(body))
        calls = random.choices(CALLS, k=random.choice([0, 1, 1, 2]))
        is_hidden = len(self.said) < self.recalls
        beside = len(self.said) <= MOST_ROUNDS and random.random() < 0.2
        if RECALL in json.dumps(body.get("tools")) and (is_hidden or beside):
            calls = [] if is_hidden else calls
            for _ in range(random.choice([1, 1, 2])):
                asked = {"ref": random.choice(refs or ["0"]), "lines": str(random.randint(1, 3))}
                calls.insert(random.randint(0, len(calls)), (RECALL, asked))
        say = Say(random.choice(TEXTS), [(*c, f"call_{random.randbytes(8).hex()}") for c in calls])
        if (say.text or calls) and random.random() < thinks:
            say.signature = random.randbytes(12).hex()
        self.said.append(say)
        return say


class Provider:
    """Takes over a scripted model. Each request names its attempt in a header."""

    def __init__(self, model, client, thinks):
        self.model, self.client, self.thinks = model, client, thinks
        self.reader = getattr(rules, client.name, rules.chat)
        self.attempts, self.refusals = [], []
        self.spoken = set()  # every prompt, with the reply that it got
        self.bound = {}  # by signature
        self.stored = {None: []}  # by a response's id
        model.default = self

    async def __call__(self, request, body):
        attempt = self.attempts[int(request.headers["X-Attempt"])]
        history = self.stored[body.get("previous_response_id")] + body[self.client.field]
        tools = re.findall(r'"name": "(\w+)"', json.dumps(body["tools"]))
        try:
            prompt = self.checked(tools, history)
        except Refused as refusal:
            self.refusals.append(f"{refusal}: {json.dumps(history)[-3_000:]}")
            return web.json_response({"error": {"message": str(refusal)}}, status=400)
        attempt.prompts.append((*tools, *prompt))
        if request.path.endswith(tuple(COUNTING.values())):
            return web.json_response({})
        say = attempt.next_reply(body | {"": history}, self.thinks)
        reply = self.model.render(say, request.path, body)
        reply.body = reply.body.replace(
            b'"resp_', b'"resp_68a1f07c3d'
        )  # as unguessable as real ones
        self.remember(tools, history, prompt, reply)
        if self.client.kind == "application/json" and ":stream" in request.path:
            reply = web.Response(body=as_array(reply.body), content_type=self.client.kind)
        return await self.send(request, reply, attempt)

    def checked(self, tools, history):
        require(len(tools) == len(set(tools)), "tools need names of their own")
        prompt = rules.joined(self.reader(history))
        rules.require_pairs(prompt)
        if self.client.name == "gemini":
            rules.require_signed_calls(prompt)
        if "claude" in self.client.fields["model"]:
            self.require_bound(tools, prompt)
        return prompt

    def require_bound(self, tools, prompt):
        """Earlier thinking may be left out, but not from between two blocks that stay."""
        previous = None
        for index, piece in enumerate(prompt):
            if piece.kind == "thinking":
                prefix, follows = self.bound[piece.content]
                require(prefix == binding(tools, prompt[:index]), "thinking is bound to its prefix")
                require(previous in (None, follows), "thinking is bound to the thinking before it")
                previous = piece.content

    def remember(self, tools, history, prompt, reply):
        is_whole = reply.content_type == "application/json"
        if self.client.name == "responses":
            whole = json.loads(reply.body) if is_whole else events(reply.body)[-1]["response"]
            self.stored[whole["id"]] = history + whole["output"]
        elif self.client.name == "gemini" and not is_whole:
            whole = {"chunks": events(reply.body)}
        else:
            whole = json.loads(reply.body) if is_whole else self.client.assemble(reply.body)
        said = list(self.reader(kept(self.client.items(whole))))
        self.spoken.add((*tools, *rules.joined(prompt + said)))
        earlier = [None, *(piece.content for piece in prompt if piece.kind == "thinking")]
        for piece in said:
            if piece.kind == "thinking":
                self.bound[piece.content] = binding(tools, prompt), earlier[-1]

    async def send(self, request, reply, attempt):
        """In packets that end at any byte. So does a reply that breaks."""
        random, data = attempt.random, reply.body
        failure = None
        if attempt.breaks_in == len(attempt.said) - 1:
            attempt.broke, failure = True, random.choice(["status", "dropped", "closed"])
            data = data[: random.randrange(len(data))]
        if failure == "status":
            return web.json_response({"error": {"message": "overloaded"}}, status=503)
        response = web.StreamResponse(headers={"Content-Type": reply.content_type})
        await response.prepare(request)
        while data:
            size = random.randint(1, len(data))
            await response.write(data[:size])
            await asyncio.sleep(0)
            data = data[size:]
        if failure == "dropped":
            request.transport.close()
        return response


def binding(tools, pieces):
    return tools, rules.joined(piece for piece in pieces if piece.kind != "thinking")


def kept(items):
    """A reply as a careful client keeps it: no API takes an empty message back."""
    return [
        item
        for item in items
        if item.get("content") or item.get("tool_calls") or "content" not in item
    ]
