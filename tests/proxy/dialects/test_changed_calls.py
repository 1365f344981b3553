"""A recall stays hidden, and stays in the history, whatever servers and clients do to calls."""

import json
import re

import pytest
from aiohttp import web

from tests.support.agent import page
from tests.support.clients import Anthropic, Chat, Responses, recalling
from tests.support.model import Say

RECALL = "leadrope_recall"
DECORATED = [f"functions.{RECALL}", f"{RECALL}<|channel|>json", "mcp_LeadropeRecall"]


@pytest.mark.parametrize("name", DECORATED)
async def test_a_decorated_name_is_answered_and_hidden(client, name):
    await client.step("fetch", page(), url="a")

    def decorated(request, body):
        return Say(calls=[(name, recalling()(request, body).calls[0][1])])

    await client.ask(decorated, Say("Found."))
    assert (client.text, client.called) == ("Found.", [])
    assert client.shown()[-1].startswith("The original has")


async def test_a_clients_own_tool_with_a_like_name_stays_its_own(client):
    client.fields["tools"].append(client.tool(f"mcp__other__{RECALL}"))
    await client.ask(Say(calls=[(f"mcp__other__{RECALL}", {})]))
    assert client.called == [f"mcp__other__{RECALL}"]


async def test_a_recall_in_a_choice_of_its_own_is_answered(proxy):
    client = Chat(proxy)
    await client.step("fetch", page(), url="a")

    def spread(request, body):
        reply = json.loads(proxy.model.render(recalling()(request, body), client.path, {}).body)
        words = {"index": 0, "message": {"role": "assistant", "content": "Wait. "}}
        return web.json_response(reply | {"choices": [words, reply["choices"][0] | {"index": 1}]})

    await client.ask(spread, Say("Found."))
    assert client.text == "Wait. Found."
    client.assert_paired(client.forwarded)


@pytest.mark.parametrize("kind", [Chat, Responses, Anthropic])
@pytest.mark.parametrize("beside", [False, True])
async def test_a_client_that_rewrites_call_ids_keeps_what_was_recalled(proxy, kind, beside):
    client = kind(proxy)
    await client.step("fetch", page(), url="a")
    listing = [("bash", {"command": "ls"})]
    await client.ask(*[recalling(beside=listing)] if beside else [recalling(), Say(calls=listing)])
    client.observe("report.txt")
    latest = re.findall(r"call_\d+_\d", json.dumps(client.history))[-1]
    client.history = json.loads(json.dumps(client.history).replace(latest, "a1b2c3d4e"))
    await client.ask()
    assert client.shown()[1].startswith("The original has")
    assert client.results(client.forwarded)[-1] == ("a1b2c3d4e", "report.txt")
    client.assert_paired(client.forwarded)


@pytest.mark.parametrize("reasons", [True, False])
async def test_a_reply_that_comes_back_as_references_keeps_its_hidden_round(proxy, reasons):
    client = Responses(proxy)
    await client.step("fetch", page(), url="a")
    call = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": RECALL}
    answer = {"type": "message", "id": "msg_2", "role": "assistant", "content": [{"text": "Yes."}]}
    rounds = [
        [{"type": "reasoning", "id": f"rs_{n}"}] * reasons + [item]
        for n, item in enumerate([call | {"arguments": "{}"}, answer])
    ]
    before = len(client.history)
    await client.ask(*(web.json_response({"id": "r", "output": items}) for items in rounds))
    seen = client.forwarded + rounds[1]
    client.history[before:] = [{"type": "item_reference", "id": item["id"]} for item in client.said]
    client.say("And the profit?")
    await client.ask()
    assert client.forwarded[:-1] == seen


async def test_a_request_that_turns_unsafe_gets_one_answer_and_not_two(client):
    await client.step("fetch", page(), url="a")
    client.fields["a_field_of_next_year"] = True
    await client.ask(recalling('{"revenue": null}'), Say('{"revenue": 7}'))
    assert (client.text, client.called) == ('{"revenue": 7}', [])
