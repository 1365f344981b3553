from leadrope.proxy.support.cache import Cache


def test_writing_one_key_again_and_again_evicts_nothing():
    cache = Cache(100_000)
    cache.put("kept", 1, 1_000)
    for value in range(1_000):
        cache.put("rewritten", value, 1_000)
    assert cache.get("kept") == 1
