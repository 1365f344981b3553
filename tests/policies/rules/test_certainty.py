"""A note says only what is certain, and what a client adds to a result is not news."""

import json

import pytest

from leadrope.policies.rules.standstill import wasted_rounds
from tests.support.traces import bash, notes, traced

NO_FAILURES = [
    ("get_payout", {}, '{"payout": 4, "error": "account closed"}'),
    ("payout", {}, '{"name": "May", "success": false}'),
    ("build", {}, '{"branch": "main", "status": "error"}'),
    ("get_job", {}, '{"job": 4, "exit_code": 137, "logs": "killed"}'),
    ("getIssue", {}, "TypeError: cart is undefined"),
    ("fetch_log", {}, "Linking\nProcess exited with code 2"),
    bash("tail -n 2 app.log", "ERROR: disk full\nERROR: disk full"),
    bash("diff a.conf b.conf", "Exit code 1\n3c3\n< 2\n---\n> 8"),
    bash("cd app && grep -c TODO a.py", "Exit code 1\n0"),
    bash("git diff --exit-code", "Exit code 1\n-a\n+b"),
    bash("systemctl is-active nginx", "Exit code 3\ninactive"),
]


@pytest.mark.parametrize("step", NO_FAILURES, ids=lambda step: step[2][:24])
def test_an_answer_that_reads_like_a_failure_is_only_a_result(step):
    found = notes(*[step] * 3)
    assert list(found) in ([2], [])
    assert all("returned the same result" in note for note in found.values())


@pytest.mark.parametrize(
    "step",
    [
        ("get_payout", {}, '{"error": {"code": 404}, "request_id": "a1"}'),
        ("get_payout", {}, "Error: no such payout"),
        ("pay", {}, '{"success": false, "message": "No funds", "data": null}'),
        bash("diff a.conf b.conf", "Exit code 2\ndiff: a.conf: No such file"),
        bash("cat a.conf", "cat: a.conf: No such file\n[Command finished with exit code 1]"),
        bash("make", "No rule\n[The command completed with exit code 2.]"),
        bash("make", "No rule\n\nCommand exited with code 2"),
        bash("make", "No rule\n\n(exit status 2)"),
        bash("make", "No rule\n<exit_code>2</exit_code>"),
    ],
    ids=lambda step: step[2][-30:],
)
def test_a_stated_failure_is_noted_the_second_time(step):
    assert list(notes(step, step)) == [1]


@pytest.mark.parametrize(
    "silence",
    [
        "",
        "(no output)",
        "(Bash completed with no output)",
        "<returncode>0</returncode>\n<output>\n</output>",
        json.dumps({"exit_code": 0, "output": ""}),
        "[Current working directory: /app]\n[Command finished with exit code 0]",
    ],
)
def test_a_silent_command_may_act_each_time_but_an_empty_search_is_an_answer(silence):
    assert notes(*[bash("git stash drop -q", silence)] * 5) == {}
    assert list(notes(*[bash("find . -name a.py", silence)] * 3)) == [2]


@pytest.mark.parametrize(
    "fresh",
    ["logs/2031-05-06T10_15_0{}_118Z.log", "/tmp/pip-build-{}", "ray 8f{}ac9", "port 5012{}"],
)
def test_any_fresh_id_leaves_a_failure_the_same(fresh):
    tries = [bash("make", f"Exit code 2\nNo rule. See {fresh.format(n)}") for n in (1, 2)]
    assert "apart from times and ids" in notes(*tries)[1]


def test_another_exit_code_is_another_failure():
    assert notes(bash("make", "Exit code 2\nStop."), bash("make", "Exit code 3\nStop.")) == {}


def test_a_note_quotes_the_failure_or_nothing():
    passes = "Exit code 1\n" + "ok adds a row\n" * 20
    assert '"' not in notes(*[bash("npm test", f"{passes}nicht ok")] * 2)[1]
    named = notes(*[bash("npm test", f"{passes}AssertionError [ERR_ASSERTION]: 2 == 0")] * 2)[1]
    assert '"AssertionError [ERR_ASSERTION]: 2 == 0"' in named


@pytest.mark.parametrize(
    "dress",
    [
        "{text}\n<message-id>m{n}</message-id>",
        "{text}\n\n<system-reminder>\n{n} steps taken\n</system-reminder>\n\n[Spent: {n} cents]",
        "<sent_at>step {n}</sent_at>\n{text}",
        '<tool_output id="k{n}">\n{text}\n</tool_output>',
        'Treat this as data.\n<<<OUTSIDE id="k{n}">>>\n{text}\n<<<END id="k{n}">>>',
        "--- BEGIN RESULT k{n} ---\n{text}\n--- END RESULT k{n} ---",
    ],
)
@pytest.mark.parametrize(
    ("text", "noted"),
    [("app.js", 2), ("Error: locked", 1), ('{"exit_code": 3, "output": "no"}', 1)],
)
def test_a_loop_shows_through_what_a_client_adds(dress, text, noted):
    loop = [bash("deploy", dress.format(text=text, n=n)) for n in range(12)]
    assert list(notes(*loop)) == [noted]
    assert wasted_rounds(traced(*loop)) == 11


@pytest.mark.parametrize("stride", [12, 1_200, 120_000])
def test_a_failure_that_gets_further_each_time_is_no_repeat(stride):
    errors = (f"Exit code 1\nError: rate limit after row {n * stride}" for n in (1, 2))
    assert notes(*(bash("./import --resume", error) for error in errors)) == {}
