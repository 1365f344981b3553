import re

import pytest

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context, purify

CONTEXT = Context(ref="abc123", recallable=True)
CHATTER = [f"INFO worker finished job {n} in 12 ms" for n in range(1000, 1400)]


def fold(lines, context=CONTEXT):
    return purify("\n".join(lines), context).text


def test_one_failure_among_thousands_of_passes_survives_with_the_totals():
    lines = [f"PASS tests/test_{n}.py::test_error_case" for n in range(3000)]
    lines[1399] = "FAIL tests/test_1399.py::test_total"
    shown = fold([*lines, "1 failed, 2999 passed", "exit code 1"]).split("\n")
    assert {lines[1399], "1 failed, 2999 passed", "exit code 1"} <= set(shown)
    assert len(shown) < 15


def test_every_line_is_shown_or_in_a_gap_numbered_as_in_the_original():
    body = "\n".join([*CHATTER[:200], "something odd", *CHATTER[200:]])
    text = f"<returncode>0</returncode>\n<output>\n{body}\n</output>"
    clean = purify(text, CONTEXT)
    original, rebuilt = text.split("\n"), []
    for line in clean.text.split("\n"):
        if gap := re.fullmatch(r"\[leadrope: lines (\d+)-(\d+) omitted .* ref=abc123\]", line):
            rebuilt += original[int(gap[1]) - 1 : int(gap[2])]
        else:
            rebuilt.append(line)
    assert rebuilt == original
    assert clean.lossy
    assert clean.text.count("leadrope_recall") == 1


def test_a_failure_block_stays_whole_even_where_it_quotes_the_log():
    block = ["AssertionError: logs differ", *(f"- {line}" for line in CHATTER[:40])]
    shown = fold([*CHATTER, *block, *CHATTER])
    assert "\n".join(block) in shown
    assert "omitted" in shown


@pytest.mark.parametrize(
    "odd",
    [
        "INFO worker skipped job 1200 in 12 ms",
        "INFO worker finished job 1200 in 98765 ms",
        "WARNING disk /dev/sda1 is nearly full",
    ],
)
def test_an_unusual_line_survives(odd):
    shown = fold([*CHATTER[:200], odd, *CHATTER[200:]])
    assert odd in shown
    assert "omitted" in shown


def test_a_bad_status_is_unusual_though_only_its_digits_differ():
    lines = [f'10.0.0.1 - - "GET /items/{n} HTTP/1.1" 200 17' for n in range(1000, 1300)]
    lines[150] = lines[150].replace(" 200 ", " 503 ")
    shown = fold(lines)
    assert lines[150] in shown
    assert lines[100] not in shown


@pytest.mark.parametrize(
    "row",
    [
        "2025-01-01 10:00:00,sensor,INFO,{n}",
        "2025-01-01 10:00:00 boiler temperature {n}",
        "| order {n} | PASSED | shipped today |",
        "PASS,customer number {n},approved",
        "✓ included in the plan number {n}",
    ],
)
def test_rows_of_data_are_not_a_log(row):
    lines = [row.format(n=n) for n in range(300)]
    assert fold(lines) == "\n".join(lines)


def test_lines_that_the_agent_searched_for_all_stay():
    grep = Context(Call("bash", '{"command": "grep finished server.log"}'))
    assert fold(CHATTER, grep) == "\n".join(CHATTER)


def test_a_timestamp_stays_where_its_second_changes_and_on_failures():
    start = ["00.1Z first", "00.2Z second", "00.3Z error: third", "01.0Z fourth"]
    lines = [f"2025-01-01T10:00:{end}" for end in (*start, *(f"02.0Z {c}" for c in CHATTER))]
    first, legend, *rest = fold(lines).split("\n")
    assert [first, *rest[:3]] == [lines[0], "second", lines[2], lines[3]]
    assert "timestamp" in legend


def test_equal_lines_are_counted_and_the_error_among_them_stays():
    waiting = ["waiting for the lock"] * 400
    clean = purify("\n".join([*waiting, "ERROR gave up"]), CONTEXT)
    assert not clean.lossy
    assert clean.text.split("\n") == [
        waiting[0],
        "[leadrope: the line above occurs 400 times in a row]",
        "ERROR gave up",
    ]


def test_a_short_test_run_is_folded_only_where_recall_can_undo_it():
    lines = [f"ok  \texample.test/shop/package{n}\t(cached)" for n in range(25)]
    assert fold(lines).split("\n")[1].startswith("[leadrope: lines 2-24 omitted (no failures);")
    assert fold(lines, Context()) == "\n".join(lines)


def test_banners_shrink_in_a_test_run_only():
    banner = f"{'=' * 30} FAILURES {'=' * 30}"
    assert fold([banner, "boom"]) == "=== FAILURES ===\nboom"
    assert fold([title := banner.replace("FAILURES", "Menu")]) == title
