"""Usage and cost, in the spellings of providers and gateways."""

import json

import pytest
from aiohttp import web
from genai_prices import extract_usage

from leadrope.proxy.dialects import ANTHROPIC, CHAT, RESPONSES, rawjson
from leadrope.proxy.dialects.gemini import Gemini
from leadrope.proxy.dialects.prompt import PromptReader
from leadrope.proxy.support.prices import Prices
from tests.support.agent import Agent
from tests.support.upstreams import chunk, sse

PLAIN = {"prompt_tokens": 1_000, "completion_tokens": 50}
CACHED = PLAIN | {"prompt_tokens_details": {"cached_tokens": 400}}


def counted(usage):
    return usage.input, usage.output, usage.cached


@pytest.mark.parametrize(
    "usage",
    [
        CACHED,
        PLAIN | {"prompt_cache_hit_tokens": 400},
        PLAIN | {"cached_tokens": 400, "prompt_tokens_details": None},
        CACHED | {"prompt_tokens": 600, "total_tokens": 1_050},
        CACHED | {"completion_tokens": 20, "total_tokens": 1_050},
        CACHED | {"completion_tokens_details": {"reasoning_tokens": -1}},
        {"input_tokens": 1_000, "output_tokens": 50, "cached_tokens": 400},
        {"input_tokens": 600, "output_tokens": 50, "cache_read_input_tokens": 400},
        {
            "input_tokens": 1_000,
            "output_tokens": 50,
            "input_tokens_details": {"cached_tokens": 400},
        },
        PLAIN | {"num_cached_tokens": 400},
        PLAIN | {"cacheReadInputTokens": 400},
        PLAIN | {"prompt_token_details": {"cached_tokens": 400}},
        PLAIN | {"cache_read_input_tokens": 400, "prompt_cache_miss_tokens": 600},
        CACHED | {"input_tokens": 0, "output_tokens": 0},
    ],
)
@pytest.mark.parametrize("dialect", [CHAT, ANTHROPIC])
def test_one_usage_in_many_spellings(dialect, usage):
    assert counted(dialect.usage({"usage": usage})) == (1_000, 50, 400)


@pytest.mark.parametrize(
    "name", ["cache_creation_input_tokens", "cached_creation_tokens", "cache_creation_tokens"]
)
def test_a_cache_write_is_known_by_its_name_wherever_it_stands(name):
    details = {"cached_tokens": 0, name: 900, "split": {"ephemeral_1h_input_tokens": 300}}
    usage = CHAT.usage({"usage": PLAIN | {"prompt_tokens_details": details}})
    assert (usage.input, usage.cache_write, usage.cache_write_1h) == (1_000, 900, 300)


@pytest.mark.parametrize("twelve", ["12", "12.0", "12.00", "1.2e1", '"12"'])
def test_a_count_is_a_count_however_it_is_written(twelve):
    reply = rawjson.decode(b'{"usage": {"input_tokens": %b}}' % twelve.encode())
    assert rawjson.text(ANTHROPIC.usage(reply).input) == "12"


def test_a_missing_cache_count_is_unknown_and_a_zero_is_known():
    assert not CHAT.usage({"usage": PLAIN | {"prompt_tokens_details": None}}).cache_known
    assert CHAT.usage({"usage": PLAIN | {"cached_tokens": 0}}).cache_known


@pytest.mark.parametrize(
    "ending", [{"x_groq": {"usage": CACHED}}, {"choices": [{"delta": {}, "usage": CACHED}]}]
)
def test_a_streams_usage_is_found_in_a_vendors_place(ending):
    stream = CHAT.stream(())
    stream.feed(sse(chunk({"content": "Hi"}), ending))
    assert counted(CHAT.usage(stream.reply())) == (1_000, 50, 400)


def test_an_interrupted_stream_gives_what_it_has_reported():
    stream, usage = ANTHROPIC.stream(()), {"input_tokens": 5, "cache_read_input_tokens": 900}
    stream.feed(sse({"type": "message_start", "message": {"usage": usage}}))
    assert stream.cut_short
    assert counted(ANTHROPIC.usage(stream.reply())) == (905, 0, 900)


@pytest.mark.parametrize(
    ("usage", "headers", "dollars"),
    [
        ({}, {}, None),
        ({"cost": 1.5e-05}, {}, 1.5e-05),
        ({"cost": {"total_cost": 0.25}}, {}, 0.25),
        ({"cost": 1, "cost_details": {"upstream_inference_cost": 0.9}}, {}, 1),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}, {}, 21),
        ({"cost": 0, "is_byok": True}, {}, None),
        ({"cost_in_usd_ticks": 5 * 10**9}, {}, 0.5),
        ({"cost": "free"}, {}, None),
        ({}, {"x-litellm-response-cost": "0.002"}, 0.002),
        ({}, {"x-litellm-response-cost": "0.0"}, None),
        ({"cost": 1}, {"Helicone-Cache": "HIT"}, 0),
        ({}, {"x-portkey-cache-status": "SEMANTIC HIT"}, 0),
        ({}, {"x-litellm-cache-key": "6b86", "x-litellm-response-cost": "0.002"}, 0),
        ({}, {"cf-aig-cache-status": "MISS"}, None),
        ({}, {"x-prompt-cache": "hit"}, None),
    ],
)
def test_a_replys_own_cost_is_read(usage, headers, dollars):
    reply = rawjson.decode(json.dumps({"usage": PLAIN | usage}).encode())
    assert CHAT.usage(reply, headers).billed == dollars


@pytest.mark.parametrize(
    ("name", "cost", "headers", "dollars"),
    [
        ("agreed", 9, {}, 1.05),
        ("agreed", 0, {}, 1.05),
        ("agreed", 9, {"Helicone-Cache": "HIT"}, 0),
        ("gpt-5", 9, {}, 9),
    ],
)
async def test_the_operators_price_outranks_a_replys_cost(start, name, cost, headers, dollars):
    proxy = await start(prices={"agreed": {"input": 1_000, "output": 1_000}})
    choice = {"message": {"role": "assistant", "content": "Done."}}
    reply = web.json_response(
        {"choices": [choice], "usage": PLAIN | {"cost": cost}}, headers=headers
    )
    await Agent(proxy, model=name, headers={"X-Leadrope-Run": "r"}).ask(reply)
    assert (await proxy.get("/_leadrope/runs/r")).json["totals"]["cost"] == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("split", "for_an_hour"), [({}, 900), ({"ephemeral_5m_input_tokens": 900}, 0)]
)
def test_a_write_lasts_as_long_as_was_asked_unless_the_reply_says(split, for_an_hour):
    marked = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    fields = {"messages": rawjson.raw([{"role": "user", "content": [marked]}])}
    prompt = PromptReader(()).prompt(ANTHROPIC, "", "/v1/messages", fields, (), {})
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 900, "cache_creation": split}
    assert prompt.usage({"usage": usage}, {}, Prices()).cache_write_1h == for_an_hour


def test_only_a_declined_attempt_that_wrote_something_is_billed_beside_the_answer():
    passes = [
        {"type": "message", "model": "a", "input_tokens": 9, "output_tokens": 0},
        {"type": "message", "model": "b", "input_tokens": 9, "output_tokens": 3},
        {"type": "fallback_message", "model": "c", "input_tokens": 9, "output_tokens": 5},
    ]
    [(model, usage)] = ANTHROPIC.side_usage({"usage": {"iterations": passes}})
    assert (model, usage.output) == ("b", 3)
    assert ANTHROPIC.side_usage({"usage": {"iterations": passes[:2]}}) == []


def modality(name, count):
    return [{"modality": name, "tokenCount": count}]


SPOKEN = {"prompt_tokens_details": {"audio_tokens": 700}}
SPOKEN |= {"completion_tokens_details": {"audio_tokens": 30}}
GEMINI = {"promptTokenCount": 9_000, "candidatesTokenCount": 1_400}
HEARD = {"promptTokensDetails": modality("AUDIO", 5_000), "cachedContentTokenCount": 3_000}
HEARD |= {"cacheTokensDetails": modality("AUDIO", 2_000)}
DRAWN = {"candidatesTokensDetails": modality("IMAGE", 1_290)}


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        (CHAT, {"model": "gpt-audio", "usage": PLAIN | SPOKEN}),
        (Gemini(), {"modelVersion": "gemini-3-flash-preview", "usageMetadata": GEMINI | HEARD}),
        (Gemini(), {"modelVersion": "gemini-2.5-flash-image", "usageMetadata": GEMINI | DRAWN}),
    ],
)
def test_sound_and_pictures_cost_what_the_library_says(dialect, reply):
    provider, flavor = dialect.usage_format
    wanted = extract_usage(reply, provider_id=provider, api_flavor=flavor).calc_price()
    usage = dialect.usage(reply)
    cost = Prices().of(dialect.answered_by(reply), usage).of(usage)
    assert cost == pytest.approx(float(wanted.total_price))


def test_geminis_searches_count_in_whichever_chunk_they_come():
    stream = Gemini().stream(())
    grounded = {"groundingMetadata": {"webSearchQueries": ["tides", "", "ferries"]}}
    stream.feed(sse({"candidates": [grounded]}, {"candidates": [{"finishReason": "STOP"}]}))
    assert Gemini().usage(stream.reply()).searches == 2


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"choices": [{"finish_reason": "stop"}], "error": None}, None),
        ({"status": "incomplete", "output": []}, None),
        ({"error": "out of memory"}, 500),
        ({"code": 401, "msg": "token expired", "success": False}, 401),
        ({"choices": None, "base_resp": {"status_code": 1008}}, 500),
        ({"choices": [], "base_resp": {"status_code": 0}}, None),
        ({"error": {"code": "429", "type": "invalid_request_error"}}, 429),
        ({"type": "error", "error": {"type": "overloaded_error"}}, 529),
        ({"type": "error", "code": "rate_limit_exceeded"}, 429),
        ({"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}}, 400),
        ({"choices": [{"finish_reason": "error"}]}, 500),
        ([{"error": {"code": 503, "status": "UNAVAILABLE"}}], 503),
    ],
)
def test_an_error_under_status_200_has_a_status(reply, status):
    assert RESPONSES.error_in(reply) == status


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize(
    "with_usage",
    [
        {"usage": CACHED},
        {"x_groq": {"usage": CACHED}},
        {"choices": [{"delta": {"content": "c"}, "usage": CACHED}]},
    ],
)
def test_a_stream_is_billed_by_whichever_chunk_has_a_usage(with_usage, is_finished):
    finish = [{"choices": [{"delta": {}, "finish_reason": "stop"}]}] * is_finished
    opening, middle, last = (chunk({"content": each}) for each in "abc")
    stream = CHAT.stream(())
    stream.feed(sse(opening, middle, *finish, last | with_usage))
    assert counted(CHAT.usage(stream.reply())) == (1_000, 50, 400)
    assert CHAT.reply_items(stream.reply())[0]["content"] == "abc"


def test_a_streams_model_and_tier_may_be_named_only_in_its_middle():
    named = chunk({"content": "b"}) | {"model": "gpt-5", "service_tier": "flex"}
    stream = CHAT.stream(())
    stream.feed(sse(chunk({"content": "a"}) | {"model": ""}, named))
    assert (CHAT.answered_by(stream.reply()), CHAT.tier(stream.reply())) == ("gpt-5", "flex")


@pytest.mark.parametrize(
    ("odd", "text"),
    [
        (b'{"choices": [{"delta": {"content": "\\ud83d"}}]}', "a\\ud83dz"),
        (b'{"choices": [{"index": 1, "delta": {"content": "another reply"}}]}', "az"),
        (b'{"choices": [{"delta": {"content": "b", "tool_calls": null}}], "usage": {}}', "abz"),
        (b'{"choices": [{"delta": {"deep": %b}}]}' % (b"[" * 9_999 + b"]" * 9_999), "az"),
    ],
    ids=["half a pair", "a later choice", "empty fields", "deep nesting"],
)
def test_an_odd_chunk_in_the_middle_of_a_text_is_relayed_and_read(odd, text):
    sent = sse(chunk({"content": "a"})) + b"data: %b\n\n" % odd + sse(chunk({"content": "z"}))
    stream = CHAT.stream(())
    assert stream.feed(sent) == sent
    assert rawjson.encode(CHAT.reply_items(stream.reply())[0]["content"]).decode() == f'"{text}"'
