"""A run is stuck when nothing new comes in, whatever its bytes."""

import json

import pytest

from tests.support.traces import bash, notes

REFUSED = 'Exit code 2\npsql: error: role "report" does not exist'
SOURCE = [f"total += price({n}) * quantity({n})" for n in range(16)]


def suite(seconds, failed=1):
    return (
        f"Exit code 1\nFAILED test_till.py::test_sum - assert 3 == 4\n{failed} failed in {seconds}s"
    )


def edit(n):
    return "edit", {"path": "till.py", "new": f"rate = {n}"}, "The file has been updated."


def test_the_same_failure_is_noted_at_once_and_quoted():
    found = notes(*(bash("pytest", suite(seconds)) for seconds in (0.31, 0.29, 0.4, 0.5, 0.6)))
    assert list(found) == [1]
    assert '2 times in a row, apart from times and ids: "FAILED test_till.py::test_sum' in found[1]


@pytest.mark.parametrize(
    "volatile",
    [
        "took {n}.25 ms",
        "real 0m{n}.013s",
        "at 2026-01-05T10:00:0{n}Z",
        "<Till object at 0x7f3a9c0{n}>",
        "job {n}f0e8400-e29b-41d4-a716-44665544000{n}",
        '"request_id": "req_ab{n}"',
        "pid={n}041",
    ],
)
def test_times_and_ids_do_not_make_a_result_new(volatile):
    found = notes(*(bash("report", f"No rows match.\n{volatile.format(n=n)}") for n in (1, 2, 3)))
    assert list(found) == [2]
    assert "3 times in a row, apart from times and ids" in found[2]


def test_a_time_that_is_the_answer_is_new():
    assert notes(*(("now", {}, f"2026-01-05T10:00:0{n}Z") for n in range(6))) == {}


def test_a_remark_does_not_make_a_call_new_but_a_description_to_save_does():
    looks = [bash("ls dist", "app.js", description=why) for why in ("List", "Check", "Look")]
    assert list(notes(*looks)) == [2]
    tickets = [("file", {"queue": "bugs", "description": f"Bug {n}"}, "ok") for n in range(6)]
    assert notes(*tickets) == {}


def test_one_error_under_varied_arguments_is_noted():
    tries = [bash(f"psql {flag}", REFUSED) for flag in ("-w", "-X", "-q", "-a", "-b")]
    found = notes(tries[0], bash("whoami", "ada"), *tries[1:])
    assert list(found) == [3]
    assert "exit code 2 and the same output 3 times in 4 steps" in found[3]
    assert 'role "report" does not exist' in found[3]
    assert "different arguments" in found[3]


def test_a_repeated_error_in_words_is_quoted_and_is_no_result_to_go_on_from():
    answer = "The patch was handed to the build service, which said:\nKeyError: 'insertions'\n" * 2
    [note] = notes(*[("patch", {"line": 7}, answer)] * 3).values()
    assert "3 times in a row: \"KeyError: 'insertions'\". Different arguments" in note


def test_a_refusal_in_words_alone_is_not_called_a_failure():
    answer = "Diese Suche ergab zu viele Treffer. " * 4
    [note] = notes(*(("search", {"q": q}, answer) for q in "abc")).values()
    assert "search has returned the same result 3 times in a row" in note


def test_a_short_answer_in_json_is_quoted_whole():
    [note] = notes(*[("get", {}, '{"name": "op-1", "rows": 0}')] * 3).values()
    assert '{"name": "op-1", "rows": 0}' in note


def test_calls_that_undo_each_other_are_named_as_repeats():
    [note] = notes(*[("set", {"hour": hour}, "Updated.") for hour in (9, 10)] * 3).values()
    assert "were made before, with the same results: set(10); set(9)." in note


@pytest.mark.parametrize("length", [2, 3, 5, 8])
def test_a_cycle_is_noted_once_by_its_third_time_round(length):
    [index] = notes(*[bash(f"step {n}", f"result {n}") for n in range(length)] * 4)
    assert 2 * length <= index < 3 * length


def test_a_cycle_of_read_failed_edit_and_failed_test_is_noted_once():
    cycle = [bash("show", "x = 1"), bash("fix", "Error: no match"), bash("test", "Error: 1 != 2")]
    assert list(notes(*cycle * 3)) == [4]


def test_running_in_a_finished_test_run_is_no_wait():
    result = "running 1 test\ntest rounds ... FAILED\n\ntest result: FAILED. 0 passed; 1 failed"
    found = notes(*[bash("cargo test", result)] * 3)
    assert list(found) == [2]
    assert "pause" not in found[2]


@pytest.mark.parametrize(
    "check",
    [
        bash("sleep 5 && curl localhost", "Exit code 7\ncurl: (7) Failed to connect"),
        ("get_job", {}, '{"status": "queued", "error": null}'),
        ("job_status", {}, "läuft noch"),
    ],
)
def test_a_wait_gets_one_soft_note(check):
    found = notes(*[check] * 12)
    assert list(found) == [5]
    assert "longer pause" in found[5]


def test_a_result_in_blocks_is_one_step_with_its_note_at_the_end():
    def attempt(n):
        fields = {"chunk_id": f"a{n}f", "wall_time_seconds": n / 7, "exit_code": 1}
        output = json.dumps(fields | {"output": "cat: taxes.py: No such file\n"})
        return (
            "exec",
            {"input": "go"},
            [f"Script completed\nWall time 0.{n} seconds\nOutput:\n", output],
        )

    found = notes(attempt(1), attempt(2))
    assert list(found) == [3]
    assert 'same output 2 times in a row: "cat: taxes.py: No such file"' in found[3]


def test_a_missing_file_is_a_failure_though_a_files_content_is_not():
    assert list(notes(*[("read_file", {"path": "a.py"}, "File not found: a.py")] * 2)) == [1]
    for content in ("Traceback (most recent call last):\nKeyError: 2\n", '{\n"error": "old"\n}'):
        assert notes(*[("read_file", {"path": "last_run.txt"}, content)] * 2) == {}


def look(n):
    return bash(f"wc {n}", f"{n} lines")


def record(n):
    return json.dumps({"id": n} | {f"option_{i}": "default" for i in range(30)}, indent=1)


INNOCENT = {
    "looking closer at what was read": [
        bash(f"show {n}", "\n".join(SOURCE[n:])) for n in (0, 4, 8, 12)
    ],
    "different failures": [("get", {"id": n}, f"Error: no user {n}") for n in range(14)],
    "one error now and then": [
        step for n in range(4) for step in (bash(f"psql {n}", REFUSED), *map(look, (n, n + 9)))
    ],
    "timings under other arguments": [
        bash(f"bench -j {n}", f"{'Export of all rows. ' * 6}Median: {80 // n} ms")
        for n in range(1, 7)
    ],
    "a measurement that is repeated": [
        bash("bench", "\n".join(f"the stage {s} takes {n}.5 ms" for s in "abcde")) for n in range(5)
    ],
    "progress on the last line": [
        bash("state", f"Copying rows\n[part {n} of 9]") for n in range(9)
    ],
    "progress in tags": [
        ("state", {}, f"<copy_id>7</copy_id>\n<rows_copied>{n}</rows_copied>") for n in range(9)
    ],
    "one stash after another": [
        bash("git stash drop", f"Dropped refs/stash ({n}a1f9c04e)") for n in range(5)
    ],
    "checks after each edit": [
        step
        for n in range(6)
        for step in (edit(n), bash("fmt", ""), bash("lint", "clean"), bash("pytest", suite(n)))
    ],
    "failures that dwindle": [bash("pytest", suite(1, failed)) for failed in (3, 2, 1)],
    "edits to one file": [edit(n) for n in range(12)],
    "a batch of records that are nearly alike": [("get", {"id": n}, record(n)) for n in range(12)],
    "a batch with one answer": [("track", {"id": n}, "delivered") for n in range(12)],
    "a batch with no errors": [bash(f"lint {n}", "Error count: 0") for n in range(12)],
    "silent commands in JSON": [
        bash(f"touch {n}", json.dumps({"chunk_id": "f" * 80, "exit_code": 0, "output": ""}))
        for n in range(6)
    ],
    "creations that differ only in their ids": [
        ("add", {"row": n}, f"Row {n}f0e8400-e29b-41d4-a716-446655440000 joins the queue. " * 2)
        for n in range(6)
    ],
    "a last value that changes": [
        bash("step()", f"Execution logs:\nticked\nLast output from code snippet:\n{n}")
        for n in range(6)
    ],
    "key presses": [("press_key", {"key": "Down"}, "Pressed Down")] * 12,
    "an echoed action": [("zoom", {"by": 2}, "Zoomed in")] * 12,
    "blocks of one result": [("states", {}, ["delivered"] * 14)],
    "parallel calls": [[bash("psql", REFUSED)] * 5],
    "a flag that says no error": [("call", {}, '{"isError": false}')] * 2,
    **{
        placeholder: [("fetch_more", {}, placeholder)] * 5
        for placeholder in ("[Old tool result content cleared]", "<MASKED>", "Old output omitted")
    },
}


@pytest.mark.parametrize("name", INNOCENT)
def test_ordinary_work_draws_no_note(name):
    assert notes(*INNOCENT[name]) == {}
