import json
import re

import pytest

from leadrope.policies.purify import Context
from leadrope.policies.purify.snapshot import purify

PLAYWRIGHT = """\
### Page state
- list [ref=e1]:
  - listitem:
    - link "Home" [ref=e2] [cursor=pointer]:
      - /url: /home?utm_source=x
  - generic [ref=e3] [cursor=pointer]: Open
  - checkbox "Agree" [checked] [ref=e4]
  - textbox "Site" [ref=e5]: https://x.test/?utm_source=typed"""
DEVTOOLS = 'uid=1_0 RootWebArea "Shop" url="https://x.test/"\n' + "\n".join(
    f'  uid=2_{n} link "Item {n}" description="Item {n}" url="https://x.test/item/{n}"\n'
    f'    uid=3_{n} StaticText "Item {n}"'
    for n in range(10)
)


def test_wrappers_go_and_states_and_values_stay():
    assert purify(PLAYWRIGHT, Context()).text.split("\n") == [
        "### Page state",
        "list ref=e1",
        ' link "Home" ref=e2 url=/home?utm_source=x',
        " generic [ref=e3] [cursor=pointer]: Open",
        ' checkbox "Agree" [checked] [ref=e4]',
        ' textbox "Site" [ref=e5]: https://x.test/?utm_source=typed',
    ]


def test_every_uid_stays_without_recall():
    clean = purify(DEVTOOLS, Context())
    assert not clean.lossy
    assert re.findall(r"uid=\w+", clean.text) == re.findall(r"uid=\w+", DEVTOOLS)
    assert clean.text.split("\n")[1] == ' uid=2_0 link "Item 0" url=https://x.test/item/0'


def test_a_snapshot_cut_out_of_a_json_string_is_decoded_and_says_so():
    text = purify("Preview: " + json.dumps(DEVTOOLS)[:-30], Context()).text
    assert "escapes in this text are decoded" in text.split("\n")[0]
    assert '\n uid=2_5 link "Item 5" url=https://x.test/item/5\n' in text


def test_a_deep_tree_keeps_every_ref():
    text = "\n".join(f"{'  ' * depth}- generic [ref=e{depth}]" for depth in range(600))
    assert purify(text, Context()).text.count("ref=e") == 600


@pytest.mark.parametrize(
    "text",
    ["- milk\n- eggs\n- tea\n", "uid=0(root) gid=0(root)\n" * 9, json.dumps({"page": DEVTOOLS})],
    ids=["a list", "the id command", "whole JSON"],
)
def test_other_text_is_declined(text):
    assert purify(text, Context()) is None


def test_the_uids_of_labels_go_only_where_recall_has_them():
    clean = purify(DEVTOOLS, Context(ref="abc123", recallable=True))
    assert clean.lossy
    assert clean.text.split("\n")[0].endswith("ref=abc123]")
    assert re.findall(r"uid=\w+", clean.text) == re.findall(r"uid=[12]\w+", DEVTOOLS)
