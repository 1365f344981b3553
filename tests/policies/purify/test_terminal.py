import pytest

from leadrope.policies.purify import Context
from leadrope.policies.purify.terminal import purify

CONTEXT = Context(ref="abc123")


def test_a_progress_bar_keeps_its_last_state_and_any_that_says_something_else():
    frames = [f"get {n:3}%|{'#' * (n // 10):10}|" for n in range(101)]
    frames[40] = "retrying at 40%"
    shown = purify("\r".join(frames) + "\ndone", CONTEXT).text
    assert "retrying at 40%\rget 100%|##########| [leadrope: 98 earlier states" in shown
    assert shown.endswith("ref=abc123]\ndone")


@pytest.mark.parametrize("row", ["crate,{}%", "2024 {}%", "01/02/2024,{}"])
def test_rows_that_end_in_a_bare_cr_stay(row):
    text = "\r".join(row.format(n * 37 % 100) for n in range(90))
    assert purify(text, CONTEXT).text == text


@pytest.mark.parametrize(
    "text",
    [
        "wait \x1b[31m10\x1b[m\x1b[32m25\x1b[m seconds",
        "eth0 \x1b[32meth1\x1b[0m eth2",
        "412\x1b[6C96\x1b[4Cindexer",
        "\x1b]8;;https://x.test/report\x07the report\x1b]8;;\x07",
        "\x1b[9mMonday\x1b[0m Tuesday",
        "\x1b[31mdisk\x1b[0m\n" * 9 + "disk",
    ],
)
def test_what_only_colour_says_stays(text):
    assert purify(text, CONTEXT).text == text


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[31mFAILED\x1b[0m \x1b[1mtest_a\x1b[0m\x1b[K", "FAILED test_a"),
        ("\x1b[32mbereit\x1b[0m " * 9, "bereit " * 9),
    ],
)
def test_colour_goes_where_the_words_say_as_much(raw, shown):
    assert purify(raw, CONTEXT).text == shown


def test_one_colour_that_says_something_keeps_them_all():
    green, red = "\x1b[32m●\x1b[0m", "\x1b[31m●\x1b[0m"
    text = "\n".join(f"{red if n == 9 else green} \x1b[1mnode\x1b[0m" for n in range(90))
    assert purify(text, CONTEXT).text == text


def test_highlighted_code_loses_all_its_colours_under_a_marker_or_none():
    text = "total \x1b[33m=\x1b[39m 1\x1b[33m;\x1b[39m\n\x1b[31m1 failed\x1b[0m"
    clean = purify(text, CONTEXT)
    assert clean.text == f"total = 1;\n1 failed\n{CONTEXT.cut('colour codes removed')}\n"
    assert clean.lossy
    assert purify(text, Context(oversized=False)).text == text
