from leadrope.policies.purify import Context
from leadrope.policies.purify.search import purify


def results(*pages):
    return "\n\n".join(
        f"{number}. [On {page}](https://tides.test/{page}?gclid=1)\n"
        f"Date published: May 4, 2021\n\n"
        f"A long enough sentence that tells all about the {page} tide."
        for number, page in enumerate(pages, 1)
    )


def test_a_hit_keeps_its_title_address_date_and_snippet():
    assert purify(results("neap", "spring", "king"), Context()).text.split("\n")[:2] == [
        "1. On neap https://tides.test/neap?gclid=1 May 4, 2021",
        "A long enough sentence that tells all about the neap tide.",
    ]


def test_a_page_that_two_queries_found_is_referred_to_with_whatever_is_new():
    again = results("ebb", "neap", "king").replace("the king tide", "a different matter")
    text = purify(f"{results('neap', 'spring', 'king')}\n\n{again}", Context()).text
    assert "2. On neap (link and text given earlier)\n" in text
    assert text.endswith(
        "(link given earlier)\nA long enough sentence that tells all about a different matter."
    )


def test_two_pages_with_one_title_both_keep_their_address():
    text = results("a", "b", "a").replace("On a", "Home").replace("On b", "Home")
    assert purify(text, Context()).text.count(" https://tides.test/") == 3


def test_a_list_of_links_and_a_report_are_not_search_results():
    assert purify("1. [a](https://x.test/a)\n" * 5, Context()) is None
    assert purify(results("a", "b", "c"), Context(report=True)) is None
