"""How long a provider keeps a prefix, by what the request says."""

import json

import pytest

from leadrope.proxy.dialects import caching, dialect_of, rawjson
from leadrope.proxy.dialects.prompt import PromptReader

MINUTE, HOUR, DAY = 60, 3_600, 86_400
BRIEF, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def prompt(path, model, content="Hello.", **fields):
    body = {"model": model, "messages": [{"role": "user", "content": content}]} | fields
    fields = rawjson.fields(json.dumps(body).encode())
    return PromptReader(()).prompt(dialect_of(path), "", path, fields, (), {})


def text(marker):
    return [{"type": "text", "text": "Hello.", "cache_control": marker}]


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/chat/completions"])
@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({}, 5 * MINUTE),
        ({"content": text(None)}, 5 * MINUTE),
        ({"content": text(LONG)}, HOUR),
        ({"cache_control": LONG}, HOUR),
        ({"content": [{"type": "tool_result", "content": text(LONG)}]}, HOUR),
        ({"content": [{"type": "tool_use", "input": {"cache_control": LONG}}]}, 5 * MINUTE),
        ({"tools": [{"name": "a", "cache_control": LONG}], "content": text(BRIEF)}, 5 * MINUTE),
    ],
)
def test_claude_keeps_a_history_for_as_long_as_its_last_marker_says(path, fields, seconds):
    asked = prompt(path, "us.anthropic.claude-sonnet-4-5-v1:0", **fields)
    assert caching.lifetime(asked) == seconds


@pytest.mark.parametrize(
    ("model", "fields", "seconds"),
    [
        ("gpt-5", {}, DAY),
        ("openai/o3", {}, DAY),
        ("gpt-4o", {"prompt_cache_retention": "in_memory"}, 5 * MINUTE),
        ("gpt-5.6", {}, 30 * MINUTE),
        ("gpt-6-sol", {"prompt_cache_options": {"ttl": "12h"}}, 12 * HOUR),
        ("gpt-6-sol", {"prompt_cache_options": {"ttl": 7}}, 30 * MINUTE),
        ("my-deployment", {"prompt_cache_retention": "24h"}, DAY),
        ("gpt-oss:20b", {}, HOUR),
    ],
)
def test_other_caches_end_when_their_provider_says(model, fields, seconds):
    asked = prompt("/v1/chat/completions", model, **fields)
    assert caching.lifetime(asked) == seconds
