from leadrope.policies.messages import Call
from leadrope.policies.purify import Context, purify


def shown(lines, context=None):
    return purify("\n".join(lines), context or Context()).text.split("\n")


def test_every_hit_keeps_its_number_and_text_under_its_own_file():
    hits = [(f"src/m{n // 100}.py", 3 * n, f"\tcall({n})") for n in range(400)]
    rebuilt, file = [], ""
    for line in filter(None, shown(f"{file}:{n}:{text}" for file, n, text in hits)):
        number, colon, text = line.partition(":")
        if colon:
            rebuilt.append((file, int(number), text))
        else:
            file = line
    assert rebuilt == hits


def test_context_joins_its_hit_and_a_lone_hit_stays_apart():
    lines = ["/repo/a-1-b.py-4-x", "a-1-b.py:5:y", "--", "a-1-b.py:9:z", "c.py:2:w"]
    assert shown(lines) == ["/repo/a-1-b.py", "4-x", "5:y", "--", "9:z", "", "c.py:2:w"]


def test_times_are_not_hits():
    lines = ["2025/01/01T10:15:00 start", "2025/01/01T10:16:00 stop"]
    assert shown(lines) == lines


def test_a_long_listing_names_each_folder_once_and_keeps_its_order():
    names = [f"f{n}.py" for n in range(30)]
    lines = [*(f"/repo/src/{name}" for name in names), "/repo/src/my notes.txt", "/repo/z.py"]
    legend, *rest = shown(lines)
    assert legend.startswith("[leadrope")
    assert rest == [f"/repo/src/: {' '.join(names)}", *lines[-2:]]


def test_what_the_agents_code_printed_keeps_its_shape():
    lines = [f"/repo/src/f{n}.py" for n in range(30)]
    assert shown(lines, Context(Call("python_interpreter", "print(paths)"))) == lines


def test_a_recursive_listing_joins_names_unless_one_has_a_space():
    lines = [".:", "a", "b", "", "./a:", "x.py", "y.py", "", "./b:", "my notes", "z"]
    assert shown(lines) == [*lines[:4], "./a: x.py y.py", *lines[7:]]


def test_columns_lose_their_padding_and_names_keep_theirs():
    row = "-rw-r--r--  1 root root    129 Oct  4  2024 two  spaces"
    assert (
        shown(["total 8", row, row, ""])[1] == "-rw-r--r-- 1 root root 129 Oct 4 2024 two  spaces"
    )
