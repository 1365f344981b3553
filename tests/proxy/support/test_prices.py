import pytest
from genai_prices import Usage as TheirUsage
from genai_prices import calc_price
from genai_prices.data_snapshot import get_snapshot

from leadrope.proxy.settings import SettingsError
from leadrope.proxy.settings.loading import load
from leadrope.proxy.support.prices import Prices, price_of
from leadrope.proxy.support.usage import Usage


@pytest.mark.parametrize(
    "model", ["claude-sonnet-4-5", "claude-opus-5-5", "gpt-5.4", "gpt-6.1-sol"]
)
@pytest.mark.parametrize("length", [9_000, 200_000, 200_001, 272_000, 272_001])
@pytest.mark.parametrize("tier", ["", "flex", "fast"])
def test_kept_rates_give_what_the_library_would(model, length, tier):
    hour = 1_000 * model.startswith("claude")
    usage = Usage(length, 700, 4_000, 3_000, cache_write_1h=hour, searches=2, tier=tier)
    theirs = TheirUsage(
        input_tokens=length,
        output_tokens=700,
        cache_read_tokens=4_000,
        cache_write_tokens=3_000,
        cache_write_1h_tokens=hour,
        web_searches=2,
    )
    wanted = calc_price(theirs, model, price_context={"service_tier": tier, "speed": tier})
    assert Prices().of(model, usage).of(usage) == pytest.approx(float(wanted.total_price))


@pytest.mark.parametrize(
    ("name", "model", "premium"),
    [
        ("claude-opus-5-5[1m]", "claude-opus-5-5", 1),
        ("vertex_ai/claude-opus-5-5@default", "claude-opus-5-5", 1),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5", 1),
        ("bedrock/converse/eu.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 1.1),
        ("arn:aws:bedrock:us-east-1:1:x/us.anthropic.claude-sonnet-4-6", "claude-sonnet-4-6", 1.1),
        ("openrouter/anthropic/claude-sonnet-4.6:nitro", "claude-sonnet-4-6", 1),
        ("azure/gpt-5.4", "gpt-5.4", 1),
        ("litellm_proxy/GPT-5", "gpt-5", 1),
        ("models/gemini-2.5-flash", "gemini-2.5-flash", 1),
        ("qwen/qwen3-coder:free", "gpt-5", 0),
    ],
)
def test_a_gateway_or_cloud_id_has_a_price(name, model, premium):
    assert price_of(name).input == pytest.approx(premium * price_of(model).input)


@pytest.mark.parametrize(
    "name", ["gpt-oss:20b", "me/deepseek-r1:8b", "ollama/deepseek-r1", "openrouter/auto", ""]
)
def test_a_local_model_or_a_router_has_none(name):
    assert price_of(name) is None


def test_a_known_host_has_its_own_prices():
    assert price_of("qwen/qwen3-coder") is None
    assert Prices().of("qwen/qwen3-coder", upstream="https://openrouter.ai/api/v1").input > 0


def test_an_old_request_has_the_price_of_its_day():
    long, january_2026 = Usage(300_000), 1_768_000_000
    then = Prices().of("claude-opus-4-6", long, at=january_2026)
    assert then.input == 2 * Prices().of("claude-opus-4-6", long).input


def test_made_up_names_are_not_remembered_by_the_library():
    before = len(get_snapshot()._provider_misses)
    assert not any(price_of(f"made-up-{n}") for n in range(20))
    assert len(get_snapshot()._provider_misses) == before


def configured(tmp_path, line):
    (tmp_path / "c.toml").write_text(f"[prices]\n{line}\n")
    return load(tmp_path / "c.toml").all_prices()


def test_an_own_price_wins_under_any_name_and_keeps_the_usual_cache_ratios(tmp_path):
    prices = configured(tmp_path, '"gpt-5" = { input = 10, output = 20 }')
    price = prices.of("azure/gpt-5", answered_by="gpt-5-2025-08-07")
    assert (price.input, price.output, price.cache_read) == pytest.approx((1e-5, 2e-5, 1e-6))
    assert price.window == price_of("gpt-5").window
    assert price_of("gpt-5").input < price.input


def test_an_unlisted_claude_caches_as_others_do(tmp_path):
    price = configured(tmp_path, "claude-new = { input = 8, output = 40 }").of("claude-new[1m]")
    assert price.of(Usage(2_000_000, 0, 1_000_000, 1_000_000)) == pytest.approx(0.8 + 10)
    assert price.of(Usage(1_000_000, 0, 0, 1_000_000, 1_000_000)) == pytest.approx(16)


def test_a_model_can_be_priced_like_another(tmp_path):
    prices, flex = configured(tmp_path, 'ours = { like = "gpt-5.4" }'), Usage(9, tier="flex")
    assert prices.of("ours", flex) == Prices().of("gpt-5.4", flex)


@pytest.mark.parametrize(
    ("rates", "cause"),
    [
        ("input = 1", "needs either input and output, or like alone"),
        ('like = "gpt-5", input = 1, output = 1', "needs either"),
        ('like = "gtp-5"', "'gtp-5' has no list price"),
        ("input = -1, output = 1", "prices.ours.input: should be greater"),
    ],
)
def test_a_bad_price_is_named(tmp_path, rates, cause):
    with pytest.raises(SettingsError, match=cause):
        configured(tmp_path, f"ours = {{ {rates} }}")


@pytest.mark.parametrize(
    ("asked", "answered", "listed"),
    [
        ("team-gpt-5", "gpt-5", "gpt-5"),
        ("gpt-5-mini", "gpt-5", "gpt-5"),
        ("claude-opus-5-5", "deepseek-v4-pro", "deepseek-v4-pro"),
        ("eu.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", "eu.anthropic.claude-opus-4-6-v1"),
        ("ollama/deepseek-r1", "deepseek-r1", ""),
        ("gpt-5", "Qwen3-8B-Q4_K_M.gguf", ""),
    ],
)
def test_the_model_that_answers_sets_the_price(asked, answered, listed):
    assert Prices().of(asked, answered_by=answered) == price_of(listed)


def test_a_local_server_has_only_the_operators_prices():
    assert Prices().of("gpt-5", local=True) is None
    assert Prices({"gpt-5": {"input": 1, "output": 2}}).of("gpt-5", local=True).output == 2e-6


@pytest.mark.parametrize("alias", ["our-opus", "our-claude", "prod"])
@pytest.mark.parametrize(
    ("dialect", "answered", "read"),
    [("anthropic", "", 0.1), ("chat", "", 1), ("chat", "claude-opus-5-5", 0.05)],
)
def test_an_alias_does_not_decide_what_the_cache_costs(alias, dialect, answered, read):
    prices = Prices({alias: {"input": 5, "output": 25}})
    price = prices.of(alias, dialect=dialect, answered_by=answered or alias)
    assert price.cache_read / price.input == pytest.approx(read)


@pytest.mark.parametrize(
    ("model", "terms", "factor"),
    [("claude-opus-5-5", {"region": "us"}, 1.1), ("gemini-3.5-flash", {"tier": "flex"}, 0.5)],
)
def test_a_region_or_tier_scales_the_price_of_tokens(model, terms, factor):
    plain, scaled = Usage(9_000, 500, 4_000), Usage(9_000, 500, 4_000, **terms)
    wanted = factor * price_of(model).of(plain)
    assert Prices().of(model, scaled).of(scaled) == pytest.approx(wanted)
