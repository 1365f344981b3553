import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import PURIFIERS, Context, Purified, purify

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
@given(TEXTS, CALLS, st.booleans(), st.booleans())
def test_any_text_passes_the_check_and_never_grows(text, call, failed, oversized):
    context = Context(call, failed, ref="abc123", oversized=oversized)
    for purifier in PURIFIERS:
        purifier(text, context)
    clean = purify(text, context)
    assert len(clean.text) <= len(text)
    assert clean.kind
    assert clean == purify(text, context)
    assert clean.text == text or "\ud83d" not in clean.text
    assert not clean.lossy or "ref=abc123" in clean.text
    assert oversized or not clean.lossy
    assert len(text) >= 500 or clean.text == text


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
    text = json.dumps([{"type": "text", "text": "a = 1\nb = 2\n" * 50}])
    code, data = (Context(Call("read_file", f'{{"path": "a.{end}"}}')) for end in ("py", "json"))
    assert purify(text, code).text == "a = 1\nb = 2\n" * 50
    assert purify(text, data).text == text


def test_a_wrapped_log_is_folded_without_line_numbers_that_recall_lacks():
    log = "".join(f"INFO job {n} is done\n" for n in range(1000, 1300))
    clean = purify(json.dumps({"returncode": 0, "output": log}), Context(ref="abc123"))
    assert "lines omitted: " in clean.text


@pytest.mark.parametrize(
    "dressed",
    [
        "Result: {}",
        "The tool answered.\n\n{}",
        "{}\n\nRemember to update your plan.",
        "[run 7 of 9]\n{}\n(took 3 s)",
    ],
)
@pytest.mark.parametrize("wrap", [str, lambda log: json.dumps({"stdout": log, "exit_code": 0})])
def test_a_log_is_folded_whatever_a_client_wrote_around_it(dressed, wrap):
    log = "".join(f"09:15:{n // 9:02} job {n} done\n" for n in range(100, 400))
    shown = purify(dressed.format(wrap(log)), Context(ref="abc123")).text
    head, tail = dressed.split("{}")
    assert shown.startswith(head.strip())
    assert shown.endswith(tail)
    assert len(shown) < len(log) / 10


def test_records_on_several_lines_are_not_a_wrapping_with_a_trailer():
    text = json.dumps({"text": "a\nb\n" * 300}) + '\n{"text": "c"}'
    assert purify(text, Context()).kind != "wrapped"
