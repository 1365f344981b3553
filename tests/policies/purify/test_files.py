import json

import pytest

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context, purify
from leadrope.policies.purify.files import is_file_view
from tests.support.agent import page, passing_log


def shell(command):
    return Context(Call("bash", json.dumps({"command": command})))


def numbered(count, separator="\t"):
    return "".join(f"{n:6}{separator}    value_{n} = 1\r\n" for n in range(1, count + 1))


@pytest.mark.parametrize(
    "command",
    [
        "wc -l a.py && cat a.py",
        "cd src; sed -n '1,40p' a.py 2>/dev/null",
        "awk 'NR>10' a.py",
        "cat a.py build.log",
        "docker exec web cat /etc/app/settings",
        "ssh box 'sed -n 1,90p app.conf'",
        "jq . package.json",
        'const r = await tools.exec_command({cmd: "cat settings"}); text(r.output)',
        "git -C repo diff HEAD~1",
        "for f in *.py; do head -5 $f; done",
        ["bash", "-lc", "nl -ba a.py"],
        "python -c \"print(open('a.json').read())\"",
    ],
)
def test_commands_that_show_a_file(command):
    assert is_file_view("text", shell(command))


@pytest.mark.parametrize(
    "command",
    [
        "pytest | tail -20",
        "cat <<'EOF' > a.py\nx = 1\nEOF",
        "sed -i s/a/b/ a.py",
        "tail -n 500 server.log",
        "git status",
    ],
)
def test_commands_that_do_not(command):
    assert not is_file_view("text", shell(command))


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("Read", True),
        ("mcp__fs__read_text_file", True),
        ("getFileContents", True),
        ("read_webpage", False),
        ("search", False),
    ],
)
def test_tools_are_known_by_name(tool, expected):
    assert is_file_view("text", Context(Call(tool, "{}"))) is expected


@pytest.mark.parametrize("text", [numbered(3), "--- a\n+++ b\n@@ -1,2 +1,2 @@\n-a\n+b"])
def test_gutters_and_diffs_are_known_without_a_call(text):
    assert is_file_view(text, Context())


@pytest.mark.parametrize("separator", ["\t", "→"])
def test_only_the_padding_of_a_gutter_shrinks(separator):
    expected = "".join(f"{n}{separator}    value_{n} = 1\r\n" for n in range(1, 121))
    assert purify(numbered(120, separator), Context(Call("Read", "{}"))).text == expected


@pytest.mark.parametrize(
    ("text", "context"),
    [
        (numbered(120), shell("cat table.tsv")),
        (numbered(20), shell("nl -ba a.py | head -20")),
        ("names = {\n     1: 'a',\n     2: 'b',\n     3: 'c',\n}", Context()),
    ],
    ids=["numbers in the file", "short excerpt", "indentation"],
)
def test_padding_that_may_be_copied_stays(text, context):
    assert purify(text, context).text == text


def test_a_call_that_names_a_file_and_gets_its_like_has_read_it():
    text = json.dumps([{"id": n, "name": "x"} for n in range(50)], indent=2)
    assert purify(text, shell("./dump conf/pools.json")).text == text
    assert purify(text, shell("curl https://example.com/api/pools")).kind == "json"


@pytest.mark.parametrize(
    "address",
    [
        "https://raw.example.test/shop/main/index.html",
        "https://code.example.test/shop/-/raw/main/index.html",
        "https://code.example.test/shop/blob/main/index.html?raw=true",
        "https://example.test/static/Page.vue",
    ],
)
def test_a_file_is_whole_when_it_is_downloaded(address):
    for context in (
        shell(f"curl -s {address}"),
        Context(Call("fetch", json.dumps({"url": address}))),
    ):
        assert purify(page(), context).text == page()
    assert purify(page(), shell("curl https://example.rs/index.html")).kind == "html"


def test_a_test_run_is_folded_and_the_diff_after_it_is_whole():
    diff = "diff --git a/out b/out\n@@ -1,99 +1,99 @@\n" + " test_golden PASSED\n" * 99
    clean = purify(f"{passing_log()}\n{diff}", shell("make check"))
    assert clean.kind == "log"
    assert clean.text.endswith(f"\n{diff}")


@pytest.mark.parametrize(
    "command", ["cat fixtures/*.json", "cat reply.golden", "find . -name 'r*' | xargs cat"]
)
def test_a_file_that_looks_like_a_tools_wrapping_arrives_whole(command):
    text = json.dumps({"id": 7, "content": 'One "line".\n' * 100})
    assert purify(text, shell(command)).text == text
