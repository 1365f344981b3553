"""MCP results, as the real library's objects are spelled by the frameworks that pass them on."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import types

from leadrope.policies.purify import Context, purify
from leadrope.policies.purify.wrapped import unwrap

BINS = [{"bin": f"B{n}", "count": n} for n in range(30)]
DATA = json.dumps({"bins": BINS}, indent=2)
PICTURE = base64.b64encode(bytes(range(256)) * 3).decode()
SPELLINGS = {
    "str": str,
    "repr": repr,
    "json": lambda result: result.model_dump_json(by_alias=True),
    "dict": lambda result: str(result.model_dump()),
    "list of results": lambda result: str([result]),
    "json-rpc": lambda result: json.dumps({"id": 1, "result": result.model_dump(mode="json")}),
    "after a label": lambda result: f"Tool result: {result}",
}
OF_CONTENT = {
    "content": lambda result: str(result.content),
    "with an artifact": lambda result: str((result.content, None)),
    "with ids": lambda result: json.dumps([b.model_dump() | {"id": "a"} for b in result.content]),
}
EVERY = SPELLINGS | OF_CONTENT


def text(words):
    return types.TextContent(type="text", text=words)


def resource(uri):
    contents = types.TextResourceContents(uri=uri, text=DATA)
    return types.EmbeddedResource(type="resource", resource=contents)


def shown(spelling, *content, **fields):
    result = types.CallToolResult(content=list(content), **fields)
    clean = purify(EVERY[spelling](result), Context(ref="abc123"))
    assert clean.lossy == ("ref=abc123" in clean.text)
    return clean.text


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from(list(EVERY)), st.text("a='\"\\\n, (é\0\U0001f600", min_size=1), st.booleans()
)
def test_any_text_comes_out_exactly_and_so_does_an_error_flag(spelling, words, failed):
    payload = f"said {words}\n" * 30
    result = types.CallToolResult(content=[text(payload)], is_error=failed)
    opened = unwrap(EVERY[spelling](result), Context()).text
    assert payload in opened
    assert spelling in OF_CONTENT or f"rror: {json.dumps(failed)}" in opened


@pytest.mark.parametrize("spelling", EVERY)
def test_a_resource_is_shortened_under_its_address_and_a_picture_is_cut(spelling):
    picture = types.ImageContent(type="image", data=PICTURE, mime_type="image/png")
    short = shown(spelling, text("Counted."), resource("stock://quay"), picture)
    cut = f"{len(PICTURE)} characters of base64 cut"
    assert all(part in short for part in ("Counted.", "stock://quay", "\nB7,7\n", "image/png", cut))


def test_a_resource_that_is_a_file_stays_verbatim():
    assert DATA in shown("content", resource("file:///stock.json"))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("texts", "structured"),
    [
        ([DATA], {"bins": BINS}),
        ([DATA], {"result": DATA}),
        ([*map(json.dumps, BINS)], {"all": BINS}),
    ],
    ids=["an object", "a string", "a block for each item"],
)
def test_data_that_is_sent_twice_is_shown_once(spelling, texts, structured):
    short = shown(spelling, *map(text, texts), structured_content=structured)
    assert short.count("B17") == 1
    assert "has the same data as content" in short


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_structured_data_that_differs_in_one_value_stays(spelling):
    other = {"bins": [*BINS[:-1], {"bin": "B29", "count": -1}]}
    short = shown(spelling, text(DATA), structured_content=other)
    assert "\nB29,29" in short
    assert "\nB29,-1" in short


def test_an_objects_class_and_values_that_json_lacks_are_kept():
    opened = unwrap(f"Failure(at=datetime.date(2031, 5, 1), output={DATA!r})", Context()).text
    assert opened == f'__class__: "Failure"\nat: datetime.date(2031, 5, 1)\noutput:\n{DATA}'
