import json
import random
import re

import pytest

from leadrope.policies.history.lines import Source
from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context, Earlier, purify

CODE = [f"    total_{n} = compute(values, {n}) + offset" for n in range(60)]
READ = Call("Read", '{"file_path": "/repo/src/sums.py"}')
TEST = Call("bash", '{"command": "make check"}')


def numbered(lines, first=1):
    return "\n".join(f"{n}\t{line}" for n, line in enumerate(lines, first))


def after(text, call, *earlier):
    sources = [Earlier(f"k{n}", Source(seen), *rest) for n, (seen, *rest) in enumerate(earlier)]
    return purify(text, Context(call, ref="abc123", earlier=sources))


def test_a_reread_becomes_what_changed_though_the_numbers_shifted():
    edited = [*CODE[:30], "    added = 1", *CODE[30:]]
    clean = after(numbered(edited), READ, (numbered(CODE), READ))
    assert clean.text.split("\n") == [
        "[leadrope: lines 1-30 same as in the earlier Read(sums.py) result]",
        "31\t    added = 1",
        "[leadrope: lines 32-61 same as lines 31-60 of that text]",
    ]
    assert clean.needs == ("k0",)
    assert not clean.lossy


def test_what_the_model_wrote_is_located_by_its_first_and_last_lines():
    write = Call(
        "Write", json.dumps({"file_path": "/repo/src/sums.py", "content": "\n".join(CODE)})
    )
    clean = after(numbered(CODE), READ, ("\n".join(CODE), write, True))
    assert clean.text.split("\n") == [
        f"1\t{CODE[0]}",
        "[leadrope: lines 2-59 same as in the content of your earlier Write(sums.py) call]",
        f"60\t{CODE[-1]}",
    ]


def test_a_reference_to_an_edit_says_which_of_its_texts_is_meant():
    old, new = "\n".join(CODE[:30]), "\n".join(CODE[30:])
    edit = Call("Edit", json.dumps({"file_path": "/repo/src/sums.py", "old": old, "new": new}))
    shown = after(numbered(CODE[30:]), READ, (f"{old}\n{new}", edit, True)).text
    assert "same as in the new of your earlier Edit(sums.py) call]" in shown


def test_one_of_many_results_is_named_by_its_opening_and_never_by_a_count():
    later = [(f"Page {n}", None) for n in range(2, 15)]
    clean = after("\n".join(CODE), None, ("\n".join(["Page 1", *CODE]), None), *later)
    assert 'the tool result that starts "Page 1 total_0' in clean.text


def test_a_first_reading_refers_neither_to_itself_nor_to_another_file():
    other = Call("Read", '{"file_path": "/repo/src/means.py"}')
    text = numbered(CODE * 2)
    assert after(text, READ, (numbered(CODE), other)).text == text


def test_files_of_one_name_are_told_apart_by_path():
    other = Call("Read", '{"file_path": "/repo/lib/sums.py"}')
    clean = after(numbered(CODE), READ, (numbered(CODE), READ), ("other lines", other))
    assert "Read(/repo/src/sums.py)" in clean.text


def test_numbers_that_two_files_share_cannot_locate_a_block_alone():
    both = numbered(["x"] * 60) + "\n" + numbered(CODE)
    assert CODE[0] in after(numbered(CODE), READ, (both, TEST)).text


def test_failures_and_totals_stay_in_a_repeated_run():
    run = "\n".join([*CODE[:30], "E   AssertionError: 1 != 2", *CODE[30:], "1 failed", "bye"])
    lines = after(run, TEST, (run, TEST)).text.split("\n")
    assert {"E   AssertionError: 1 != 2", "1 failed"} <= set(lines)
    assert len(lines) == 6


def test_a_diff_is_not_called_the_same_as_its_reverse():
    added, removed = ("@@ -1 +1 @@\n" + "\n".join(s + line for line in CODE) for s in "+-")
    assert after(added, TEST, (removed, TEST)).text == added


def test_rows_that_differ_in_a_leading_number_are_not_the_same():
    before, now = ("\n".join(f"{hour}:{line}" for line in CODE) for hour in (10, 11))
    assert after(now, TEST, (before, TEST)).text == now


def test_boilerplate_is_named_by_its_opening_unless_that_is_ambiguous():
    notice = "Results are provided without warranty, " + "and may change at any time, " * 8
    text = f"42\n{notice}"
    assert after(text, TEST, (f"7\n{notice}", TEST)).text.endswith('…" as before]')
    twins = (f"7\n{notice}", TEST), (f"8\n{notice} or not", READ)
    assert after(text, TEST, *twins).text.endswith("the earlier bash(make check) result]")


def test_json_with_a_repeated_part_still_parses():
    cat = Call("bash", '{"command": "cat a.json"}')
    before, now = (json.dumps([*CODE, last], indent=1) for last in "ab")
    assert after(now, cat, (before, cat)).text == now


def test_with_no_history_offered_a_file_is_whole():
    assert after(numbered(CODE * 2), READ).text == numbered(CODE * 2)


def expand(shown, original):
    """Follow the references as a reader would, using only lines that are in view."""
    visible = dict(line.split("\t", 1) for line in shown.split("\n") if line[0] != "[")
    lines = []
    for line in shown.split("\n"):
        if line[0] != "[":
            lines.append(line.split("\t", 1)[1])
            continue
        first, last = map(int, re.findall(r"lines (\d+)-(\d+)", line)[-1])
        above = line.endswith("above]")
        lines += [visible[str(n)] if above else original[n - 1] for n in range(first, last + 1)]
    return lines


@pytest.mark.parametrize("seed", range(40))
def test_following_the_references_gives_the_file_back(seed):
    rng = random.Random(seed)
    fresh = [f"    log_{n}(values, level={n}, flush=True)" for n in range(20)]
    edited = list(CODE)
    for _ in range(5):
        at, start = rng.randrange(len(edited)), rng.randrange(12)
        edited[at : at + rng.randrange(4)] = rng.choice([CODE, fresh, [""] * 14])[start:][:12]
    shown = after(numbered(edited), READ, (numbered(CODE), READ)).text
    assert "[leadrope" in shown
    assert expand(shown, CODE) == edited


@pytest.mark.parametrize("changed", [0, 10, 19])
@pytest.mark.parametrize("state", ["shipped", "failed"])
def test_a_row_in_view_keeps_its_column_names(changed, state):
    rows = [{"id": n, "title": f"parcel number {n} of the order", "state": n} for n in range(20)]
    rows[5]["state"] = state
    order = {"note": "n" * 150, "address": "a" * 250, "rows": rows}
    first = purify(json.dumps(order), Context()).text
    rows[changed]["title"] = "another"
    shown = after(json.dumps(order), TEST, (first, TEST)).text
    assert "same as in" in shown
    assert shown.index("as rows of id,title,state:") < shown.index("another")
