"""What each API says of a request's terms reaches its cost, streamed or whole."""

import json

import pytest
from aiohttp import web

from leadrope.proxy.support.prices import price_of
from tests.support.agent import TOOLS
from tests.support.model import WRITERS, Say, _chat, _event

CHAT, MESSAGES, RESPONSES = "/chat/completions", "/messages", "/responses"
OPUS, SOL = "claude-opus-5-5", "gpt-6.1-sol"
HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 600}}
WRITTEN = {"input_tokens": 0, "cache_creation_input_tokens": 1000}
HALF_DAY = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 600}}
BY_LITELLM = {"cache_creation_token_details": HOUR["cache_creation"]}
PLAIN = {"input_tokens": 1000}
AS_MUCH_THOUGHT_AS_CACHED = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1110}
AS_MUCH_THOUGHT_AS_CACHED["prompt_tokens_details"] = {"cached_tokens": 100}
AS_MUCH_THOUGHT_AS_CACHED["completion_tokens_details"] = {"reasoning_tokens": 100}


def answer(path, stream, fields):
    """The scripted model's reply, with `fields` wherever it has its usage."""
    whole, events = WRITERS.get(path, _chat)(Say("Done."), [], 1, "scripted")
    if not stream:
        return web.json_response(whole | fields)
    frames = []
    for frame in events:
        if "[DONE]" not in frame:
            event = json.loads(frame.partition("data: ")[2])
            holder = event.get("message") or event.get("response") or event
            holder |= fields if "usage" in holder else {}
            frame = _event(event)
        frames.append(frame)
    return web.Response(text="".join(frames), content_type="text/event-stream")


# The cost is in input tokens of the model that answers.
@pytest.mark.parametrize(
    ("path", "name", "usage", "fields", "cost"),
    [
        (MESSAGES, OPUS, WRITTEN | HOUR, {}, 400 * 1.25 + 600 * 2),
        (MESSAGES, OPUS, PLAIN | {"speed": "fast", "service_tier": "standard"}, {}, 2000),
        (MESSAGES, OPUS, PLAIN | {"server_tool_use": {"web_search_requests": 1}}, {}, 3500),
        (MESSAGES, OPUS, PLAIN | {"iterations": [PLAIN | {"type": "message"}]}, {}, 1000),
        (MESSAGES, OPUS, PLAIN | {"iterations": [PLAIN | {"type": "compaction"}]}, {}, 2000),
        (
            MESSAGES,
            "claude-haiku-4-5",
            PLAIN | {"iterations": [PLAIN | {"type": "advisor_message", "model": OPUS}]},
            {},
            5000,
        ),
        (RESPONSES, SOL, PLAIN | {"input_tokens_details": HALF_DAY}, {}, 400 * 1.25 + 600 * 2.5),
        (RESPONSES, SOL, PLAIN, {"service_tier": "flex"}, 500),
        (RESPONSES, SOL, {"input_tokens": 300_000}, {}, 600_000),
        (CHAT, SOL, {"prompt_tokens": 1000}, {"service_tier": "priority"}, 2000),
        (
            CHAT,
            SOL,
            {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1100},
            {},
            1500,
        ),
        (CHAT, SOL, AS_MUCH_THOUGHT_AS_CACHED, {}, 900 + 100 * 0.05 + 110 * 5),
        (CHAT, SOL, {"prompt_tokens": 1000, "total_tokens": "?"}, {"service_tier": 7}, 1000),
        (
            CHAT,
            OPUS,
            WRITTEN | {"prompt_tokens": 1000, "prompt_tokens_details": BY_LITELLM},
            {},
            400 * 1.25 + 600 * 2,
        ),
    ],
)
async def test_a_request_is_priced_by_its_terms(proxy, stream, path, name, usage, fields, cost):
    usage = {"completion_tokens" if path == CHAT else "output_tokens": 0} | usage
    proxy.model.will(answer(path, stream, fields | {"usage": usage, "model": name}))
    history = {"input" if path == RESPONSES else "messages": [{"role": "user", "content": "Hi"}]}
    await proxy.post(f"/v1{path}", {"model": "our-deployment", "stream": stream} | history)
    await proxy.server.settled()
    assert proxy.metric("cost_dollars_total") == pytest.approx(cost * price_of(name).input)
    assert proxy.metric("overhead_tokens_total") == proxy.metric("unpriced_requests_total") == 0


async def test_an_advisor_has_its_own_row(proxy, stream):
    advice = {"type": "advisor_message", "model": OPUS, "input_tokens": 7000}
    fields = {
        "usage": PLAIN | {"output_tokens": 0, "iterations": [advice]},
        "model": "claude-haiku-4-5",
    }
    proxy.model.will(answer(MESSAGES, stream, fields))
    body = {"model": "claude-haiku-4-5", "messages": [{"role": "user", "content": "Hi"}]}
    await proxy.post("/v1/messages", body | {"stream": stream})
    await proxy.server.settled()
    rows = (await proxy.get("/_leadrope/api/report?by=model", proxy.admin)).json["rows"]
    assert [(row["model"], row["calls"], row["input_tokens"], row["cost"]) for row in rows] == [
        (OPUS, 0, 7000, pytest.approx(7000 * price_of(OPUS).input)),
        ("claude-haiku-4-5", 1, 1000, pytest.approx(1000 * price_of("claude-haiku-4-5").input)),
    ]


async def totals_after(proxy, *replies, path=CHAT, name="gpt-4o", stream=False, **more):
    proxy.model.will(*replies)
    body = {"model": name, "stream": stream, "messages": [{"role": "user", "content": "Hi"}]}
    await proxy.post(f"/v1{path}", body | more)
    return (await proxy.get("/_leadrope/api/report", proxy.admin)).json["totals"]


def events(*chunks):
    return web.Response(text="".join(map(_event, chunks)), content_type="text/event-stream")


def saying(**delta):
    return {"model": "gpt-4o", "choices": [{"index": 0, "delta": delta}]}


END = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
WORDS = "one word after another " * 250


@pytest.mark.parametrize(
    ("asked", "row"),
    [
        ("gpt-4o", "gpt-4o"),
        ("openai/gpt-4o", "openai/gpt-4o"),
        ("prod-gpt-4o", "gpt-4o-2024-08-06"),
        ("gpt-4o-eastus", "gpt-4o-2024-08-06"),
        ("gpt-4o-mini", "gpt-4o-2024-08-06"),
    ],
)
async def test_a_name_that_holds_the_answering_models_may_be_an_alias(proxy, asked, row):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    reply = answer(CHAT, False, {"usage": usage, "model": "gpt-4o-2024-08-06"})
    assert (await totals_after(proxy, reply, name=asked))["cost"] == pytest.approx(0.0025)
    assert proxy.metric("dollars_spent_total", team="", model=row) > 0


async def test_an_error_in_a_200_costs_what_it_reports(proxy, stream):
    error = {"error": {"message": "no", "code": 502}, "usage": {"cost": 0.5}}
    totals = await totals_after(
        proxy, events(error) if stream else web.json_response(error), stream=stream
    )
    assert (totals["failed"], totals["cost"]) == (1, 0.5)


async def test_a_round_that_failed_and_was_repeated_is_billed_too(proxy):
    error = {"error": {"message": "no", "code": 502}, "usage": {"prompt_tokens": 7000}}
    totals = await totals_after(proxy, web.json_response(error), Say("It is so."), tools=TOOLS)
    assert (totals["failed"], totals["input_tokens"], totals["overhead"]) == (0, 7100, 7000)
    [run] = (await proxy.get("/_leadrope/api/report", proxy.admin)).json["runs"]
    [call] = (await proxy.get(f"/_leadrope/runs/{run['run']}", proxy.admin)).json["exchanges"]
    assert call["reply"] == "It is so."


@pytest.mark.parametrize(
    "chunks",
    [
        [saying(content=WORDS), END | {"usage": {"prompt_tokens": 1000}}],
        [saying(reasoning_content=WORDS), END],
        [saying(content=WORDS), {"error": {"message": "no"}}],
    ],
    ids=["no count of it", "thinking", "an error"],
)
async def test_output_that_was_not_counted_is_estimated(proxy, chunks):
    totals = await totals_after(proxy, events(*chunks), stream=True)
    assert totals["output_tokens"] == pytest.approx(1000, rel=0.1)
    assert not totals["usage_reported"]


@pytest.mark.parametrize("later", [{"prompt_tokens": 0}, {"prompt_tokens": None}, {}])
async def test_a_later_count_without_the_prompt_keeps_the_earlier(proxy, later):
    first = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 400}}
    last = later | {"completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 0}}
    reply = events(saying(content="Hi") | {"usage": first}, END | {"usage": last})
    totals = await totals_after(proxy, reply, stream=True)
    assert totals["cost"] == pytest.approx((600 * 2.5 + 400 * 1.25 + 50 * 10) / 1e6)


async def test_a_gateways_cost_for_an_unlisted_model_is_split_and_has_a_saving(proxy):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "cost": 0.25}
    reply = answer(CHAT, False, {"usage": usage, "model": "unlisted"})
    totals = await totals_after(proxy, reply, name="unlisted", tools=TOOLS)
    assert totals["saved"] < 0 > totals["dollars_saved"]  # the added tool
    parts = [proxy.metric("bill_dollars_total", part=part) for part in ("opening", "output")]
    assert sum(parts) == pytest.approx(totals["cost"]) == 0.25


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}])
async def test_an_outage_costs_nothing_however_often_it_is_tried(proxy, stream, usage):
    error = {"error": {"message": "no", "code": 502}, "usage": usage}
    proxy.model.default = lambda *_: events(error) if stream else web.json_response(error)
    totals = await totals_after(proxy, stream=stream, tools=TOOLS)
    assert len(proxy.model.requests) > 1
    assert (totals["failed"], totals["input_tokens"], totals["cost"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("asked", "answered", "dollars"),
    [
        ("gpt-4o", "gpt-4o-2024-05-13", 0.005),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", 0.0025),
        ("gpt-4o-2024-05-13", "gpt-4o", 0.005),
        ("gpt-4o-mini", "gpt-4o", 0.0025),
        ("prod-gpt-4o", "gpt-4o", 0.0025),
        ("ft:gpt-4o-mini-2024-07-18:acme::a1", "gpt-4o-mini-2024-07-18", 0.0003),
        ("deepseek/deepseek-r1", "deepseek/deepseek-r1:free", 0),
        ("deepseek-r1:8b", "deepseek-r1", None),
    ],
)
async def test_the_more_exact_of_the_two_names_sets_the_price(proxy, asked, answered, dollars):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    reply = answer(CHAT, False, {"usage": usage, "model": answered})
    assert (await totals_after(proxy, reply, name=asked))["cost"] == pytest.approx(dollars)


def recalling(name, **usage):
    function = {"name": "leadrope_recall", "arguments": "{}"}
    message = {"role": "assistant", "tool_calls": [{"id": "a", "function": function}]}
    choice = {"message": message, "finish_reason": "tool_calls"}
    return web.json_response({"model": name, "choices": [choice], "usage": usage})


async def test_each_round_has_its_own_model_and_its_own_estimate(proxy):
    first = recalling("gpt-5-nano", prompt_tokens=1000, completion_tokens=0)
    choice = {"message": {"role": "assistant", "content": WORDS}, "finish_reason": "stop"}
    second = web.json_response({"model": "gpt-5", "choices": [choice]})
    totals = await totals_after(proxy, first, second, name="router", tools=TOOLS)
    assert totals["cost"] == pytest.approx(1000 * price_of("gpt-5").output, rel=0.1)
    assert proxy.metric("dollars_spent_total", team="", model="gpt-5-nano") == pytest.approx(5e-5)
    assert not totals["usage_reported"]


async def test_a_round_that_only_refusals_follow_is_all_that_is_billed(proxy):
    proxy.model.default = lambda *_: web.json_response({"error": {"message": "no"}}, status=400)
    first = recalling("gpt-4o", prompt_tokens=1000, completion_tokens=0)
    totals = await totals_after(proxy, first, tools=TOOLS)
    assert (totals["failed"], totals["input_tokens"]) == (1, 1000)
