"""Requests that a provider would take from the client, it takes through the proxy too."""

import json

import aiohttp
import pytest
from aiohttp import web

from tests.support.agent import page
from tests.support.clients import Anthropic, Chat, Gemini, Responses, events, recalling
from tests.support.model import Say, calling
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


@pytest.mark.parametrize(("kind", "tool"), [(Chat, "browser_search"), (Responses, "web_search")])
async def test_no_function_joins_hosted_tools_alone(proxy, model, kind, tool):
    await kind(proxy, tools=[{"type": tool}]).ask()
    assert model.last["tools"] == [{"type": tool}]


@pytest.mark.parametrize(("own", "sent"), [(128, 128), (129, 130), (200, 200), (512, 512)])
async def test_a_list_at_any_providers_limit_gains_no_tool(proxy, model, own, sent):
    client = Anthropic(proxy)
    client.fields["tools"] = [client.tool(f"tool_{n}") for n in range(own)]
    await client.ask()
    assert len(model.last["tools"]) == sent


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


@pytest.mark.parametrize("arguments", ['{"ref": "ab', '"ab"'])
async def test_arguments_that_are_no_object_go_back_as_one(proxy, arguments):
    resent = await resent_after(proxy, arguments=arguments)
    assert resent["tool_calls"][0]["function"]["arguments"] == "{}"
    client = Responses(proxy)
    await client.ask(output(RECALL | {"arguments": arguments}))
    assert client.forwarded[-2] == RECALL


async def test_a_message_goes_back_without_what_only_a_reply_may_hold(proxy):
    cited = {"annotations": [{"type": "url_citation"}], "channel": "analysis"}
    resent = await resent_after(proxy, cited, {"audio": {"id": "a1", "data": "AAAA"}})
    assert (resent.keys() & cited.keys(), resent["audio"]) == (set(), {"id": "a1"})


async def test_an_item_goes_back_without_its_creator(proxy):
    client = Responses(proxy)
    await client.ask(output(RECALL | {"created_by": "user_1"}))
    assert client.forwarded[-2] == RECALL


async def test_blank_text_and_a_citations_file_do_not_go_back(proxy):
    client, place = Anthropic(proxy), {"type": "page_location", "start_page_number": 1}
    cited = {"type": "text", "text": "So.", "citations": [place | {"file_id": None}]}
    call = {"type": "tool_use", "id": "t", "name": "leadrope_recall", "input": {}}
    await client.ask(anthropic_message([cited, {"type": "text", "text": "\n\n"}, call], False))
    assert client.forwarded[1]["content"] == [cited | {"citations": [place]}, call]


@pytest.mark.parametrize(
    ("kind", "usual", "reason"),
    [
        (Chat, b'"finish_reason": "tool_calls"', b'"finish_reason": "content_filter"'),
        (Anthropic, b'"stop_reason": "tool_use"', b'"stop_reason": "refusal"'),
        (Gemini, b'"finishReason": "STOP"', b'"finishReason": "SAFETY"'),
        (Responses, b'"tool_choice": "auto"', b'"incomplete_details":{"reason":"content_filter"}'),
    ],
)
async def test_a_reply_that_the_provider_stopped_is_not_continued(
    proxy, model, stream, kind, usual, reason
):
    def stopped(request, body):
        reply = model.render(calling("leadrope_recall"), request.path, body)
        return web.Response(body=reply.body.replace(usual, reason), content_type=reply.content_type)

    client = kind(proxy, stream)
    reply = await client.ask(stopped)
    assert reason.replace(b" ", b"") in reply.body.replace(b" ", b"")
    assert (client.called, len(model.requests)) == ([], 1)


async def test_each_round_has_headers_that_are_true_of_it(proxy, model):
    client = Chat(proxy)
    client.headers = {"Idempotency-Key": "k", "Content-Digest": "sha-256=:AAAA:"}
    await client.ask(calling("leadrope_recall"), calling("leadrope_recall"))
    assert [seen.headers["Idempotency-Key"] for seen in model.requests] == ["k", "k-1", "k-2"]
    assert not any("Content-Digest" in seen.headers for seen in model.requests)


async def test_a_stream_carries_the_upstreams_own_error_from_a_hidden_round(proxy, model):
    client = Anthropic(proxy, stream=True)
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    model.will(calling("leadrope_recall"), web.json_response(error, status=529))
    received = b""
    with pytest.raises(aiohttp.ClientPayloadError):
        async with client.open() as reply:
            async for data in reply.content.iter_any():
                received += data
    assert events(received)[-1] == error


async def test_a_compaction_that_opens_a_reply_with_hidden_rounds_goes_back_once(proxy):
    client, compaction = Responses(proxy), {"type": "compaction", "id": "cmp_1"}
    await client.ask(output(compaction, RECALL), Say("Ok."))
    before = client.forwarded
    client.say("Why?")
    await client.ask()
    assert client.forwarded[: len(before)] == before
    assert client.forwarded.count(compaction) == 1


async def test_a_result_is_kept_though_a_hidden_call_had_the_same_id(proxy):
    client = Responses(proxy)
    await client.ask(output(RECALL), Say(calls=[("bash", {}, RECALL["call_id"])]))
    client.observe("ok")
    await client.ask()
    assert client.shown()[1:] == ["ok"]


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
