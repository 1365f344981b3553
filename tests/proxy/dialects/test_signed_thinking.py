"""Thinking that is bound to all before it, and cache markers that move."""

import hashlib
import json

import pytest
from aiohttp import web

from tests.support.agent import page
from tests.support.clients import Anthropic, Chat, Responses, recalling
from tests.support.model import Say, calling
from tests.support.upstreams import anthropic_message

MARKER = {"type": "ephemeral"}


def unmarked(value):
    def without(fields):
        return {key: each for key, each in fields.items() if key != "cache_control"}

    return json.loads(json.dumps(value), object_hook=without)


def signature(body, messages):
    bound = unmarked([body.get("system"), body["tools"], messages])
    return hashlib.sha256(json.dumps(bound).encode()).hexdigest()


def thinking(say):
    """Check every signature in the history, and sign the reply."""

    def reply(request, body):
        messages = body["messages"]
        for index, message in enumerate(messages):
            for block in Anthropic(None).blocks([message], "thinking"):
                if block["signature"] != signature(body, messages[:index]):
                    return web.json_response({"error": "invalid signature"}, status=400)
        said = say(request, body) if callable(say) else say
        blocks = [{"type": "thinking", "thinking": "", "signature": signature(body, messages)}]
        blocks += [{"type": "text", "text": said.text}] * bool(said.text)
        blocks += [
            {"type": "tool_use", "id": f"t{len(messages)}_{n}", "name": name, "input": arguments}
            for n, (name, arguments) in enumerate(said.calls)
        ]
        return anthropic_message(blocks, body["stream"])

    return reply


async def turn(client, *says, results=()):
    assert (await client.ask(*map(thinking, says))).status == 200
    if results:
        client.observe(*results)


async def test_notes_cuts_and_hidden_rounds_are_replayed_under_their_signatures(proxy, stream):
    client = Anthropic(proxy, stream, system="Be exact.")
    await turn(client, calling("fetch", url="a"), results=[page()])
    for _ in range(3):
        await turn(client, calling("bash", command="make"), results=["Error: no rule for make"])
    await turn(client, recalling("Hm.", query="secret"), calling("bash"), results=["ok"])
    await proxy.restart(recall=False, exempt_tools=["fetch"])
    await turn(client, recalling(beside=[("bash", {})], lines="1"), results=["fine"])
    await turn(client, recalling(lines="2"), Say("It is kumquat."))
    client.history.append({"role": "user", "content": "Thanks."})
    await turn(client, Say("Welcome."))
    shown = "".join(client.shown())
    assert "[leadrope] " in shown
    assert "kumquat" in shown
    assert len(shown) < len(page()) / 4


@pytest.mark.parametrize("before", ["off", "shadow"])
async def test_joining_midway_changes_only_what_is_not_yet_bound(proxy, stream, before):
    client = Anthropic(proxy, stream)
    proxy.session.headers["X-Leadrope-Mode"] = before
    await turn(client, calling("fetch", url="a"), results=[page("north")])
    await turn(client, calling("fetch", url="b"), results=[page("south")])
    del proxy.session.headers["X-Leadrope-Mode"]
    await turn(client, calling("fetch", url="c"), results=[page("east")])
    await proxy.restart()
    await turn(client, Say("Done."))
    bound, *new = client.shown()
    assert bound == page("north")
    assert ["repeating the call shows everything" in text for text in new] == [True, True]
    assert proxy.model.last["tools"] == client.fields["tools"]


async def test_the_models_blocks_keep_their_values_and_order_beside_a_cut(proxy):
    client = Anthropic(proxy, thinking={"type": "enabled", "block_binding": {"mode": "strict"}})
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"data": "b3BhcXVl", "type": "redacted_thinking"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "é"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": page()}]},
        {"type": "tool_use", "id": "t", "name": "fetch", "input": {"z": 1, "a": 2}},
    ]
    await client.ask(anthropic_message(blocks, stream=False))
    client.observe(page())
    await client.ask()
    assert json.dumps(client.forwarded[1]["content"]) == json.dumps(blocks)
    assert proxy.model.last["thinking"] == client.fields["thinking"]
    assert len(client.shown()[0]) < 1_000


async def test_a_moving_cache_marker_changes_no_decision_and_goes_out_exactly(proxy):
    client = Anthropic(proxy)
    image = {"type": "image", "source": {"type": "url", "url": "chart.png"}}
    previous = []
    for number in range(4):
        await client.ask(calling("fetch", url=str(number)))
        assert client.reply.actions == ("correct_observation" if number else "")
        assert unmarked(client.forwarded)[: len(previous)] == previous
        previous = unmarked(client.forwarded)
        assert json.dumps(client.forwarded).count("cache_control") == bool(number)
        assert json.dumps(client.forwarded[-1]).count("cache_control") == bool(number)
        client.history = unmarked(client.history)
        text = {"type": "text", "text": page(f"t{number}")}
        client.observe([text, {"cache_control": MARKER} | image])
        if number % 2:
            client.history = unmarked(client.history)
            client.history[-1]["content"][-1]["cache_control"] = MARKER


async def test_a_cache_marker_on_a_turn_with_hidden_rounds_moves_to_their_end(proxy):
    client = Anthropic(proxy)
    await client.step("fetch", page(), url="a")
    await client.ask(recalling("Hm.", query="secret"), calling("bash"))
    client.history[-1]["content"][-1]["cache_control"] = MARKER
    client.observe("ok")
    await client.ask()
    assert client.forwarded[-2]["content"] == client.history[-3]["content"][-1:]
    assert json.dumps(client.forwarded).count("cache_control") == 1


async def under_a_token(proxy):
    client = Anthropic(proxy)
    client.headers = {"Authorization": "Bearer first", "X-Leadrope-Run": "job"}
    await turn(client, calling("fetch", url="a"), results=[page()])
    return client


async def test_a_renewed_token_keeps_the_prefix_and_its_thinking(proxy):
    client = await under_a_token(proxy)
    await turn(client, calling("fetch", url="b"), results=[page("quay")])
    before = client.forwarded
    client.headers |= {"Authorization": "Bearer second"}
    await turn(client, calling("bash", command="ls"), results=["a.txt"])
    await turn(client, Say("Done."))
    assert client.forwarded[: len(before)] == before
    assert len(client.blocks(client.forwarded, "thinking")) == 3


async def test_thinking_that_the_client_took_out_stays_out_of_hidden_rounds(proxy):
    client = await under_a_token(proxy)
    await turn(client, recalling(), Say("48,200 EUR."))
    for message in client.history[1:]:
        message["content"] = [b for b in message["content"] if b["type"] != "thinking"]
    client.history.append({"role": "user", "content": "Why?"})
    client.fields["system"] = "Another prompt."
    await turn(client, Say("Because."))
    assert ("leadrope_recall", "t3_0") in client.calls(client.forwarded)


async def test_two_samples_with_the_same_words_each_keep_their_own_rounds(proxy):
    client = await under_a_token(proxy)
    asked, branches = list(client.history), []
    for says in ([Say("48,200 EUR.")], [recalling(), Say("48,200 EUR.")]):
        client.history = list(asked)
        await turn(client, *says)
        branches.append([*client.history, {"role": "user", "content": "Why?"}])
    for recalls, client.history in enumerate(branches):
        await turn(client, Say("Because."))
        assert len(client.calls(client.forwarded)) == 1 + recalls


SIGNED = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


@pytest.mark.parametrize(
    "carried",
    [
        {"thinking_blocks": [SIGNED]},
        {"provider_specific_fields": {"thinking_blocks": [SIGNED]}},
        {"content": [SIGNED]},
        {"reasoning_details": [{"type": "reasoning.text", "signature": "c2ln"}]},
        {"reasoning_opaque": "c2ln"},
    ],
)
async def test_a_signed_chat_that_began_elsewhere_is_left_as_it_was(proxy, model, carried):
    call = {"id": "c1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    client = Chat(proxy, model="anthropic/claude-opus-5-5")
    client.history += [
        {"role": "assistant", "tool_calls": [call]},
        client.result("fetch", "c1", page()),
        {"role": "assistant", "content": "48,200 EUR."} | carried,
        {"role": "user", "content": "Why?"},
    ]
    sent = json.loads(json.dumps(client.body))
    await client.ask()
    assert model.last == sent


@pytest.mark.parametrize(("name", "binds"), [("claude-opus-5-5", True), ("gpt-5", False)])
async def test_encrypted_reasoning_binds_its_prefix_only_for_claude(proxy, name, binds):
    client = Responses(proxy, model=name)
    client.history += [
        {"type": "function_call", "call_id": "c1", "name": "fetch", "arguments": "{}"},
        client.result("fetch", "c1", page()),
        {"type": "reasoning", "summary": [], "encrypted_content": "c2ln"},
        {"role": "assistant", "content": "48,200 EUR."},
        {"role": "user", "content": "Why?"},
    ]
    await client.ask()
    assert (client.shown() == [page()]) == binds
