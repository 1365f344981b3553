import pytest

from leadrope.policies.purify import Context, purify

ROWS = [(n, "" if n == 4 else f"two  words {n}", "open") for n in range(1, 20)]


def cells(text):
    return [[cell.strip() for cell in row.split("|")] for row in text.split("\n") if "|" in row]


@pytest.mark.parametrize(
    "row", ["| {:3} | {:60} | {} |", " {:3} | {:60} | {}"], ids=["mysql", "psql"]
)
def test_a_table_loses_its_padding_and_keeps_every_cell(row):
    rule = f"-----+{'-' * 62}+-----"
    text = "\n".join([row.format("id", "note", "state"), rule, *(row.format(*r) for r in ROWS)])
    shown = purify(text, Context()).text
    assert cells(shown) == cells(text)
    assert len(shown) < len(text) / 2


def test_padding_stays_where_it_alone_shows_which_cell_is_empty():
    text = "\n".join(f"{n:<9}{note.replace('  ', ' '):60}{state}" for n, note, state in ROWS)
    assert purify(text, Context()).text == text
