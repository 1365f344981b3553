import pytest

from leadrope.proxy.upstream import Upstream

RELEASED = {"OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"}


def test_each_provider_goes_to_its_own_host(wrap):
    assert wrap("python", "agent.py").variables == {
        "OPENAI_BASE_URL": "<https://api.openai.com>/v1",
        "OPENAI_API_BASE": "<https://api.openai.com>/v1",
        "ANTHROPIC_BASE_URL": "<https://api.anthropic.com/v1>",
        "GOOGLE_GEMINI_BASE_URL": "<https://generativelanguage.googleapis.com>",
        "OLLAMA_HOST": "<http://127.0.0.1:11434>",
    }


@pytest.mark.parametrize(
    ("name", "had", "gets"),
    [
        ("OPENAI_BASE_URL", "https://a.test/llm/?t=7\r", "<https://a.test>/llm/?t=7"),
        ("OPENAI_BASE_URL", "http://me:pw@[::1]:8/v1", "<http://me:pw@[::1]:8>/v1"),
        ("ANTHROPIC_API_URL", "https://a.test/anthropic", "<https://a.test>/anthropic"),
        ("OLLAMA_HOST", "0.0.0.0", "<http://127.0.0.1:11434>"),
    ],
)
def test_a_base_url_keeps_its_host_and_its_exact_path(wrap, name, had, gets):
    planned = wrap("app", **{name: had})
    assert planned.variables[name] == gets
    assert "pw" not in planned.plan.variables[name]


def test_two_ways_to_one_host_stay_apart(wrap):
    variables = wrap("app", OPENAI_BASE_URL="http://a@h", OPENAI_API_BASE="https://b@h").variables
    assert variables["OPENAI_BASE_URL"] == "<http://a@h>"
    assert variables["OPENAI_API_BASE"] == "<https://b@h>"


def test_no_variable_is_added_that_would_win_over_one_that_is_set(wrap):
    assert "OPENAI_BASE_URL" not in wrap("app", OPENAI_API_BASE="https://a.test/v1").variables


@pytest.mark.parametrize("file", [".env", "project/.env.local", "project/src/.env"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_host_in_a_dotenv_file_is_neither_hidden_nor_guessed_at(wrap, write, file, encoding):
    write("project/src/app.py", "")
    write(file, 'export OPENAI_API_BASE="https://a.test/v1"\r\n'.encode(encoding))
    planned = wrap("python", "src/app.py")
    assert not planned.variables.keys() & {"OPENAI_BASE_URL", "OPENAI_API_BASE"}
    assert "ANTHROPIC_BASE_URL" in planned.variables
    assert f"{file} gives OPENAI_API_BASE another host" in planned.warning


@pytest.mark.parametrize(
    ("name", "key", "variable", "is_its_own"),
    [
        ("OPENAI_API_KEY", "sk-proj-made-up", "OPENAI_BASE_URL", True),
        ("OPENAI_API_KEY", "sk-madeT3BlbkFJup", "OPENAI_BASE_URL", True),
        ("OPENAI_API_KEY", "sk-or-v1-made-up", "OPENAI_BASE_URL", False),
        ("ANTHROPIC_AUTH_TOKEN", "sk-made-up", "ANTHROPIC_BASE_URL", False),
        ("GEMINI_API_KEY", "AIza-made-up", "GOOGLE_GEMINI_BASE_URL", True),
    ],
)
def test_no_host_is_assumed_for_an_exported_key_that_is_anothers(
    wrap, name, key, variable, is_its_own
):
    planned = wrap("app", **{name: key})
    assert (variable in planned.variables, name not in planned.warning) == (is_its_own,) * 2
    assert key not in planned.warning
    assert variable in wrap("app", **{name: key, variable: "https://a.test"}).variables


def test_a_profile_of_anthropics_sdk_is_not_overridden(wrap, write):
    write(".config/anthropic/configs/work.json", {"base_url": "https://a.test"})
    assert "ANTHROPIC_BASE_URL" not in wrap("app").variables


@pytest.mark.parametrize("name", ["OPENAI_BASE_URL", "OLLAMA_HOST"])
def test_a_variable_that_holds_no_url_is_left_alone(wrap, name):
    planned = wrap("app", **{name: "a.test:port"})
    assert name not in planned.variables
    assert f"{name} is not an http:// or https:// URL" in planned.warning


def test_an_agents_scripts_get_no_variable_that_they_would_not_have_had(wrap):
    variables = wrap(
        "codex", "exec", CODEX_API_KEY="k", ANTHROPIC_BASE_URL="https://a.test"
    ).variables
    assert variables == {"ANTHROPIC_BASE_URL": "<https://a.test>"}


def test_run_redirects_nothing_new_for_another_command(run):
    planned = run("python", "codex", upstream="http://u", GEMINI_API_KEY="k")
    assert (planned.variables.keys(), planned.command) == (RELEASED, ["python", "codex"])


OPENAI = {"OPENAI_BASE_URL", "OPENAI_API_BASE"}
ANTHROPIC = {"ANTHROPIC_BASE_URL"}


@pytest.mark.parametrize(
    ("upstream", "had", "redirected"),
    [
        ("", {"OPENAI_BASE_URL": "https://a.test/v1"}, OPENAI),
        ("", {"OPENAI_API_BASE": "https://a.test/v1"}, OPENAI),
        ("", {"ANTHROPIC_BASE_URL": "https://a.test"}, ANTHROPIC),
        ("", {"ANTHROPIC_BASE_URL": "https://api.anthropic.com/v1"}, ANTHROPIC),
        ("", {"OLLAMA_HOST": "a.test"}, {"OLLAMA_HOST"}),
        ("", {"OLLAMA_HOST": "0.0.0.0"}, RELEASED),
        ("https://api.openai.com/v1", {}, OPENAI),
        ("https://api.anthropic.com", {}, ANTHROPIC),
        ("https://api.anthropic.com/v1/", {}, ANTHROPIC | OPENAI),
        ("https://generativelanguage.googleapis.com/v1beta/openai", {}, OPENAI),
        ("https://a.test", {"OPENAI_BASE_URL": "https://a.test/v1"}, OPENAI),
        ("http://localhost:11434", {}, RELEASED),
    ],
)
def test_run_sends_no_key_to_another_providers_host(run, upstream, had, redirected):
    assert run("app", upstream=upstream, **had).variables.keys() == redirected


def test_run_keeps_an_agents_key_from_an_upstream_that_is_another_providers(run):
    codex = run("codex", "exec", upstream="https://api.anthropic.com", CODEX_API_KEY="k")
    assert codex.command[2] == 'openai_base_url="<https://api.openai.com>/v1"'
    gemini = run("gemini", upstream="https://api.openai.com/v1", GEMINI_API_KEY="k")
    assert "googleapis" in gemini.variables["GOOGLE_GEMINI_BASE_URL"]


def test_run_takes_an_agent_to_its_own_provider_and_not_to_anothers_gateway(run):
    planned = run("claude", OPENAI_BASE_URL="https://a.test/v1")
    assert planned.variables["ANTHROPIC_BASE_URL"] == "<https://api.anthropic.com/v1>"


@pytest.mark.parametrize(
    ("command", "at"),
    [(["/opt/bin/codex"], 1), (["codex.cmd"], 1), (["npx", "-y", "@openai/codex@latest"], 3)],
)
def test_an_agent_is_known_by_its_program_or_its_package(wrap, command, at):
    assert wrap(*command, "exec", "A task " * 99, CODEX_API_KEY="k").command[at] == "-c"


@pytest.mark.parametrize("path", ["/v1/messages", "/messages"])
async def test_anthropics_own_host_serves_clients_that_add_v1_and_those_that_do_not(wrap, path):
    plan = wrap("node", "agent.js").plan
    async with Upstream(plan.destination(plan.variables["ANTHROPIC_BASE_URL"])) as upstream:
        assert str(upstream.url(path)) == "https://api.anthropic.com/v1/messages"
