import pytest

CONFIG = ".codex/config.toml"
PROVIDERS = """
[model_providers]
a = { base_url = "https://a.test/v1" }
b = { base_url = "https://b.test/openai" }
"""
CHATGPT = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": {"id_token": "t"}}
TO_OPENAI = 'openai_base_url="<https://api.openai.com>/v1"'
TO_CHATGPT = 'openai_base_url="<https://chatgpt.com>/backend-api/codex"'


@pytest.mark.parametrize(
    ("login", "command", "override"),
    [
        ({"OPENAI_API_KEY": "k"}, [], TO_OPENAI),
        (CHATGPT, ["resume", "--last"], TO_CHATGPT),
        (CHATGPT, ["exec", "Hi"], TO_OPENAI),
    ],
)
def test_its_login_chooses_the_host(wrap, write, login, command, override):
    write(".codex/auth.json", login)
    planned = wrap("codex", *command, CODEX_API_KEY="k", OPENAI_BASE_URL="https://ignored.test")
    assert planned.command == ["codex", "-c", override, *command]


@pytest.mark.parametrize(
    ("config", "flags", "provider"),
    [
        ('model_provider = "a"', [], "a"),
        ('model_provider = "a"', ["-p", "work"], "b"),
        ('model_provider = "a"', ["-pwork", "--config=model_provider=a"], "a"),
        ('profile = "old"\nprofiles.old.model_provider = "b"', [], "b"),
    ],
)
def test_profiles_and_flags_choose_the_provider(wrap, write, config, flags, provider):
    write("elsewhere/config.toml", config + PROVIDERS)
    write("elsewhere/work.config.toml", 'model_provider = "b"')
    write(f"project/{CONFIG}", 'model_provider = "one that a project may not choose"')
    command = wrap("codex", *flags, CODEX_HOME="../elsewhere").command
    key = f'model_providers.{provider}.base_url="<https://{provider}.test>/'
    assert any(word.startswith(key) for word in command)


def test_the_override_follows_the_users_own_and_precedes_the_prompt(wrap):
    own = "codex", "exec", "-c", "openai_base_url='https://a.test/v1'"
    added = "-c", 'openai_base_url="<https://a.test>/v1"'
    assert wrap(*own, "--", "-c").command == [*own, *added, "--", "-c"]


def test_a_local_model_is_followed(wrap):
    planned = wrap("codex", "--oss", "--local-provider", "lmstudio")
    assert planned.variables == {"CODEX_OSS_BASE_URL": "<http://localhost:1234>/v1"}


@pytest.mark.parametrize(
    ("config", "flags", "reason"),
    [
        ('cli_auth_credentials_store = "keyring"', [], "depends on its login"),
        ('model_provider = "amazon-bedrock"', [], "no base_url that can be changed"),
        ('chatgpt_base_url = "https://a.test"', [], "chatgpt_base_url is set"),
        ("model = gpt", [], "config.toml is malformed"),
        ("", ["--cloud"], "another machine"),
    ],
)
def test_what_cannot_be_followed_is_said(wrap, write, config, flags, reason):
    write(CONFIG, config)
    write(".codex/auth.json", CHATGPT)
    planned = wrap("codex", *flags)
    assert reason in planned.reason
    assert planned.command == ["codex", *flags]


def test_run_moves_it_only_to_an_upstream_that_was_given(run, write):
    assert run("codex", upstream="http://u").command[2] == 'openai_base_url="<http://u>/v1"'
    inferred = run("codex", "exec", CODEX_API_KEY="k", ANTHROPIC_BASE_URL="https://a.test")
    assert inferred.command[2] == TO_OPENAI
    write(".codex/auth.json", CHATGPT)
    assert run("codex", upstream="http://u").command[2] == TO_CHATGPT
