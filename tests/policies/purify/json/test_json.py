import json

import pytest

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context
from leadrope.policies.purify.json import purify

ROWS = [{"id": 1000 + n, "name": f"job {n}", "done": n % 2 == 0} for n in range(200)]
PRETTY = json.dumps({"total": 200, "rows": ROWS}, indent=2)


def shell(command):
    return Context(call=Call("bash", json.dumps({"command": command})))


def test_no_row_is_cut():
    clean = purify(PRETTY, Context())
    assert not clean.lossy
    assert "total=200" in clean.text
    assert all(f"\n{row['id']},{row['name']}," in clean.text for row in ROWS)
    assert len(clean.text) < len(PRETTY) / 3


def test_numbers_stay_as_written():
    text = '{"a": 1.10, "b": 1e400, "c": -0, "d": 123456789012345678901234567890, "e": NaN}'
    assert purify(text, Context()).text == text.replace(" ", "")


def test_json_inside_a_string_still_parses():
    value = {"payload": json.dumps({"inner": [1, "two"]}), "ok": True}
    assert json.loads(purify(json.dumps(value, indent=4), Context()).text) == value


@pytest.mark.parametrize(
    "context",
    [
        Context(call=Call("python_interpreter", "print(json.dumps(rows))")),
        shell("cd app && python3 report.py"),
        shell("uv run python -c 'import report'"),
        shell("./report.sh"),
        Context(report=True),
        Context(failed=True),
    ],
)
def test_data_that_code_will_index_keeps_its_shape(context):
    assert json.loads(purify(PRETTY, context).text) == json.loads(PRETTY)


@pytest.mark.parametrize("command", ["curl -s x.test/python", "gh api x | python -m json.tool"])
def test_other_commands_get_a_table(command):
    assert "200 objects" in purify(PRETTY, shell(command)).text


def test_text_around_the_json_is_kept():
    text = purify(f"HTTP/1.1 200 OK\n\n{PRETTY}\ndone in 3 s", Context()).text
    assert text.startswith("HTTP/1.1 200 OK\n\n[leadrope: JSON")
    assert text.endswith("\ndone in 3 s")


def test_a_json_fence_still_holds_json():
    text = purify(f"Result:\n```json\n{PRETTY}\n```", Context()).text
    assert json.loads(text.split("\n")[2]) == json.loads(PRETTY)


def test_json_lines_are_named_as_such():
    text = purify("\n".join(map(json.dumps, ROWS)), Context()).text
    assert text.startswith("[leadrope: JSON Lines in short form]\n[200 objects")


def test_the_notation_is_announced_once():
    first = purify(PRETTY, Context()).text
    second = purify(PRETTY, Context(latest_rewrites=[first])).text
    assert first == f"[leadrope: JSON in short form]\n{second}"


def test_json_quoted_in_a_failure_is_left_alone():
    assert purify(f"expected:\n{PRETTY}", Context(failed=True)) is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[INFO] started",
        '{"a": 1, "a": 2}',
        '{"half": "\\ud83d", "b": 1}',
        '{"a": 1, "a": "an escaped colon, \\u003a, makes up for none that is lost"}',
        '{"a": 1} and so on',
        PRETTY[:-40],
        '{"a":1}',
        '{"a": ' * 5000 + "1" + "}" * 5000,
        '{"a": ' * 100 + "1" + "}" * 100,
        "[" * 1_000_000,
        " " * 1_000_000,
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_rewritten_faithfully_is_declined(text):
    assert purify(text, Context()) is None
