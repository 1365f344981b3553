import pytest

from leadrope.policies.purify import Context
from leadrope.policies.purify.links import without_tracking
from leadrope.policies.purify.prose import purify


def test_no_word_of_prose_is_cut_however_long():
    assert purify("The water moved past the shore and on to the sea. " * 2000, Context()) is None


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
