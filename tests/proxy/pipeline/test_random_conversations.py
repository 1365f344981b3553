"""Whatever happens in a conversation, the provider refuses nothing, and the prefix holds.

For a longer search, set CONVERSATIONS to the number to run in each setting.
"""

import asyncio
import copy
import json
import os
from contextlib import suppress
from random import Random

import aiohttp
import pytest

from tests.support import provider_rules as rules
from tests.support.agent import page
from tests.support.claude import listed
from tests.support.clients import Anthropic, Chat, Gemini, GeminiArray, Ollama, Responses
from tests.support.provider import COUNTING, RECALL, Attempt, Provider, kept

CONVERSATIONS = int(os.environ.get("CONVERSATIONS", "4"))
MOVES = 12
CLAUDE = "claude-opus-5-5"
RESULTS = [page(), page("bridge"), "ok", "a.py\nb.py", "Error: no such file"]
WORDS = ["Go on.", "Why?"]


class StoredResponses(Responses):
    """It sends only what is new. Its history marks the end of each reply with that reply's id."""

    def keep(self):
        self.history += [*self.said, self.whole["id"]]

    @property
    def body(self):
        ends = [index for index, item in enumerate(self.history) if isinstance(item, str)]
        if not ends:
            return super().body
        previous, *new = self.history[ends[-1] :]
        return super().body | {"previous_response_id": previous, "input": new}


class MarkingAnthropic(Anthropic):
    """It uses all four of its cache markers, and moves them to the end of each request."""

    @property
    def body(self):
        messages = [m | {"content": [*map(dict, listed(m["content"]))]} for m in self.history]
        for block in [message["content"][-1] for message in messages[-4:]]:
            if block["type"] != "thinking":
                block["cache_control"] = {"type": "ephemeral"}
        return super().body | {"messages": messages}


SETTINGS = {  # the client, its model, and the share of replies that begin with thinking
    "chat": (Chat, "scripted", 0),
    "chat with Claude": (Chat, CLAUDE, 0.7),
    "responses": (Responses, "scripted", 0.7),
    "responses with Claude": (Responses, CLAUDE, 0.7),
    "stored responses": (StoredResponses, "scripted", 0.7),
    "anthropic": (Anthropic, CLAUDE, 0.7),
    "anthropic with markers": (MarkingAnthropic, CLAUDE, 0.7),
    "ollama": (Ollama, "scripted", 0),
    "gemini": (Gemini, "scripted", 1),
    "gemini as an array": (GeminiArray, "scripted", 1),
}


def without_thinking(item):
    item = {key: value for key, value in item.items() if key not in ("thinking_blocks", "id")}
    if isinstance(item.get("content"), list):
        item["content"] = [block for block in item["content"] if block["type"] != "thinking"]
    return item


class Conversation:
    def __init__(self, proxy, setting, seed):
        kind, model, thinks = SETTINGS[setting]
        self.proxy, self.random = proxy, Random(f"{setting} {seed}")
        self.client = kind(proxy, model=model)
        self.client.history = [self.client.message("user", f"Do task {seed}.")]
        self.provider = Provider(proxy.model, self.client, thinks)
        self.token = f"token-{seed}"
        self.branches = []  # every history that the client has had, after its opening
        self.first_sights = {}
        self.is_exact = True  # the client has not changed its prefix since the latest reply
        self.story = [f"seed {seed}"]

    async def run(self):
        moves = {self.restart: 1, self.branch: 5, self.count: 1, self.strip: 0.5, self.renew: 0.7}
        for _ in range(MOVES):
            await self.take_turn()
            if self.random.random() < 0.5:
                [move] = self.random.choices([*moves], moves.values())
                self.story.append(move.__name__)
                await move()

    async def take_turn(self):
        client = self.client
        while not await self.ask():
            self.story.append("retry")
        has_spoken = bool(client.text or client.called)
        client.said = kept(client.said)
        client.keep()
        self.branches.append((copy.deepcopy(client.history), client.said))
        self.is_exact |= has_spoken
        if not self.is_exact:
            self.start_afresh()
        self.answer()

    def answer(self):
        client, random = self.client, self.random
        if client.called:
            client.observe(*(random.choice(RESULTS) for _ in client.called))
        if random.random() < (0.1 if client.called else 0.8):  # else the model is to go on
            client.say(random.choice(WORDS))
        self.story.append(f"answered {str(client.history[-1])[:80]}")
        self.branches.append((copy.deepcopy(client.history), None))

    async def restart(self):
        await self.proxy.restart()

    async def branch(self):
        """Ask again from an earlier point, or give an earlier reply another answer."""
        if not self.is_exact:
            return
        history, said = self.random.choice(self.branches)
        self.client.history = copy.deepcopy(history)
        if said is not None:
            self.client.said = said
            self.answer()

    async def count(self):
        client = self.client
        if route := COUNTING.get(client.name):
            attempt = self.attempt(breaks_in=None)
            await self.proxy.post(client.path.partition(":")[0] + route, client.body, self.headers)
            self.check_prompts(attempt, is_final=False)

    async def strip(self):
        """Take all thinking out, as a client does that has changed its own prefix."""
        if self.client.name != "gemini" and not isinstance(self.client, StoredResponses):
            left = [item for item in self.client.history if item.get("type") != "reasoning"]
            self.client.history = kept([*map(without_thinking, left)])
            self.start_afresh()

    async def renew(self):
        """A new credential gets none of the old one's hidden rounds."""
        self.token += "+"
        self.start_afresh()

    def start_afresh(self):
        self.is_exact, self.branches, self.first_sights = False, [], {}

    def attempt(self, breaks_in):
        self.provider.attempts.append(Attempt(Random(self.random.random()), breaks_in))
        return self.provider.attempts[-1]

    @property
    def headers(self):
        number = len(self.provider.attempts) - 1
        return {"Authorization": f"Bearer {self.token}", "X-Attempt": str(number)}

    async def ask(self):
        """Whether the client got its reply."""
        client, random = self.client, self.random
        client.stream = random.random() < 0.6
        attempt = self.attempt(random.choice([None] * 10 + [0, 1, 1]))
        leaves_after = random.choice([None] * 10 + [random.randint(0, 1_500), 1 << 20])
        status, data = await self.receive(leaves_after)
        # Without a race between an attempt and its retry, a seed always tells one story.
        while leaves_after is not None and self.proxy.metric("requests_in_flight"):
            await asyncio.sleep(0.001)
        self.story.append(f"asked {[(s.text, [n for n, *_ in s.calls]) for s in attempt.said]}")
        self.check_prompts(attempt)
        if attempt.broke or leaves_after is not None:
            return False
        assert status == 200
        assert RECALL.encode() not in data
        client.whole = client.assemble(data) if client.stream else json.loads(data)
        client.said = client.items(client.whole)
        assert (client.text or "") == "".join(say.text for say in attempt.said)
        assert client.called == [name for name, *_ in attempt.said[-1].calls if name != RECALL]
        return True

    async def receive(self, most):
        url, data = self.proxy.url + self.client.path, b""
        async with self.proxy.session.post(url, json=self.client.body, headers=self.headers) as got:
            with suppress(aiohttp.ClientPayloadError):
                while (most is None or len(data) < most) and (more := await got.content.readany()):
                    data += more
        return got.status, data

    def check_prompts(self, attempt, is_final=True):
        assert not self.provider.refusals
        history = [item for item in self.client.history if isinstance(item, dict)]
        own = list(self.provider.reader([i for i in history if i.get("type") != "reasoning"]))
        for prompt in attempt.prompts:
            pieces = [piece for piece in prompt if isinstance(piece, rules.Piece)]
            assert outline(pieces) == outline(own), "the client's history is all there, once"
            ends = [i for i, piece in enumerate(prompt) if getattr(piece, "by_model", False)]
            if ends and self.is_exact:
                assert prompt[: ends[-1] + 1] in self.provider.spoken, "the model saw this prefix"
        if self.is_exact and is_final and self.branches:
            first = self.first_sights.setdefault(repr(history), attempt.prompts[0])
            assert attempt.prompts[0] == first, "a request that is sent again goes out the same"


def outline(pieces):
    """What a person said, and the calls that the client ran."""
    return [p for p in pieces if p.kind in ("user", "call") and not p.content.startswith(RECALL)]


async def run_each(kind, proxy, setting):
    """One conversation for each seed. A failure comes with its story."""
    for seed in range(CONVERSATIONS):
        conversation = kind(proxy, setting, seed)
        try:
            await conversation.run()
        except Exception as error:
            error.add_note("\n".join(conversation.story))
            raise
        assert proxy.metric("failures_total", part="pipeline") == 0


@pytest.mark.parametrize("setting", SETTINGS)
async def test_nothing_is_refused_and_the_prefix_holds(proxy, setting):
    await run_each(Conversation, proxy, setting)
