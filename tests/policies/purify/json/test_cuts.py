import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadrope.policies.history.messages import Call
from leadrope.policies.purify import Context, purify
from leadrope.policies.purify.json.cuts import spare_links

HOME = "https://api.x.test/users/ada"
PAGES = ("followers", "following", "events", "repos", "gists")
USER = {"login": "ada", "node_id": "MDQ6VXNl", "url": HOME, "html_url": "https://x.test/ada"}
USER |= {"bio": "Writes programs for engines. " * 9}
USER |= {f"{page}_url": f"{HOME}/{page}" for page in PAGES}
NOTES = "".join(f"- change number {n}\n" for n in range(200))


def shown(value, arguments="{}", recallable=True):
    context = Context(Call("get", arguments), ref="abc123", recallable=recallable)
    clean = purify(json.dumps(value, indent=2), context)
    assert clean.lossy == ("ref=abc123" in clean.text)
    return clean.text


def test_an_index_of_endpoints_goes_and_the_objects_own_links_and_ids_stay():
    text = shown(USER)
    assert "followers" not in text
    assert all(kept in text for kept in (HOME, "https://x.test/ada", "MDQ6VXNl", "ref=abc123"))


def test_nothing_is_cut_if_the_way_back_is_to_call_an_api_again():
    assert f"{HOME}/followers" in shown(USER, recallable=False)


def test_a_field_that_the_call_names_stays():
    assert f"{HOME}/followers" in shown(USER, '{"fields": "followers_url"}')


@pytest.mark.parametrize(
    "value",
    [
        {"title": "v1", "body": NOTES},
        [{"author": n, "body": f"{n}\n{NOTES}"} for n in range(3)],
        [{"name": f"f{n}", "patch": f"{n}\n{NOTES}", "body": ""} for n in range(3)],
        [{"title": f"v{n}", "body": f"{n}\n{NOTES}"} for n in range(3)],
    ],
    ids=["one record", "comments", "patches", "a catalogue"],
)
def test_text_that_is_there_to_be_read_is_whole(value):
    assert "leadrope_recall" not in shown(value)


KEYS = ["url", "a_url", "b_url", "c_url", "avatar_url", "title"]
VALUES = st.sampled_from(
    [None, HOME, f"{HOME}/a", "https://other.test/a", "Tides of the far coast"]
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.sampled_from(KEYS), VALUES, min_size=5), max_size=4))
def test_a_key_goes_from_every_record_or_from_none(records):
    links = spare_links(records, "")
    for record, key in links:
        del record[key]
    assert not any(key in record for _, key in links for record in records)
