"""A passing test is counted whatever its name or runner, and no other test is."""

import random
import subprocess
import sys

import pytest

from leadrope.policies.purify import Context, purify

CONTEXT = Context(ref="abc123", recallable=True)
WORDS = ["keeps", "an error", "failed", "(Müller, 東京)", "a=b; c", "[2-None]", "the cart", "3rd"]
# How each runner writes a test that passed, and one that did not.
RUNNERS = {
    "pytest": ("t.py::test[{0}] PASSED   [ 40%]", "t.py::test[{0}] XFAIL   [ 40%]"),
    "xdist": (
        "t.py::test[{0}] \n[gw1] [ 40%] PASSED t.py::test[{0}] ",
        "t.py::test[{0}] \n[gw0] [ 40%] SKIPPED t.py::test[{0}] ",
    ),
    "jest": ("    ✓ {0} (3 ms)", "    ✕ {0} (3 ms)"),
    "mocha": ("    ✔ {0}", "    - {0}"),
    "tap": ("# Subtest: {0}\nok 7 - {0}\n  ---\n  duration_ms: 0.2\n  ...", "ok 7 - {0} # SKIP"),
    "go": ("=== RUN   {0}\n--- PASS: {0} (0.00s)", "=== RUN   {0}\n--- FAIL: {0} (0.00s)"),
    "go packages": ("ok  \tshop/{0}\t(cached)", "FAIL\tshop/{0}\t[build failed]"),
    "cargo": ("test {0} ... ok", "test {0} ... ignored"),
    "gradle": ("CartTest > {0} PASSED\n", "CartTest > {0} NOT PASSED\n"),
    "dotnet": ("  Passed {0} [< 1 ms]", "  Skipped {0} [1 ms]"),
    "googletest": ("[ RUN      ] {0}\n[       OK ] {0} (0 ms)", "[  FAILED  ] {0} (0 ms)"),
    "ctest": ("9/99 Test #9: {0} .....   Passed    0.01 sec", "9/99 Test #9: {0} ...***Timeout"),
    "xctest": ("Test Case '{0}' passed (0.001 seconds).", "Test Case '{0}' failed (0.1 seconds)."),
    "a slow one": ("  ✓ {0} (3 ms)", "  ✓ {0} (9300 ms)"),
}


@pytest.mark.parametrize("prefix", ["", "2025-03-03T09:15:00.1234567Z ", "web-1  | "])
@pytest.mark.parametrize("runner", RUNNERS)
def test_passes_are_counted_and_the_others_stay(runner, prefix):
    rng, (usual, odd) = random.Random(1), RUNNERS[runner]
    names = [" ".join([f"case{n}", *rng.choices(WORDS, k=rng.randrange(5))]) for n in range(300)]
    tests = [(odd if n % 100 == 50 else usual).format(name) for n, name in enumerate(names)]
    tests = ["\n".join(line and prefix + line for line in test.split("\n")) for test in tests]
    text = "\n".join([*tests, "297 passed"])
    shown = purify(text, CONTEXT).text
    assert all(test.strip().split("\n")[-1] in shown for test in tests[50::100])
    assert shown.endswith("297 passed")
    assert len(shown) < len(text) / 5


def test_failures_stay_where_they_outnumber_the_passes():
    lines = [f"test_cart_{n} {'FAILED' if n % 50 < 30 else 'PASSED'}" for n in range(300)]
    shown = purify("\n".join(lines), CONTEXT).text
    assert "omitted" in shown
    assert all(line in shown for line in lines if "FAILED" in line)


def test_a_real_run_keeps_its_skip_its_failure_and_its_total(tmp_path):
    bodies = dict.fromkeys(range(150), "pass") | {70: "self.skipTest('kein Netz')", 90: "1 / 0"}
    tests = "".join(f" def test_{name}(self): {body}\n" for name, body in bodies.items())
    (tmp_path / "test_a.py").write_text(f"import unittest\nclass T(unittest.TestCase):\n{tests}")
    command = [sys.executable, "-m", "unittest", "-v"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    shown = purify(output, CONTEXT).text
    assert all(kept in shown for kept in ("'kein Netz'", "test_90", "ZeroDivision", "Ran 150"))
    assert len(shown) < len(output) / 4


@pytest.mark.parametrize("runner", ["go", "xdist"])
def test_the_start_of_a_failure_stays_though_its_name_passes_in_another_suite(runner):
    usual, odd = RUNNERS[runner]
    tests = [(odd if n == 130 else usual).format(f"case{n % 50}") for n in range(300)]
    assert tests[130] in purify("\n".join(tests), CONTEXT).text


@pytest.mark.parametrize("prefix", ["", "web-1  | "])
def test_what_stays_keeps_the_heading_that_it_stands_under(prefix):
    suites = [f"PASS {n}.test.js\n  suite {n}" for n in range(20)]
    tests = "".join(f"\n    ✓ keeps the whole of order {n} in the cart" for n in range(9))
    lines = "\n".join(suite + tests for suite in suites).split("\n")
    shown = purify("\n".join(prefix + line for line in lines), CONTEXT).text
    assert "omitted" in shown
    assert all(suite in shown.replace(prefix, "") for suite in suites)
