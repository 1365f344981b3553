import pytest

FLAG = "--openai-api-base"


def test_each_provider_with_a_key_goes_to_its_own_host(wrap, write):
    write(".aider.conf.yml", "api-key:\n  - deepseek=k")
    assert wrap("aider", "--anthropic-api-key", "k").variables == {
        "ANTHROPIC_BASE_URL": "<https://api.anthropic.com/v1>",
        "DEEPSEEK_API_BASE": "<https://api.deepseek.com>/beta",
    }


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("project/.env", "OPENAI_API_BASE=https://a.test/v1"),
        (".env", "AIDER_OPENAI_API_BASE=https://a.test/v1"),
        ("project/.aider.conf.yml", "openai-api-base: https://a.test/v1  # ours"),
        (".aider.conf.yml", "set-env: [OPENAI_API_BASE=https://a.test/v1]"),
    ],
)
def test_its_files_win_over_the_variable(wrap, write, file, content):
    write(file, content)
    planned = wrap("aider", "main.py", OPENAI_API_BASE="https://b.test/v1")
    assert planned.command == ["aider", FLAG, "<https://a.test>/v1", "main.py"]


def test_another_providers_url_in_a_dotenv_file_is_set_by_a_flag(wrap, write):
    write("project/.env", "ANTHROPIC_API_BASE=https://a.test")
    assert wrap("aider").command == ["aider", "--set-env", "ANTHROPIC_API_BASE=<https://a.test>"]
    write(".aider.conf.yml", "set-env: A=1")
    assert "would cancel set-env" in wrap("aider").reason


def test_a_model_of_an_unknown_host_is_named(wrap):
    assert "groq/llama" in wrap("aider", "--model", "groq/llama", OPENAI_API_KEY="k").warning


def test_the_variables_of_run_do_not_win_over_its_flag(run):
    planned = run("aider", FLAG, "https://a.test/v1", upstream="http://u")
    assert planned.command == ["aider", FLAG, "<https://a.test>/v1"]
    assert "OPENAI_BASE_URL" not in planned.variables
