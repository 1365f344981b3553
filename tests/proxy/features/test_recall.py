"""What the recall tool answers."""

import re

import pytest

from leadrope.policies.recall import PAGE, page
from tests.support import agent
from tests.support.clients import Chat, recalling

LOG = "".join(f"row {n} of the ledger\n" for n in range(1, 2_001))


def rows(answer):
    return dict(re.findall(r"^([\d.]+):(.*)", answer, re.M))


def all_pages(text, query=""):
    lines = ["1-"]
    while lines:
        answer = page(text, query, lines[0])
        assert len(answer) < PAGE + 200
        yield answer
        lines = re.findall(r'More follows: lines="(.*?)"', answer)


@pytest.mark.parametrize(
    "lines", ["10-12", "10–12", "10:12", "10 to 12", "L10-L12", "10..12", "[10, 12]", " 10 - 12 "]
)
def test_a_range_is_read_however_the_model_spells_it(lines):
    assert rows(page(LOG, lines=lines)) == {str(n): f"row {n} of the ledger" for n in (10, 11, 12)}


@pytest.mark.parametrize(
    ("lines", "numbers"), [("7", ["7"]), ("1999-", ["1999", "2000"]), ("0-1", ["1"])]
)
def test_a_range_may_be_one_line_or_open_or_reach_outside(lines, numbers):
    assert list(rows(page(LOG, lines=lines))) == numbers


def test_a_request_that_finds_nothing_says_so():
    nothing = "The original has 2000 lines. Nothing in it matches."
    assert page(LOG, lines="3000-4000") == page(LOG, "zebra") == nothing
    assert '"10-40"' in page(LOG, lines="the rest")


def test_a_query_gives_the_best_lines_and_their_neighbours():
    assert list(rows(page(LOG, "ROW 1370 of"))) == ["1369", "1370", "1371"]
    assert list(rows(page(LOG, "ledger entry 1370"))) == ["1369", "1370", "1371"]


def test_a_query_keeps_to_the_lines_that_are_named():
    assert list(rows(page(LOG, "row 13", "130-131"))) == ["130", "131"]


@pytest.mark.parametrize("query", ["", "ledger"])
def test_the_pages_add_up_to_the_original(query):
    pages = list(all_pages(LOG, query))
    assert len(pages) > 3
    assert "".join(f"{row}\n" for each in pages for row in rows(each).values()) == LOG
    assert ("with the same query" in pages[0]) == bool(query)


def test_one_huge_line_is_paged_in_pieces():
    line = ",".join(f'{{"id":{n}}}' for n in range(9_000))
    pages = list(all_pages(line))
    assert "".join(piece for each in pages for piece in rows(each).values()) == line
    assert "goes on, with no break" in pages[0]


@pytest.mark.parametrize("offset", [50_000, 49_995, 49_999])
def test_a_query_finds_a_phrase_in_one_huge_line_even_across_pieces(offset):
    answer = page("x" * offset + "needle in hay" + "x" * 50_000, "needle in hay")
    assert "needle in hay" in "".join(rows(answer).values())
    assert len(answer) < 2_500


@pytest.mark.parametrize("spelling", ["{}", "ref={}", "ref={}]", " `{}` "])
async def test_a_ref_is_found_with_what_a_model_copies_around_it(proxy, spelling):
    client = Chat(proxy)
    await client.step("fetch", agent.page(), url="a")

    def recall(request, body):
        say = recalling(lines=[401, 401])(request, body)
        say.calls[0][1]["ref"] = spelling.format(say.calls[0][1]["ref"])
        return say

    await client.ask(recall)
    assert list(rows(client.shown()[-1])) == ["401"]
