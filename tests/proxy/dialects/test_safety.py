"""Where a hidden round is allowed, and what a stream shows of one."""

import json

import pytest

from leadrope.policies.recall import TOOL
from leadrope.proxy.dialects import ANTHROPIC, CHAT, RESPONSES, rawjson
from leadrope.proxy.dialects.gemini import Gemini
from leadrope.proxy.dialects.ollama import Ollama
from leadrope.proxy.dialects.prompt import PromptReader
from leadrope.proxy.dialects.stream import fold
from tests.support.clients import events
from tests.support.upstreams import chunk, sse

TASK = {"role": "user", "content": "Hi."}
REMINDER = {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}
PREFILL = {"role": "assistant", "content": "{"}
SCHEMA = {"type": "json_schema", "schema": {}}


def takes_tools(dialect, fields):
    body = {dialect.history: [TASK]} | fields
    fields = rawjson.fields(json.dumps(body).encode())
    return PromptReader(()).prompt(dialect, "", "", fields, (), {}).takes_tools


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        (CHAT, {"response_format": {"type": "json_object"}}),
        (CHAT, {"guided_regex": "yes|no"}),
        (CHAT, {"n": 2}),
        (CHAT, {"logprobs": True}),
        (RESPONSES, {"text": {"verbosity": "low", "format": SCHEMA}}),
        (RESPONSES, {"background": True}),
        (ANTHROPIC, {"output_config": {"effort": "low", "format": SCHEMA}}),
        (ANTHROPIC, {"fallbacks": [{"model": "another"}]}),
        (ANTHROPIC, {"messages": [TASK, REMINDER]}),
        (ANTHROPIC, {"messages": [TASK, PREFILL]}),
        (ANTHROPIC, {"safeguards": [{"type": "dangerous_tool_use"}]}),
        (CHAT, {"messages": [TASK, PREFILL | {"prefix": True}]}),
        (CHAT, {"messages": [TASK, PREFILL | {"partial": True}]}),
        (Ollama(), {"format": "json"}),
        (Gemini(), {"generation_config": {"response_mime_type": "application/json"}}),
        (Gemini(), {"continuationToken": "t"}),
    ],
)
def test_what_is_not_known_to_be_safe_rules_a_hidden_round_out(dialect, fields):
    assert not takes_tools(dialect, fields)


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        (CHAT, {"n": 1, "logprobs": False, "audio": None, "response_format": {"type": "text"}}),
        (RESPONSES, {"text": {"verbosity": "low"}, "store": False, "client_metadata": {"a": "b"}}),
        (ANTHROPIC, {"output_config": {"effort": "low"}, "thread": {"type": "create"}}),
        (ANTHROPIC, {"messages": [TASK, REMINDER, {"role": "assistant", "content": "Hi"}, TASK]}),
        (Ollama(), {"options": {"num_ctx": 8_192}, "format": ""}),
        (Gemini(), {"generationConfig": {"topK": 64, "thinkingConfig": {"thinkingBudget": 9}}}),
    ],
)
def test_the_usual_settings_allow_one(dialect, fields):
    assert takes_tools(dialect, fields)


def test_a_token_for_a_request_that_the_client_never_made_is_withheld():
    refusal = {"content": [], "stop_details": {"category": "x", "fallback_credit_token": "t"}}
    shown = ANTHROPIC.visible([{"content": []}, refusal], [TOOL.name])
    assert shown["stop_details"] == {"category": "x", "fallback_credit_token": None}
    assert ANTHROPIC.visible([refusal], [TOOL.name]) == refusal


def test_gemini_is_told_of_null_in_its_own_way():
    [declared] = Gemini().write_tool(TOOL)["functionDeclarations"]
    assert declared["parameters"]["properties"]["lines"] == {"type": "string", "nullable": True}


def call(index, name=None, arguments=""):
    return chunk(
        {"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]}
    )


def in_choice(index, event):
    return event | {"choices": [event["choices"][0] | {"index": index}]}


CALLED = chunk({}, "tool_calls")
OURS, THEIRS = call(0, TOOL.name, "{}"), call(1, "bash", "{}")


@pytest.mark.parametrize(
    ("sent", "names", "reason"),
    [
        ([OURS, CALLED, THEIRS, CALLED], ["bash"], "tool_calls"),
        (
            [call(0), call(0, "lead"), call(0, "rope_recall"), call(0, None, "{}"), CALLED],
            [],
            "stop",
        ),
        ([call(1, "lead"), call(1, None, "{}"), OURS, CALLED], ["lead"], "tool_calls"),
        ([OURS, call(1, "lead"), CALLED], ["lead"], "tool_calls"),
        ([CALLED, in_choice(1, OURS), in_choice(1, CALLED)], [], "stop"),
    ],
)
def test_a_chat_stream_shows_only_the_clients_calls_and_one_true_ending(sent, names, reason):
    stream = CHAT.stream([TOOL.name])
    shown = stream.feed(sse(*sent) + b"data: [DONE]\n\n") + stream.ending()
    choices = [event["choices"][0] for event in events(shown)]
    calls = [each for choice in choices for each in choice["delta"].get("tool_calls", ())]
    assert [each["function"]["name"] for each in calls] == names
    assert [choice["finish_reason"] for choice in choices if choice["finish_reason"]] == [reason]
    assert TOOL.name in [each.name for each in CHAT.open_calls(stream.reply())]


@pytest.mark.parametrize(
    ("pieces", "whole"),
    [
        (
            ["I should", "I should look at the", "I should look at the log."],
            "I should look at the log.",
        ),
        (["\n", "\n\n"], "\n\n\n"),
        (["the same twenty chars"] * 2, "the same twenty chars" * 2),
    ],
)
def test_snapshots_of_a_text_are_not_added_up(pieces, whole):
    assert fold({"reasoning": piece} for piece in pieces) == {"reasoning": whole}


def test_a_messages_stream_is_whole_once_it_has_its_stop_reason():
    stream = ANTHROPIC.stream(())
    stream.feed(sse({"type": "message_start", "message": {}}))
    stream.feed(sse({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}))
    assert not stream.cut_short
