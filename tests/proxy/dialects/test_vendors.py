"""What servers really send, where they part from the format that they imitate."""

import json

import pytest
from aiohttp import web

from leadrope.policies.history.messages import strings
from tests.support.agent import page
from tests.support.clients import Anthropic, Chat, Ollama, Responses, events, recalling
from tests.support.model import Say
from tests.support.upstreams import chunk, rendered, sse, streaming

DONE = b"data: [DONE]\n\n"
RECALL = {"name": "leadrope_recall", "arguments": '{"ref": "0"}'}
USAGE = {"prompt_tokens": 50, "completion_tokens": 5}


def pieces(*calls):
    return [chunk({"tool_calls": [call]}) for call in calls]


async def test_azures_chunks_without_choices_or_delta_are_relayed_and_usage_is_kept(proxy):
    client = Chat(proxy, stream=True)
    sent = DONE.join(
        [
            sse(
                {"id": "", "choices": [], "prompt_filter_results": []},
                chunk({"role": "assistant", "content": "Hi"}),
                {"id": "", "choices": [{"index": 0, "content_filter_results": {}}]},
                chunk(None, "stop"),
                {"id": "c", "usage": USAGE | {"prompt_tokens_details": {"cached_tokens": 40}}},
            ),
            b"",
        ]
    )
    proxy.model.will(streaming(client, sent))
    assert (await proxy.post(client.path, client.body)).body == sent
    assert proxy.metric("provider_tokens_total", kind="input") == 50
    assert proxy.metric("provider_tokens_total", kind="cached") == 40


async def test_cached_tokens_are_counted_once(client, proxy):
    await client.ask(Say("Hi", input_tokens=1_000, cached_tokens=900))
    assert proxy.metric("provider_tokens_total", kind="input") == 1_000
    assert proxy.metric("provider_tokens_total", kind="output") == 10
    assert proxy.metric("provider_tokens_total", kind="cached") == 900 * (client.name != "ollama")


async def test_later_counts_in_a_messages_stream_replace_earlier_ones(proxy):
    client = Anthropic(proxy, stream=True)
    later = b'"usage": {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 7}'
    sent = rendered(client, Say("Hi", input_tokens=1_000))
    await client.ask(streaming(client, sent.replace(b'"usage": {"output_tokens": 10}', later)))
    counts = [proxy.metric("provider_tokens_total", kind=k) for k in ("input", "cached", "output")]
    assert counts == [1_000, 900, 7]


SLOPPY_CALLS = {
    "one index and no ids": [
        {"index": 0, "id": "", "function": RECALL},
        {"index": 0, "id": "", "function": {"name": "bash", "arguments": "{}"}},
    ],
    "no index": [
        {"id": "a", "function": RECALL | {"arguments": '{"ref"'}},
        {"function": {"arguments": ': "0"}'}},
        {"id": "a", "function": {"name": "bash", "arguments": "{}"}},
    ],
    "an index only at first": [
        {"index": 0, "id": "a", "function": RECALL | {"arguments": ""}},
        {"function": {"arguments": RECALL["arguments"]}},
        {"index": 1, "id": "b", "function": {"name": "bash", "arguments": "{}"}},
    ],
    "no arguments": [
        {"index": 0, "id": "", "function": RECALL | {"arguments": ""}},
        {"index": 0, "id": "", "function": {"name": "bash", "arguments": "{}"}},
    ],
    "an empty last piece that repeats the id and the name": [
        {"index": 0, "id": "a", "function": RECALL},
        {"index": 1, "id": "b", "function": {"name": "bash", "arguments": "{}"}},
        {"index": 1, "id": "b", "function": {"name": "bash", "arguments": ""}},
    ],
    "interleaved": [
        {"index": 0, "id": "a", "function": RECALL | {"arguments": ""}},
        {"index": 1, "id": "b", "function": {"name": "bash", "arguments": "{"}},
        {"index": 0, "function": {"arguments": RECALL["arguments"]}},
        {"index": 1, "function": {"arguments": "}"}},
    ],
}


@pytest.mark.parametrize("calls", SLOPPY_CALLS.values(), ids=SLOPPY_CALLS)
async def test_calls_are_told_apart_without_index_id_or_finish_reason(proxy, calls):
    client = Chat(proxy, stream=True)
    sent = sse(chunk({"role": "assistant"}), *pieces(*calls), chunk({}, "stop", usage=USAGE))
    proxy.model.will(streaming(client, sent + DONE))
    reply = await proxy.post(client.path, client.body)
    client.said = [client.assemble(reply.body)["choices"][0]["message"]]
    assert [c["function"] for c in client.said[0]["tool_calls"]] == [
        {"name": "bash", "arguments": "{}"}
    ]
    client.keep()
    client.observe("ok")
    await client.ask()
    assert [name for name, _ in client.calls(client.forwarded)] == ["leadrope_recall", "bash"]
    client.assert_paired(client.forwarded)


async def test_one_call_id_used_in_every_turn_keeps_each_result_apart(client):
    for topic in ("north", "south"):
        await client.ask(Say(calls=[("fetch", {}, "call_1")]))
        client.observe(page(topic))
    await client.ask()
    north, south = client.shown()
    assert ("Report on north" in north, "Report on south" in south) == (True, True)


async def test_a_hidden_rounds_usage_does_not_reach_the_client(proxy):
    client = Chat(proxy, stream=True)
    call = {"index": 0, "id": "a", "function": RECALL}
    first = sse(chunk({"role": "assistant", "tool_calls": [call]}, "tool_calls", usage=USAGE))
    await client.ask(streaming(client, first + DONE), Say("Hi", input_tokens=70))
    assert client.input_tokens() == 70


async def test_vendors_reasoning_survives_both_ways_and_in_hidden_rounds(proxy, stream):
    call = {"id": "a", "type": "function", "function": RECALL}
    call["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    detail = {"type": "reasoning.text", "index": 0, "format": "v1"}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "xy"]
    message = {"role": "assistant", "content": None, "reasoning_content": "I wonder."}
    message["reasoning_details"] = [detail | {"text": "I wonder.", "signature": "s"}, *sealed]
    message["tool_calls"] = [call]
    deltas = [
        {
            "role": "assistant",
            "reasoning_content": "I ",
            "reasoning_details": [detail | {"text": "I "}],
        },
        {"reasoning_content": "wonder.", "reasoning_details": [detail | {"text": "wonder."}]},
        {"reasoning_details": [detail | {"signature": "s"}, *sealed]},
        {"tool_calls": [call | {"index": 0}]},
    ]
    client = Chat(proxy, stream)
    first = (
        streaming(client, sse(*map(chunk, deltas), chunk({}, "stop")) + DONE)
        if stream
        else web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})
    )

    def second(request, body):
        reply = proxy.model.render(Say("Hi", [("fetch", {})]), request.path, body)
        marked = reply.body.replace(b'"role": "assistant"', b'"role": "assistant", "vendor": "v"')
        return web.Response(body=marked, content_type=reply.content_type)

    reply = await client.ask(first, second)
    assert b'"vendor":"v"' in reply.body
    client.observe(page())
    await client.ask()
    assert (client.forwarded[1], client.forwarded[3]["vendor"]) == (message, "v")


async def test_ollamas_thinking_goes_back_with_its_hidden_call(proxy):
    client = Ollama(proxy, stream=True)
    call = {"function": {"index": 0, "name": "leadrope_recall", "arguments": {"ref": "0"}}}
    parts = [{"thinking": "I "}, {"thinking": "wonder."}, {"tool_calls": [call]}]
    lines = [{"message": {"role": "assistant", "content": ""} | p, "done": False} for p in parts]
    sent = "".join(json.dumps(line) + "\n" for line in [*lines, {"done": True}])
    await client.ask(streaming(client, sent.encode()))
    said = {"role": "assistant", "content": "", "thinking": "I wonder.", "tool_calls": [call]}
    assert (client.forwarded[1], client.text) == (said, "Done.")


@pytest.mark.parametrize("resent", ["whole", "by reference"])
async def test_a_reasoning_item_stays_before_its_hidden_call_and_stands_once(proxy, resent):
    client = Responses(proxy)
    listing = {"type": "mcp_list_tools", "id": "mcpl_1", "tools": []}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
    output = [listing, reasoning, {"type": "function_call", "call_id": "a"} | RECALL]
    await client.ask(web.json_response({"id": "r", "output": output}), Say(calls=[("bash", {})]))
    if resent == "by reference":
        client.history[2] = {"type": "item_reference", "id": "rs_1"}
    client.observe("ok")
    await client.ask()
    assert client.forwarded[1:4] == output
    assert len(client.forwarded) == 7


async def test_a_responses_stream_that_numbers_nothing_still_hides_the_call(proxy):
    client = Responses(proxy, stream=True)
    call = {"type": "function_call", "call_id": "fc_1"} | RECALL
    first = sse(
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.added", "item": call | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": "{}"},
        {"type": "response.output_item.done", "item": call},
        {"type": "response.completed", "response": {"id": "r", "output": [call]}},
    )
    proxy.model.will(streaming(client, first))
    reply = await proxy.post(client.path, client.body)
    assert b"function_call" not in reply.body
    assert events(reply.body)[-1]["response"]["output"][0]["content"][0]["text"] == "Done."


async def test_a_recall_beside_a_hosted_tool_is_answered_at_once(proxy):
    client = Responses(proxy)
    output = [
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
        {"type": "shell_call_output", "call_id": "s", "output": []},
        {"type": "function_call", "call_id": "a"} | RECALL,
    ]
    await client.ask(web.json_response({"id": "r", "output": output}), Say("Found."))
    assert client.text == "Found."


IMAGE = {"type": "input_image", "image_url": "data:,"}
EXIT = {"type": "exit", "exit_code": 0}
OUTPUTS = {
    "function_call": lambda text: {"call_id": "c", "output": text},
    "custom_tool_call": lambda text: {
        "call_id": "c",
        "output": [IMAGE, {"type": "input_text", "text": text}],
    },
    "local_shell_call": lambda text: {"id": "c", "output": text},
    "apply_patch_call": lambda text: {"call_id": "c", "status": "completed", "output": text},
    "shell_call": lambda text: {
        "call_id": "c",
        "output": [
            {"stdout": "", "stderr": "", "outcome": EXIT},
            {"stdout": text, "stderr": "", "outcome": EXIT},
        ],
    },
}


@pytest.mark.parametrize("kind", OUTPUTS)
async def test_every_type_of_tool_output_is_shortened_and_can_be_recalled(proxy, kind):
    client = Responses(proxy)
    item = {"type": f"{kind}_output"}
    client.history += [
        {"type": kind, "call_id": "c", "name": "fetch"},
        item | OUTPUTS[kind](page()),
    ]
    await client.ask(recalling(query="secret"))
    _, _, output, _, recalled = client.forwarded
    [cut] = [text for text in strings(output) if "Report on harbor" in text]
    assert len(cut) < 1_000
    assert output == item | OUTPUTS[kind](cut)
    assert "kumquat" in recalled["output"]


async def test_a_file_that_a_later_shell_command_prints_is_known_to_be_a_file(proxy):
    client = Responses(proxy)
    call = {"type": "shell_call", "call_id": "c", "action": {"commands": ["pwd", "cat a.html"]}}
    output = [{"stdout": text, "stderr": "", "outcome": EXIT} for text in ("/app", page())]
    client.history += [call, {"type": "shell_call_output", "call_id": "c", "output": output}]
    await client.ask()
    assert client.forwarded[2]["output"] == output


async def test_outputs_that_hold_no_text_go_out_as_they_came(proxy):
    client = Responses(proxy, tools=None)
    client.history += [
        {"type": "computer_call", "call_id": "c", "action": {"type": "screenshot"}},
        {"type": "computer_call_output", "call_id": "c", "output": {"image_url": "data:,"}},
        {"type": "apply_patch_call_output", "call_id": "d", "status": "completed", "output": None},
        {"type": "tool_search_output", "call_id": "e", "tools": [client.tool("more")]},
        {"type": "mcp_approval_response", "approval_request_id": "f", "approve": True},
    ]
    sent = json.dumps(client.body).encode()
    assert "X-Leadrope-Run" in (await client.ask()).headers
    assert proxy.model.requests[-1].body == sent
