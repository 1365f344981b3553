"""Requests that a provider would take from the client, it takes through the proxy too."""

import json

import pytest
from aiohttp import web

from tests.support.agent import page
from tests.support.clients import Anthropic, Chat, Responses, recalling
from tests.support.model import Say
from tests.support.upstreams import anthropic_message, chunk, sse, streaming

RECALL = {"type": "function_call", "id": "fc_r", "call_id": "r", "name": "leadrope_recall"}
RECALL |= {"arguments": "{}"}


def output(*items):
    return web.json_response({"id": "resp_x", "status": "completed", "output": items})


async def after_a_cut(client):
    await client.step("fetch", page(), url="a")
    return client


# Added tools


@pytest.mark.parametrize("kind", [Chat, Responses])
async def test_a_tool_list_that_grows_to_the_limit_is_not_pushed_over_it(proxy, model, kind):
    client = await after_a_cut(kind(proxy))
    client.fields["tools"] = [client.tool(f"tool_{n}") for n in range(128)]
    await client.ask()
    assert len(model.last["tools"]) == 128


@pytest.mark.parametrize("kind", [Chat, Responses])
async def test_tools_that_join_strict_ones_are_strict(start, model, kind):
    client = kind(await start(radio=True))
    for tool in client.fields["tools"]:
        tool.get("function", tool)["strict"] = True
    await client.ask()
    added = [tool.get("function", tool) for tool in model.last["tools"][2:]]
    assert len(added) == 4
    for tool in added:
        assert tool["strict"] is True
        assert tool["parameters"]["additionalProperties"] is False
        assert tool["parameters"]["required"] == list(tool["parameters"]["properties"])


async def test_no_function_joins_hosted_tools_alone(proxy, model):
    await Chat(proxy, tools=[{"type": "browser_search"}]).ask()
    assert model.last["tools"] == [{"type": "browser_search"}]


async def test_tools_that_are_declared_in_an_item_gain_recall(proxy, model):
    client = Responses(proxy, tools=None)
    namespace = {"type": "namespace", "name": "functions", "tools": [client.tool("fetch")]}
    client.history.insert(
        0, {"type": "additional_tools", "role": "developer", "tools": [namespace]}
    )
    await after_a_cut(client)
    await client.ask(recalling(query="secret"), Say("Found."))
    declared = client.forwarded[0]["tools"][0]["tools"]
    assert [tool["name"] for tool in declared] == ["fetch", "leadrope_recall"]
    assert "tools" not in model.last
    assert "kumquat" in client.shown()[-1]


# Results for code


@pytest.mark.parametrize("kind", [Chat, Responses, Anthropic])
async def test_a_result_that_a_script_waits_for_is_untouched(proxy, kind):
    client = await after_a_cut(kind(proxy))
    turn = client.history[1]
    call = (turn.get("tool_calls") or turn.get("content") or [turn])[0]
    call["caller"] = {"type": "program", "caller_id": "p1"}
    await client.ask()
    assert client.shown() == [page()]


# Routes that count or compact


@pytest.mark.parametrize(
    ("kind", "route"),
    [(Anthropic, "count_tokens"), (Responses, "input_tokens"), (Responses, "compact")],
)
async def test_a_history_is_counted_as_the_model_saw_it(proxy, model, kind, route):
    client = await after_a_cut(kind(proxy))
    await client.ask(recalling(), Say("48,200 EUR."))
    client.history.append({"role": "user", "content": "Why?"})
    model.will(web.json_response({"input_tokens": 7}))
    reply = await proxy.post(f"{client.path}/{route}", client.body)
    counted = model.last
    await client.ask()
    assert reply.json == {"input_tokens": 7}
    assert counted == model.last


async def test_counting_decides_nothing(proxy):
    client = await after_a_cut(Anthropic(proxy))
    await proxy.post("/v1/messages/count_tokens", client.body)
    assert (await client.ask()).actions == "correct_observation"


# Hidden rounds


async def test_a_hidden_round_goes_on_in_the_container_and_the_client_learns_it(proxy, model):
    client = await after_a_cut(Anthropic(proxy))
    call = {"type": "tool_use", "id": "t", "name": "leadrope_recall", "input": {}}
    first = json.loads(anthropic_message([call], False).body) | {"container": {"id": "box"}}
    await client.ask(web.json_response(first), Say("Done."))
    assert model.last["container"] == "box"
    assert client.whole["container"] == {"id": "box"}


async def test_a_thinking_block_goes_back_without_what_its_deltas_reported(proxy):
    client = await after_a_cut(Anthropic(proxy, stream=True))
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    call = {"type": "tool_use", "id": "t", "name": "leadrope_recall", "input": {}}
    events = anthropic_message([thought, call], True).body
    events = events.replace(b'"thinking_delta"', b'"thinking_delta", "progress": "half"')
    await client.ask(streaming(client, events), Say("Done."))
    assert client.blocks(client.forwarded, "thinking") == [thought]


async def resent_after(proxy, *deltas, arguments="{}"):
    client = await after_a_cut(Chat(proxy, stream=True))
    call = {"index": 0, "id": "r", "function": {"name": "leadrope_recall", "arguments": arguments}}
    events = [*map(chunk, deltas), chunk({"tool_calls": [call]}, "tool_calls")]
    proxy.model.will(streaming(client, sse(*events)), Say("Done."))
    await proxy.post(client.path, client.body)
    return client.forwarded[-2]


async def test_content_that_streams_as_text_and_as_parts_goes_back_whole(proxy):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    resent = await resent_after(proxy, {"content": [thought]}, {"content": "A "}, {"content": "B"})
    assert resent["content"] == [thought, {"type": "text", "text": "A B"}]


@pytest.mark.parametrize("beside_signature", ["", "One two"])
async def test_a_gateway_s_thinking_goes_back_as_one_signed_block(proxy, beside_signature):
    pieces = [{"thinking": "One"}, {"thinking": " two"}]
    pieces.append({"thinking": beside_signature, "signature": "c2ln"})
    deltas = ({"thinking_blocks": [{"type": "thinking"} | piece]} for piece in pieces)
    resent = await resent_after(proxy, *deltas)
    assert resent["thinking_blocks"] == [
        {"type": "thinking", "thinking": "One two", "signature": "c2ln"}
    ]


async def test_arguments_that_broke_off_go_back_as_json(proxy):
    resent = await resent_after(proxy, arguments='{"ref": "ab')
    assert resent["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_reasoning_that_was_not_stored_is_not_referred_to(proxy):
    client = await after_a_cut(Responses(proxy, store=False))
    await client.ask(output({"type": "reasoning", "id": "rs_1", "summary": []}, RECALL), Say("Ok."))
    assert client.text == "Ok."
    assert not {"rs_1", "fc_r"} & {item.get("id") for item in client.forwarded}


async def test_a_hidden_round_stops_where_the_client_must_approve(proxy):
    client = await after_a_cut(Responses(proxy))
    asking = {"type": "mcp_approval_request", "id": "ask_1", "name": "edit", "arguments": "{}"}
    await client.ask(output(asking, RECALL))
    assert client.said == [asking]
    client.history.append({"type": "mcp_approval_response", "approval_request_id": "ask_1"})
    await client.ask()
    client.assert_paired(client.forwarded)
    assert RECALL in client.forwarded


@pytest.mark.parametrize("recalls", [[], [RECALL]], ids=["alone", "beside a recall"])
async def test_a_hosted_tool_s_items_go_back_once_and_whole(proxy, recalls):
    client = await after_a_cut(Responses(proxy))
    call = {"type": "shell_call", "id": "sh_1", "call_id": "s", "action": {"commands": ["curl"]}}
    result = {"type": "shell_call_output", "id": "sh_2", "call_id": "s"}
    result["output"] = [{"stdout": page("quay"), "outcome": {"exit_code": 0}}]
    await client.ask(output(call, result, *recalls), *[Say("Ok.")] * len(recalls))
    client.history.append({"role": "user", "content": "Why?"})
    await client.ask()
    assert [client.forwarded.count(item) for item in (call, result, RECALL)] == [1, 1, len(recalls)]
