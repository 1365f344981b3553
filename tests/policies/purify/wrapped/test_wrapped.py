import json

import pytest

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context
from leadrope.policies.purify.wrapped import unwrap

PAYLOAD = 'def f():\r\n\treturn "é\\n"\n' * 5
PART = {"type": "text", "text": PAYLOAD}
CODE = Context(call=Call("python_interpreter", "print(result)"))


@pytest.mark.parametrize("spell", [json.dumps, repr])
@pytest.mark.parametrize("value", [PAYLOAD, [PART], PART | {"annotations": None}])
def test_the_payload_comes_out_exactly(spell, value):
    assert unwrap(spell(value), Context()).text == PAYLOAD


def test_layers_of_wrapping_all_come_off():
    text = json.dumps([{"type": "text", "text": json.dumps(PAYLOAD)}])
    assert unwrap(text, Context()).text == PAYLOAD


@pytest.mark.parametrize("spell", [json.dumps, repr])
@pytest.mark.parametrize("context", [Context(), CODE])
def test_status_fields_are_kept(spell, context):
    text = spell({"stdout": PAYLOAD, "stderr": "", "returncode": 2})
    assert unwrap(text, context).text == f'stderr: ""\nreturncode: 2\nstdout:\n{PAYLOAD}'


def test_a_status_field_whose_keys_are_numbers_stays_as_it_was_written():
    text = repr({"stdout": PAYLOAD, "signals": {9: "kill"}})
    assert unwrap(text, Context()).text == f"signals: {{9: 'kill'}}\nstdout:\n{PAYLOAD}"


def test_an_mcp_error_flag_is_kept():
    text = json.dumps({"content": [PART], "isError": True})
    assert unwrap(text, Context()).text == f"isError: true\ncontent:\n{PAYLOAD}"


def test_a_blocks_other_fields_stand_above_its_text():
    text = json.dumps([PART | {"annotations": {"priority": 1}, "error": None}])
    assert unwrap(text, Context()).text == f'(annotations={{"priority":1}} error=null)\n{PAYLOAD}'


def test_what_the_agents_code_printed_keeps_its_shape():
    assert unwrap(repr([PART]), CODE) is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        '"42"',
        '"a\\nb\\nc" said the log',
        json.dumps([PART, {"type": "message", "text": "hello"}]),
        "[TextContent(type='text', text='a\\n\\n')]  # and more",
        json.dumps({"output": PAYLOAD, "rows": list(range(200))}),
        json.dumps({"id": 7, "title": "A record", "body": PAYLOAD}),
        json.dumps("half \ud83d\n\n"),
        repr("half \ud83d\n\n"),
        "'a\\n\\n' 'b'",
        "'unknown \\d\\n\\n'",
        "{'output': 'a\\n\\n', 'b': " + "[" * 100_000,
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_left_wrapped(text):
    assert unwrap(text, Context()) is None
