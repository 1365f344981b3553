import json

import pytest

INLINE = "OPENCODE_CONFIG_CONTENT"
FILES = (  # from the weakest to the strongest
    ".config/opencode/opencode.json",
    "project/opencode.json",
    "project/src/opencode.jsonc",
    "project/.opencode/opencode.json",
)


def urls(planned):
    providers = json.loads(planned.variables[INLINE])["provider"]
    return {name: provider["options"]["baseURL"] for name, provider in providers.items()}


def at(url, **more):
    return {"provider": {"anthropic": {"options": {"baseURL": url}}}, **more}


def test_only_providers_in_use_are_named_and_its_scripts_get_no_variable(wrap, write):
    write(".local/share/opencode/auth.json", {"google": {"type": "api", "key": "k"}})
    planned = wrap("opencode", ANTHROPIC_API_KEY="k")
    assert list(planned.variables) == [INLINE]
    assert urls(planned) == {
        "anthropic": "<https://api.anthropic.com>/v1",
        "google": "<https://generativelanguage.googleapis.com>/v1beta",
    }


@pytest.mark.parametrize("count", range(1, len(FILES) + 1))
@pytest.mark.parametrize("arguments", [["src"], ["run", "--dir", "src", "Hi"]])
def test_the_strongest_config_wins_over_the_variable(wrap, write, count, arguments):
    write("project/src/main.py", "")
    for number, file in enumerate(FILES[:count], 1):
        write(file, "// Ours\n" + json.dumps(at(f"https://{number}.{{env:ZONE}}/v1"))[:-1] + ",}")
    planned = wrap("opencode", *arguments, ZONE="test", ANTHROPIC_BASE_URL="https://0.test/v1")
    assert urls(planned) == {"anthropic": f"<https://{count}.test>/v1"}


def test_the_users_own_inline_config_is_kept(wrap):
    planned = wrap("opencode", **{INLINE: json.dumps(at("https://a.test", share="disabled"))})
    assert json.loads(planned.variables[INLINE]) == at("<https://a.test>", share="disabled")


@pytest.mark.parametrize(
    ("name", "provider", "login", "reason"),
    [
        ("openai", {}, "oauth", "tied to its host"),
        ("amazon-bedrock", {"options": {"baseURL": "https://a.test"}}, "api", "tied to its host"),
        ("groq", {}, "api", "set provider.groq.options.baseURL"),
        ("openai", {"options": {"baseURL": "{file:url}"}}, "api", "filled in from elsewhere"),
        ("openai", {"models": {"m": {"provider": {"api": "https://a.test"}}}}, "api", "their own"),
    ],
)
def test_a_provider_that_cannot_be_followed_is_named(wrap, write, name, provider, login, reason):
    write(FILES[0], {"provider": {name: provider}})
    write(".local/share/opencode/auth.json", {name: {"type": login}})
    planned = wrap("opencode", ANTHROPIC_API_KEY="k")
    assert list(urls(planned)) == ["anthropic"]
    assert reason in planned.warning


def test_under_run_it_gets_the_v1_that_its_scripts_must_not_get(run):
    planned = run("opencode", upstream="http://u", ANTHROPIC_API_KEY="k", OPENROUTER_API_KEY="k")
    assert planned.variables["ANTHROPIC_BASE_URL"] == "<http://u>"
    assert urls(planned) == {
        "anthropic": "<http://u>/v1",
        "openrouter": "<https://openrouter.ai>/api/v1",
    }
