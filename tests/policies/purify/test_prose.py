import pytest

from leadrope.policies.messages import Call
from leadrope.policies.purify import Context
from leadrope.policies.purify.links import without_tracking
from leadrope.policies.purify.prose import purify

FILLER = " ".join(
    f"The {a} water moved past the {b} shore and on towards the {c} sea."
    for a in ("cold", "grey", "slow", "deep", "dark", "calm", "high", "thin")
    for b in ("long", "bare", "flat", "near", "far", "wet", "old", "low")
    for c in ("open", "wide", "warm", "salt", "next")
)


def buried(text):
    return f"{FILLER}\n{text}\n{FILLER}"


@pytest.mark.parametrize(
    "sentence",
    [
        "The ferry was sold to a man from Tromsø that year.",
        "The crossing cost as much as 1,250 in the winter.",
        "The order can be found under the id ab_cd in the book.",
        "The valve must stay closed while the pump is on.",
        "The lighthouse was painted again in the spring of that year.",
    ],
)
def test_long_prose_keeps_facts_cautions_and_what_was_asked(sentence):
    text = f"{FILLER} {sentence} {FILLER}"
    clean = purify(text, Context(call=Call("visit", '{"goal": "lighthouse"}'), ref="abc123"))
    assert sentence in clean.text
    assert clean.lossy
    assert len(clean.text) < len(text) / 4
    assert clean.text.split("\n")[0].endswith("repeating the call shows everything, ref=abc123]")


def test_rows_and_code_in_long_prose_stay():
    rows = "\n".join(["| the same | row of a table that is long enough to be prose |" * 3] * 9)
    code = f"```\n{FILLER[:500]}\n```"
    assert f"{rows}\n{code}" in purify(buried(f"{rows}\n{code}"), Context()).text


@pytest.mark.parametrize("context", [Context(report=True), Context(failed=True)])
def test_reports_and_failures_are_never_thinned(context):
    assert purify(buried(""), context) is None


def test_prose_of_ordinary_length_is_left_alone():
    assert purify(FILLER, Context()) is None


def test_an_inline_image_is_cut_in_place():
    clean = purify(f"Before ![](data:image/png;base64,{'QUJD' * 500}) after", Context(ref="r"))
    assert clean.lossy
    assert clean.text.startswith("Before ![](data:image/png;base64,[leadrope: 2000 characters cut")
    assert clean.text.endswith("ref=r]) after")


def test_links_to_one_site_become_relative():
    clean = purify('[Tide](https://www.x.test/tide "tide") ' * 12, Context())
    assert not clean.lossy
    assert clean.text.split("\n") == [
        "[leadrope: links that start with / are on https://www.x.test]",
        "[Tide](/tide) " * 12,
    ]


@pytest.mark.parametrize(
    ("address", "short"),
    [
        ("/a?utm_source=x&id=1#top", "/a?id=1#top"),
        ("/a?fbclid=x", "/a"),
        ("/a?q=utm_source=x", "/a?q=utm_source=x"),
        ("/a?utm_source=x&Signature=abc", "/a?utm_source=x&Signature=abc"),
    ],
)
def test_only_tracking_parameters_are_removed(address, short):
    assert without_tracking(address) == short
