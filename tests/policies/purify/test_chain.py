import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadrope.policies.history.lines import Source
from leadrope.policies.history.messages import Call
from leadrope.policies.purify import PURIFIERS, Context, Earlier, Purified, purify

FRAGMENTS = [
    *("\n", "\n", "\r\n", "\r", " ", "\t", "\ud83d", "\0", "é", '"', "\\ud83d", "[leadrope"),
    *("{", "}", "[", "]", ":", ",", '{"output": "a\\nb\\n', '[{"type":"text","text":"'),
    *("<!doctype html><html>", "<div>", "<table><tr><td>", "<a href='/x'>", "</html>"),
    *("\x1b[31m", "\x1b]", "50%|", "     1\t", "2→", "@@ -1 +1 @@\n", "+", "src/a.py:1:", "--"),
    *("INFO job 1 is done\n", "PASS test_a\n", "Error: no", "2025-01-01T00:00:00Z ", "a/b\n"),
    *("- link [ref=e1]\n", "1. [a](https://example.com/)\n", "a line long enough to be found\n"),
    *("/" + "folder/" * 9 + "a.py ", "-rw-r--r-- 1 a b  12 May  1  2024 x\n", "\n\n./a/.git:\nb"),
    *("<returncode>0</returncode>\n<output>\n", "</output>", "\n\n./a:\nb"),
]
PIECES = st.tuples(
    st.sampled_from(FRAGMENTS) | st.text(max_size=8), st.sampled_from([1, 1, 3, 200])
)
TEXTS = st.lists(PIECES, max_size=14).map(lambda pieces: "".join(text * n for text, n in pieces))
COMMANDS = [Call("bash", json.dumps({"command": command})) for command in ("cat a.py", "ls -R")]
CALLS = st.sampled_from([None, Call("fetch", "{}"), *COMMANDS])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(TEXTS, TEXTS, CALLS, st.booleans())
def test_any_text_passes_the_check_and_never_grows(text, other, call, failed):
    earlier = [Earlier("a", Source(other + text[: len(text) // 2]), call)]
    context = Context(call, failed, ref="abc123", earlier=earlier)
    for purifier in PURIFIERS:
        purifier(text, context)
    clean = purify(text, context)
    assert len(clean.text) <= len(text)
    assert clean.kind
    assert clean == purify(text, context)
    assert clean.text == text or "\ud83d" not in clean.text
    assert not clean.lossy or "ref=abc123" in clean.text


def shout(text, context):
    return Purified("SHORT", "custom")


def test_a_plugin_in_front_wins_and_the_envelope_stays():
    text = "<returncode>1</returncode>\n<output>\nsome long output\n</output>"
    clean = purify(text, Context(), (shout, *PURIFIERS))
    assert clean == Purified("<returncode>1</returncode>\n<output>\nSHORT</output>", "custom")


def test_a_rewrite_that_grows_is_dropped():
    assert purify("ok", Context(), (shout,)) == Purified("ok", "text")


@pytest.mark.parametrize(
    "source",
    [
        "def page():\r\n\treturn '''<html><body>" + "<div>\r\n\t<p>x</p></div>" * 400 + "'''\r\n",
        json.dumps([{"id": n, "name": "x"} for n in range(200)], indent=2),
        "INFO \x1b[1mfixture\x1b[0m line of a sample\n" * 300,
    ],
    ids=["template", "json", "log"],
)
def test_no_purifier_touches_a_file(source):
    call = Call("bash", json.dumps({"command": "wc -l a.py && cat a.py"}))
    assert purify(source, Context(call), (shout, *PURIFIERS)) == Purified(source, "file")


def test_a_file_is_taken_out_of_its_wrapping_unless_that_may_be_the_file():
    text = json.dumps([{"type": "text", "text": "a = 1\nb = 2\n"}])
    code, data = (Context(Call("read_file", f'{{"path": "a.{end}"}}')) for end in ("py", "json"))
    assert purify(text, code).text == "a = 1\nb = 2\n"
    assert purify(text, data).text == text


def test_a_wrapped_log_is_folded_without_line_numbers_that_recall_lacks():
    log = "".join(f"INFO job {n} is done\n" for n in range(1000, 1300))
    clean = purify(json.dumps({"returncode": 0, "output": log}), Context(ref="abc123"))
    assert "[leadrope: 298 more like the last, with other numbers; repeating the call" in clean.text
