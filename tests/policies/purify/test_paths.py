import json

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context, hits, listings


def shown(lines, context=None):
    text, context = "\n".join(lines), context or Context()
    clean = hits.purify(text, context) or listings.purify(text, context)
    return (clean.text if clean else text).split("\n")


def shell(command):
    return Context(Call("bash", json.dumps({"command": command})), ref="abc123")


def test_every_hit_keeps_its_number_and_text_under_its_own_file():
    found = [(f"src/m{n // 100}.py", 3 * n, f"\tcall({n})") for n in range(400)]
    rebuilt, file = [], ""
    for line in filter(None, shown(f"{file}:{n}:{text}" for file, n, text in found)):
        number, colon, text = line.partition(":")
        if colon:
            rebuilt.append((file, int(number), text))
        else:
            file = line
    assert rebuilt == found


def test_context_joins_its_hit_and_a_lone_hit_stays_apart():
    lines = ["/repo/a-1-b.py-4-x", "a-1-b.py:5:y", "--", "a-1-b.py:9:z", "c.py:2:w"]
    assert shown(lines) == ["/repo/a-1-b.py", "4-x", "5:y", "--", "9:z", "", "c.py:2:w"]


def test_times_are_not_hits():
    lines = ["2025/01/01T10:15:00 start", "2025/01/01T10:16:00 stop"]
    assert shown(lines) == lines


def test_paths_stay_whole():
    lines = [f"/repo/src/f{n}.py" for n in range(30)]
    assert shown(lines) == lines


def test_what_the_agents_code_printed_keeps_its_shape():
    lines = [f"-rw-r--r--  1 root root    129 Oct  4  2024 f{n}.py" for n in range(30)]
    assert shown(lines, Context(Call("python_interpreter", "print(listing)"))) == lines


def test_a_recursive_listing_joins_names_unless_one_has_a_space():
    lines = [".:", "a", "b", "", "./a:", "x.py", "y.py", "", "./b:", "my notes", "z"]
    assert shown(lines, shell("ls -R")) == [*lines[:4], "./a: x.py y.py", *lines[7:]]


def test_columns_lose_their_padding_and_names_keep_theirs():
    row = "-rw-r--r--  1 root root    129 Oct  4  2024 two  spaces"
    assert shown(["total 8", row, row, ""])[1].split(" 129 ") == [
        "-rw-r--r-- 1 root root",
        "Oct  4  2024 two  spaces",
    ]


def tree(*folders):
    sections = ([f"{folder}:", *(f"file{n}.py" for n in range(50)), ""] for folder in folders)
    return [".:", "src", "", *(line for section in sections for line in section)]


def test_a_long_tree_keeps_its_upper_levels_however_deep_they_start():
    upper = [f"./src/main/java/p{n}" for n in range(6)]
    text = "\n".join(shown(tree(*upper, *(f"{p}/inner" for p in upper)), shell("ls -R")))
    assert f"6 folders omitted, all as deep as {upper[0]}/inner or deeper" in text
    assert all(f"{folder}: file0.py" in text for folder in upper)
    assert "inner:" not in text


def test_a_name_with_a_space_is_whole_whatever_the_form_of_the_date():
    for date in ("Oct  4  2024", "2024-10-04 09:30", " 4. Okt 09:30", "10月  4 09:30"):
        rows = [f"-rw-r--r-- 1 root root  {n}00 {date} Scan {n}.png" for n in range(1, 9)]
        assert all(f"Scan {n}.png" in "\n".join(shown(rows)) for n in range(1, 9))
