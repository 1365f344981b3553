from tiktoken_ext import openai_public

from leadrope.proxy.support import tokens


def test_text_is_split_as_tiktoken_splits_it(monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    assert tokens.encoding()._pat_str == openai_public.o200k_base()["pat_str"]


def test_a_saving_that_the_sample_misses_is_still_found():
    # The sample of the original falls on its plain stretches, and that of the rewrite does not.
    before = ("the " * 25 + "x7Q!" * 225) * 10
    after = "x7Q!" * 1_500
    assert tokens.count(before) < tokens.count(after)
    assert tokens.saving(before, after) == tokens.exact(before) - tokens.exact(after) > 0
