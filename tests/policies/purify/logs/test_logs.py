import json
import random
import re

import pytest

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context, purify

CONTEXT = Context(ref="abc123", recallable=True)
NAMES = [a + b + c for a in ("ka", "lo", "mi", "nu", "pe") for b in "rstvz" for c in "aeiouy"]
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
        if gap := re.fullmatch(r"\[leadrope: lines (\d+)-(\d+) omitted: .* ref=abc123\]", line):
            rebuilt += original[int(gap[1]) - 1 : int(gap[2])]
        else:
            rebuilt.append(line)
    assert rebuilt == original
    assert clean.lossy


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
        "2025-01-01 10:00 boiler temperature {n}",
        "| order {n} | PASSED | shipped today |",
        "PASS,customer number {n},approved",
        '    log.info("step {n} may take 30 ms")',
        "  - timeout of job {n}: 30s",
        "customer {n} owes an unpaid invoice",
        "INSERT INTO visits VALUES ({n}, '2025-01-01 10:00:00', 'seen at home');",
        '{{"at": "2025-01-01T10:00:00Z", "order": {n}, "state": "paid"}}',
    ],
)
def test_rows_of_data_are_not_a_log(row):
    lines = [row.format(n=n) for n in range(300)]
    assert "omitted" not in fold(lines)


def test_rows_under_a_heading_stay_though_a_log_comes_first():
    table = ["NAME   STATUS   AGE", *(f"{name}   Running   {n}s" for n, name in enumerate(NAMES))]
    shown = fold([*CHATTER, "", *table])
    assert "omitted" in shown
    assert shown.endswith("\n".join(table))


def test_lines_that_the_agent_searched_for_all_stay():
    grep = Context(Call("bash", '{"command": "grep finished server.log"}'))
    assert fold(CHATTER, grep) == "\n".join(CHATTER)


@pytest.mark.parametrize(
    ("cycle", "what"),
    [
        (["waiting for the lock"], "29 more copies of the line above"),
        (
            ["cart.py:7: UserWarning: no basket", "  warn(text)"],
            "29 more copies of the 2 lines above",
        ),
    ],
)
def test_equal_lines_are_counted_and_the_error_after_them_stays(cycle, what):
    marker = CONTEXT.omitted(range(len(cycle), 30 * len(cycle)), what)
    assert fold([*cycle * 30, "ERROR gave up"]).split("\n") == [*cycle, marker, "ERROR gave up"]


@pytest.mark.parametrize(
    "row",
    [
        "09:15:{s} {id} {status}",
        "[09:15:{s}.120] req-{id} {status}",
        "09:{s} {status} {id}",
        "2025-03-0{day} 09:15:{s},120 | INFO | shop.mail:send:41 - letter {id} was {status}",
        '10.0.0.{n} - - [0{day}/Mar/2025:09:15:{s} +0000] "GET /{path} HTTP/1.1" {status} {n}',
        '{{"t":"09:15:{s}","level":"info","msg":"{status}","at":"{path}","id":"{id}"}}',
        "09:15:{s} INFO [pool-{pool}] {verb} /{path}/{n} {status} in {ms}ms",
    ],
)
@pytest.mark.parametrize(("share", "longest"), [(0.01, 0.25), (0.3, 1)])
def test_a_log_folds_and_every_line_of_the_rarer_status_stays(row, share, longest):
    rng = random.Random(row)
    lines = [
        row.format(
            s=f"{at // 10:02}",
            day=1 + at // 500,
            id=f"{rng.getrandbits(48):012x}",
            n=rng.randrange(10, 250),
            ms=int(rng.expovariate(0.05)),
            pool=rng.randrange(4),
            verb=rng.choice(["GET", "PUT"]),
            path=rng.choice(NAMES[:60:9]),
            status="returned" if rng.random() < share else "accepted",
        )
        for at in range(600)
    ]
    shown = fold(lines)
    assert all(line in shown for line in lines if "returned" in line)
    assert len(shown) <= longest * len("\n".join(lines))


def test_an_empty_line_before_a_short_time_does_not_move_the_markers():
    lines = [f"09:{n // 9:02} INFO job {1000 + n} is done" if n % 20 else "" for n in range(300)]
    lines[150] = "09:16 INFO job 1150 is lost"
    shown = fold(lines)
    assert lines[150] in shown
    assert lines[105] not in shown


@pytest.mark.parametrize("took", ["{} ms", "{}ms", "{} s", "{}µs"])
def test_a_duration_is_no_status_however_few_its_values(took):
    durations = (took.format([5, 7, 9, 7, 5, 9, 6][n % 7]) for n in range(300))
    lines = [f"INFO job {1000 + n} is done in {each}" for n, each in enumerate(durations)]
    assert lines[21 * 7 + 6] not in fold(lines)


@pytest.mark.parametrize("usual", ["{}ms", "{}.25ms"])
def test_a_duration_in_minutes_and_seconds_is_not_like_one_in_milliseconds(usual):
    lines = [f"INFO job {1000 + n} is done in {usual.format(20 + n % 9)}" for n in range(300)]
    lines[150] = "INFO job 1150 is done in 1m20s"
    assert lines[150] in (shown := fold(lines))
    assert shown.count("\n") < 20


def test_the_peak_of_a_curve_stays():
    lines = [
        f"09:15:00 round {n} scored {9000 - (n - 170) ** 2 // 9 - (n != 170)}" for n in range(300)
    ]
    assert lines[170] in fold(lines)
    assert lines[100] not in fold(lines)


def test_a_very_long_list_in_a_timed_line_keeps_its_ends():
    shown = fold([f"09:15:00 running: {', '.join(NAMES)}"])
    marker = CONTEXT.cut("148 items of this list omitted")
    assert shown == f"09:15:00 running: {NAMES[0]}, {marker}, {NAMES[-1]}"


@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        ("09:15:{s} INFO 备份{n}已完成", "09:15:{s} INFO 备份{n}已中断"),
        ("09:15:{s} INFO заказ {n} отправлен", "09:15:{s} INFO заказ {n} потерян"),
        ('INFO lot {n} state="InStock"', 'INFO lot {n} state="WrittenOff"'),
        ("INFO node {name} left with code=0", "INFO node {name} left with code=3"),
        ("INFO node {name} drift 0.{n}", "INFO node {name} drift -0.{n}"),
        ("INFO sent {n} of {n} parcels", "INFO sent 1011 of {n} parcels"),
        ("INFO ledger is at entry {n}", "INFO ledger is at entry 1011"),
        ("check_{name} PASSED", "check_{name} NOT PASSED"),
        ("prüfung_{name} ... bestanden", "prüfung_{name} ... übersprungen"),
        ("check_{name}.....ok", "check_{name}.....nok"),
        ("ok {n} - {name}", "ok {n} - {name} # TODO later"),
        ("> Task :{name}:jar UP-TO-DATE", "> Task :{name}:jar NO-SOURCE"),
        ("Mar  3 09:15:{s} gate ntp[{n}]: clock is set", "Mar  3 09:15:{s} gate ntp[{n}]: no peer"),
        (
            "ci\tunit\t2025-03-03T09:15:{s}Z pass {name}",
            "ci\tunit\t2025-03-03T09:15:{s}Z hang {name}",
        ),
        ('{{"Action":"pass","Test":"{name}"}}', '{{"Action":"skip","Test":"{name}"}}'),
    ],
)
@pytest.mark.parametrize("places", [[70], range(20, 130, 17)], ids=["once", "seven times"])
def test_what_breaks_the_pattern_stays_and_the_rest_is_shortened(usual, rare, places):
    lines = [
        (rare if at in places else usual).format(n=1000 + at, s=f"{at // 3:02}", name=name)
        for at, name in enumerate(NAMES)
    ]
    shown = fold(lines)
    assert all(lines[at] in shown for at in places)
    assert len(shown) < 0.9 * len("\n".join(lines))


@pytest.mark.parametrize("seed", range(30))
def test_a_word_changed_anywhere_in_a_log_of_any_layout_stays(seed):
    rng = random.Random(seed)
    letters = rng.choice(["abcdefgh", "абвгдежз", "天地玄黄宇宙洪荒", "αβγδεζηθ"])
    words = ["".join(rng.choices(letters, k=5)) for _ in range(6)]
    gaps = rng.choices([" ", "=", ": ", "\t", "_", "/", '" "'], k=5)
    rows = [words[:5] for _ in range(200)]
    rows[rng.randrange(200)][rng.randrange(5)] = words[5]
    said = ("".join(map(str.__add__, row, gaps)) for row in rows)
    shown = fold(f"INFO {line} {rng.randrange(90)} ms" for line in said)
    assert words[5] in shown
    assert shown.count("\n") < 40


def test_a_marker_counts_each_shape_that_it_stands_for():
    lines = [f"INFO crate {n} was {'lent' if n % 2 else 'sold'}" for n in range(1000, 1600)]
    shown = fold(lines)
    for word in ("sold", "lent"):
        assert f'{300 - shown.count(f"was {word}")} contain "{word}"' in shown


def test_a_marker_names_the_status_of_its_lines_and_quotes_only_what_they_contain():
    rng, row = random.Random(1), '[09:15:{}] "GET /{} HTTP/1.1" {} {}'
    lines = [
        row.format(10 + n % 50, rng.choice(NAMES[:3]), 404 if n % 90 == 45 else 200, 900 + n)
        for n in range(400)
    ]
    markers = re.findall(r"lines (\d+)-(\d+) omitted: (.*)", fold(lines))
    assert markers
    for first, last, said in markers:
        omitted = lines[int(first) - 1 : int(last)]
        assert 'all contain "200"' in said
        for count, word in re.findall(r'(\d+) contain "(.*?)"', said):
            assert sum(word in line for line in omitted) == int(count)


@pytest.mark.parametrize(
    ("command", "row", "answer"),
    [
        ("mvn dependency:tree", "[INFO] +- org.example:{name}:jar:1.{n}:compile", "{name}"),
        ("make", "src/cart.c:{n}: warning: this cast drops a qualifier", "{n}"),
        ("git status", "\tmodified:   src/{name}.py", "{name}"),
    ],
)
def test_lines_that_are_each_an_answer_keep_what_differs(command, row, answer):
    values = [{"n": 1000 + 7 * n, "name": name} for n, name in enumerate(NAMES[:80])]
    context = Context(Call("bash", json.dumps({"command": command})), ref="a1", recallable=True)
    shown = fold([row.format(**each) for each in values], context)
    assert all(answer.format(**each) in shown for each in values)


def test_code_that_a_test_run_quotes_is_verbatim_and_its_passes_are_folded():
    code = [f"  {n} |     expect(cart.lines[{n}]).toEqual(stock[{n}]);" for n in range(10, 30)]
    shown = fold([*code, *(f"pass {name} (3 ms)" for name in NAMES)])
    assert shown.startswith("\n".join(code))
    assert "omitted" in shown


def test_a_stack_is_given_once_under_several_exceptions():
    frames = [
        f"\tat shop.{name}.Handler.{'run' * n}(Handler.java:9)" for n, name in enumerate(NAMES[:12])
    ]
    shown = fold(line for door in "ABC" for line in (f"Stuck: door {door}", *frames))
    assert all(f"Stuck: door {door}\n" in shown for door in "ABC")
    assert shown.count(frames[3]) == 1
    assert shown.count("a copy of the 12 indented lines at `Stuck: door A` above") == 2


def test_a_stack_keeps_the_frames_in_which_it_differs():
    shared = [f"\tat shop.{name}.Handler.run(Handler.java:9)" for name in NAMES[:12]]
    stacks = {door: [f"\tat Door.open{door}(Door.java:3)", *shared] for door in "ABC"}
    shown = fold(line for door in "ABC" for line in (f"Stuck: door {door}", *stacks[door]))
    assert all(f"Door.open{door}" in shown for door in "ABC")
    assert shown.count("a copy of the last 12 indented lines at `Stuck: door A` above") == 2


def test_a_stack_is_named_by_a_line_that_no_earlier_one_has():
    one, two = ([f'  File "{file}.py", line 9, in {name}' for name in NAMES[:9]] for file in "ab")
    shown = fold(line for frames in (one, two, two) for line in ("Traceback:", *frames, "Stuck"))
    assert f"a copy of the 9 indented lines at `{two[0].strip()}` above" in shown
    assert all(frame in shown for frame in (*one, *two))


@pytest.mark.parametrize(
    ("row", "usual", "rare"),
    [
        ("test integration::storefront::checkout::{name} ... {status}", "ok", "FAILED"),
        ("INFO the job for the module {name} ended with code {status}", "0", "1"),
        ("Running the integration check of the shop {name}/{status}", "gut", "kaputt"),
        ("Running the integration check of the shop {status}{name}", "+", "-"),
    ],
)
@pytest.mark.parametrize(("size", "count"), [(10, 3), (12, 5), (14, 7), (30, 7)])
def test_several_failures_in_a_short_run_all_stay(row, usual, rare, size, count):
    bad = range(2, 2 + count)
    names = NAMES[::5][:size]
    lines = [row.format(name=n, status=rare if at in bad else usual) for at, n in enumerate(names)]
    assert {lines[at] for at in bad} <= set(fold(lines).split("\n"))


def test_a_status_is_found_in_a_column_where_other_lines_have_names():
    paid = [
        f"INFO {n} payment {'bounced' if n % 4 else 'settled'} in 3 ms" for n in range(100, 132)
    ]
    seen = [f"INFO 7 visitor {name} in 3 ms" for name in NAMES[:90]]
    assert "apart from names" not in fold([*paid, *seen]).partition(seen[0])[0]


def test_an_expected_failure_among_passes_stays():
    lines = [f"{name} PASSED [{100 * n // len(NAMES):3}%]" for n, name in enumerate(NAMES, 1)]
    lines[70] = lines[70].replace("PASSED", "XFAIL")
    shown = fold(lines).split("\n")
    assert lines[70] in shown
    assert len(shown) < 10


def test_percentages_that_go_up_and_down_are_each_an_answer():
    lines = [f"{name} full [{n * 37 % 101:3}%]" for n, name in enumerate(NAMES)]
    assert fold([*lines, "last full [100%]"]).startswith("\n".join(lines))


@pytest.mark.parametrize(
    "line",
    [
        "\tmodified:   k8s/{0}.yaml",
        "Missing translation for key {0}",
        "Pending review by {0}",
        "  {1} Sat Jan 02 10:11:12 UTC 2027 com/shop/{0}.class",
        "✅ Total for {0}: {1} migrated",
    ],
)
def test_a_list_is_no_log_for_a_chance_likeness(line):
    lines = [line.format(name, 1000 + n) for n, name in enumerate(NAMES)]
    assert fold(lines) == "\n".join(lines)


def test_a_rarer_status_stays_before_a_full_stop():
    chance = random.Random(5)
    codes = [int(chance.random() < 0.3) for _ in range(300)]
    shown = fold([f"10:11:12 INFO job {n} ended with code {c}." for n, c in enumerate(codes)])
    assert (shown.count("code 1."), "omitted" in shown) == (sum(codes), True)


def test_each_of_a_few_zeros_stays():
    chance = random.Random(5)
    rows = [0 if n in (50, 99, 200) else chance.randint(1000, 9000) for n in range(300)]
    shown = fold([f"10:11:12 INFO shard {n} copied {own} rows" for n, own in enumerate(rows)])
    assert (shown.count(" 0 rows"), "omitted" in shown) == (3, True)


@pytest.mark.parametrize("news", ["lint ok, tests ❌", "37 errors", "coverage: 3.1%"])
def test_a_pass_that_says_more_stays(news):
    lines = [f"✓ {name}" for name in NAMES]
    lines[70] += f": {news}"
    assert (lines[70] in fold(lines), lines[71] in fold(lines)) == (True, False)
