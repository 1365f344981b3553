from tiktoken_ext import openai_public

from leadrope.proxy.support import tokens


def test_text_is_split_as_tiktoken_splits_it(monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    assert tokens.encoding()._pat_str == openai_public.o200k_base()["pat_str"]
