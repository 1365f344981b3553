import pytest

from leadrope.policies.history import trace
from leadrope.proxy.dialects import ANTHROPIC, RESPONSES, rawjson
from leadrope.proxy.dialects.prompt import PromptReader


def in_responses(data):
    text = {"type": "input_text", "text": "The screen."}
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{data}"}
    return [
        {"role": "user", "content": [text, {"type": "input_file", "file_data": data}]},
        {"type": "image_generation_call", "id": "ig_1", "result": data},
        {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": [text, image, text]},
    ]


def in_messages(data):
    text = {"type": "text", "text": "The screen."}
    image = {"type": "image", "source": {"type": "base64", "data": data}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [text, image, text]}
    return [
        {"role": "user", "content": [text, image]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look"}]},
        {"role": "user", "content": [result]},
    ]


def read(dialect, items):
    built = trace.build([PromptReader(()).read(dialect, "", item).reading for item in items], {})
    return [turn.key for turn in built.turns], [(s.key, s.call) for s in built.steps]


@pytest.mark.parametrize(
    ("dialect", "history"), [(RESPONSES, in_responses), (ANTHROPIC, in_messages)]
)
def test_a_history_without_its_media_is_small_and_has_the_same_keys(dialect, history):
    whole = [*map(rawjson.raw, history("QUJD" * 50_000))]
    small = [*map(dialect.without_media, whole)]
    assert sum(map(len, small)) < 1_000
    assert read(dialect, small) == read(dialect, whole)
    assert read(dialect, small) != read(dialect, map(rawjson.raw, history("WFla" * 50_000)))


@pytest.mark.parametrize(
    "block",
    [
        {"type": "redacted_thinking", "data": "x" * 2_000},
        {"type": "tool_use", "id": "a", "name": "save", "input": {"data": "x" * 2_000}},
    ],
)
def test_what_only_looks_like_media_stays(block):
    item = rawjson.raw({"role": "assistant", "content": [block]})
    assert ANTHROPIC.without_media(item) == item
