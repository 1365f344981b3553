"""The index of a long text."""

import random

import pytest

from leadrope.policies.handoff.search import Searchable


@pytest.mark.parametrize("alphabet", ["a", "ab", "abcdefgh \n", "账本退款。"])
def test_a_search_gives_what_str_find_gives(alphabet):
    rng = random.Random(1)
    text = "".join(rng.choices(alphabet, k=20_000)) * 3
    searchable = Searchable(text)
    for _ in range(500):
        place, start = rng.randrange(len(text)), rng.choice([0, rng.randrange(len(text))])
        passage = text[place : place + rng.randint(1, 80)] + rng.choice(["", alphabet[-1]])
        assert searchable.find(passage, start) == text.find(passage, start)
