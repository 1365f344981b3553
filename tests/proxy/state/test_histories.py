"""Histories that the upstream keeps: only new items arrive, and no call may stay unanswered."""

import json
import re

import aiohttp
import pytest
from aiohttp import web

from leadrope.proxy.pipeline.rounds import MOST_ROUNDS
from tests.support.agent import page
from tests.support.clients import Anthropic, Responses, recalling
from tests.support.model import Say, calling


class Chained(Responses):
    def keep(self):
        self.history = []
        self.fields["previous_response_id"] = self.whole["id"]


class Conversation(Responses):
    def __init__(self, *arguments):
        super().__init__(*arguments, conversation="conv_68a1f07c3d")

    def keep(self):
        self.history = []


class Thread(Anthropic):
    def __init__(self, *arguments):
        super().__init__(*arguments, thread={"type": "create"}, system="Be exact.")

    def keep(self):
        self.history = []
        thread = {"type": "continue", "previous_message_id": self.whole["id"]}
        self.fields |= {"thread": thread, "tools": None, "system": None}


class Keeper:
    """An upstream that stores histories, and refuses one with an unanswered call."""

    def __init__(self, client):
        self.client, self.model = client, client.proxy.model
        self.stored, self.script, self.view = {}, [], []
        self.model.default = self

    def __call__(self, request, body):
        client, thread = self.client, body.get("thread", {})
        earlier = body.get("previous_response_id") or thread.get("previous_message_id")
        self.view = self.stored.get(body.get("conversation", earlier), []) + body[client.field]
        calls = {id_ for _, id_ in client.calls(self.view)}
        if calls != {id_ for id_, _ in client.results(self.view)}:
            return web.json_response({"error": "No tool output found"}, status=400)
        say = self.script.pop(0) if self.script else Say("Done.")
        if not isinstance(say := say(request, self.view) if callable(say) else say, Say):
            return say
        reply = self.model.render(say, request.path, body)
        reply.body = re.sub(rb'"(resp|msg)_', rb'"\1_68a1f07c3d', reply.body)  # unguessable
        reader = type(client)(None)
        whole = reader.assemble(reply.body) if body["stream"] else json.loads(reply.body)
        self.stored[body.get("conversation", whole["id"])] = self.view + reader.items(whole)
        return reply

    async def ask(self, *script):
        self.script += script
        reply = await self.client.ask()
        assert reply.status == 200
        assert b"leadrope_recall" not in reply.body

    async def fetch(self):
        await self.ask(calling("fetch", url="a"))
        self.client.observe(page())

    @property
    def results(self):
        return [text for _, text in self.client.results(self.view)]


@pytest.fixture(params=[Chained, Conversation, Thread], ids=lambda kind: kind.__name__.lower())
def keeper(request, proxy, stream):
    return Keeper(request.param(proxy, stream))


async def test_an_original_that_is_never_resent_is_recalled_after_a_restart(keeper, proxy):
    client = keeper.client
    await keeper.fetch()
    await keeper.ask(calling("bash"))
    run = client.reply.headers["X-Leadrope-Run"]
    await proxy.restart()
    client.observe("ok")
    await keeper.ask(recalling(query="secret"), calling("bash", command="ls"))
    await proxy.restart()
    client.observe("a.py")
    await keeper.ask()
    cut, _, recalled, _ = keeper.results
    assert ("kumquat" in cut, "kumquat" in recalled) == (False, True)
    assert client.reply.headers["X-Leadrope-Run"] == run
    client.assert_paired(keeper.view)


async def test_a_chain_goes_on_from_a_stream_that_ended_in_a_hidden_round(proxy):
    keeper = Keeper(client := Chained(proxy, True))
    await keeper.fetch()
    keeper.script += [recalling(query="secret"), web.json_response({}, status=429)]
    with pytest.raises(aiohttp.ClientPayloadError):
        await client.ask()
    client.history, client.fields["previous_response_id"] = [], [*keeper.stored][-1]
    client.say("Go on.")
    await keeper.ask()
    assert "kumquat" in keeper.results[-1]


async def test_a_recall_beside_a_clients_call_is_answered_once_after_a_restart(keeper, proxy):
    await keeper.fetch()
    await keeper.ask(recalling(beside=[("bash", {})], query="secret"))
    await proxy.restart()
    keeper.client.observe("ok")
    await keeper.ask(calling("bash", command="ls"))
    keeper.client.observe("a.py")
    await keeper.ask()
    keeper.client.assert_paired(keeper.view)
    assert "kumquat" in keeper.results[1]


async def test_a_renewed_token_goes_on_with_the_stored_history(keeper):
    keeper.client.headers = {"Authorization": "Bearer first"}
    await keeper.fetch()
    await keeper.ask(recalling(lines="1"), recalling(beside=[("bash", {})], query="secret"))
    keeper.client.headers = {"Authorization": "Bearer second"}
    keeper.client.observe("ok")
    await keeper.ask()
    assert "kumquat" in keeper.results[-2]
    keeper.client.headers = {"Authorization": "Bearer third"}
    keeper.client.say("Thanks.")
    await keeper.ask()
    assert len(keeper.results) == 4


async def test_a_retry_goes_on_after_a_hidden_round_failed(proxy, keeper):
    client = keeper.client
    await keeper.fetch()
    client.stream = False
    keeper.script += [recalling(query="secret"), web.Response(status=503)]
    assert (await client.ask()).status == 503
    await keeper.ask()


async def test_the_history_goes_on_after_the_cap_on_rounds(keeper):
    await keeper.fetch()
    await keeper.ask(*[recalling(lines="1")] * (MOST_ROUNDS + 2))
    keeper.client.history.append({"role": "user", "content": "Well?"})
    await keeper.ask()
    keeper.client.assert_paired(keeper.view)


async def test_a_result_whose_call_was_never_seen_is_still_shortened(proxy):
    client = Responses(proxy, previous_response_id="resp_elsewhere")
    client.history = [client.result("fetch", "call_9", page())]
    await client.ask(recalling(query="secret"))
    first, second = (seen.json for seen in proxy.model.requests)
    assert first["previous_response_id"] == "resp_elsewhere"
    assert [len(item["output"]) < 1_000 for item in first["input"]] == [True]
    assert ["kumquat" in item["output"] for item in second["input"]] == [True]


async def test_a_thread_that_began_elsewhere_keeps_its_tools(proxy):
    client = Anthropic(proxy, thread={"type": "continue", "previous_message_id": "msg_elsewhere"})
    client.history = [{"role": "user", "content": [client.result("fetch", "t", page())]}]
    await client.ask()
    assert proxy.model.last["tools"] == client.fields["tools"]
    assert "repeating the call shows everything" in client.shown()[0]


async def test_a_response_that_is_not_stored_has_its_history_resent_for_a_recall(proxy):
    client = Responses(proxy, previous_response_id="resp_elsewhere", store=False)
    client.history = [client.result("fetch", "call_9", page())]
    await client.ask(recalling(query="secret"))
    assert proxy.model.last["previous_response_id"] == "resp_elsewhere"
    kinds = [item["type"] for item in client.forwarded]
    assert kinds == ["function_call_output", "function_call", "function_call_output"]


async def test_shadow_mode_still_answers_a_hidden_call_that_the_upstream_holds(proxy, model):
    request = {"model": "m", "tools": [{"type": "function", "name": "f"}]}
    model.will(Say(calls=[("leadrope_recall", {"ref": "x"}, "hidden"), ("f", {}, "own")]))
    first = (await proxy.post("/v1/responses", request | {"input": "Go."})).json
    result = {"type": "function_call_output", "call_id": "own", "output": "ok"}
    request |= {"input": [result], "previous_response_id": first["id"]}
    await proxy.post("/v1/responses", request, {"X-Leadrope-Mode": "shadow"})
    assert [item["call_id"] for item in model.last["input"]] == ["hidden", "own"]
