"""What each API says of a request's terms reaches its cost, streamed or whole."""

import json

import pytest
from aiohttp import web

from leadrope.proxy.support.prices import price_of
from tests.support.model import WRITERS, Say, _chat, _event

CHAT, MESSAGES, RESPONSES = "/chat/completions", "/messages", "/responses"
OPUS, SOL = "claude-opus-5-5", "gpt-6.1-sol"
HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 600}}
WRITTEN = {"input_tokens": 0, "cache_creation_input_tokens": 1000}
HALF_DAY = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 600}}
BY_LITELLM = {"cache_creation_token_details": HOUR["cache_creation"]}
PLAIN = {"input_tokens": 1000}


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
    proxy.model.will(answer(path, stream, fields | {"usage": usage, "model": name}))
    history = {"input" if path == RESPONSES else "messages": [{"role": "user", "content": "Hi"}]}
    await proxy.post(f"/v1{path}", {"model": "our-deployment", "stream": stream} | history)
    await proxy.server.settled()
    assert proxy.metric("cost_dollars_total") == pytest.approx(cost * price_of(name).input)
    assert proxy.metric("overhead_tokens_total") == proxy.metric("unpriced_requests_total") == 0


async def test_an_advisor_has_its_own_row(proxy, stream):
    advice = {"type": "advisor_message", "model": OPUS, "input_tokens": 7000}
    fields = {"usage": PLAIN | {"iterations": [advice]}, "model": "claude-haiku-4-5"}
    proxy.model.will(answer(MESSAGES, stream, fields))
    body = {"model": "claude-haiku-4-5", "messages": [{"role": "user", "content": "Hi"}]}
    await proxy.post("/v1/messages", body | {"stream": stream})
    await proxy.server.settled()
    rows = (await proxy.get("/_leadrope/api/report?by=model", proxy.admin)).json["rows"]
    assert [(row["model"], row["calls"], row["input_tokens"], row["cost"]) for row in rows] == [
        (OPUS, 0, 7000, pytest.approx(7000 * price_of(OPUS).input)),
        ("claude-haiku-4-5", 1, 1000, pytest.approx(1000 * price_of("claude-haiku-4-5").input)),
    ]
