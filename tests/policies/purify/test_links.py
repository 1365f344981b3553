from leadrope.policies.purify import Context
from leadrope.policies.purify.links import purify


def test_no_word_of_prose_is_cut_however_long():
    assert purify("The water moved past the shore and on to the sea. " * 2000, Context()) is None


def test_links_to_one_site_become_relative():
    clean = purify('[Tide](https://www.x.test/tide "tide") ' * 12, Context())
    assert not clean.lossy
    assert clean.text.split("\n") == [
        "[leadrope: links that start with / are on https://www.x.test]",
        "[Tide](/tide) " * 12,
    ]


def test_a_link_in_code_stays_as_written():
    link = "[Tide](https://www.x.test/tide)"
    text = purify(f"{link} " * 12 + f"`{link}`\n```\n{link}\n```", Context()).text
    assert text.count(link) == 2
