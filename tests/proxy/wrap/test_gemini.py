import pytest

URL = "GOOGLE_GEMINI_BASE_URL"
GOOGLE = "<https://generativelanguage.googleapis.com>"


@pytest.fixture
def login(write):
    def choose(kind, **more):
        write(".gemini/settings.json", {"security": {"auth": {"selectedType": kind}}, **more})

    return choose


def test_a_key_alone_is_still_taken_for_a_key(wrap, write):
    write(".gemini/.env", "GEMINI_API_KEY=k")
    assert wrap("gemini").variables == {URL: GOOGLE, "GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key"}


def test_a_projects_dotenv_counts_only_where_it_is_trusted(wrap, write, login, tmp_path):
    login("gemini-api-key")
    write("project/.env", f"{URL}=https://a.test")
    assert "only once this folder is trusted" in wrap("gemini").reason
    write(".gemini/trustedFolders.json", {str(tmp_path / "sibling"): "TRUST_PARENT"})
    assert wrap("gemini").variables == {URL: "<https://a.test>"}
    assert wrap("gemini", **{URL: "https://b.test"}).variables == {URL: "<https://b.test>"}
    assert "trusted" in wrap("gemini", GEMINI_CLI_TRUST_WORKSPACE="false").reason


@pytest.mark.parametrize("kind", ["oauth-personal", "vertex-ai"])
def test_other_logins_are_left_alone(wrap, login, kind):
    login(kind)
    assert kind in wrap("gemini", GEMINI_API_KEY="k").reason


def test_its_sandbox_is_left_alone(wrap, login):
    login("gemini-api-key", tools={"sandbox": "docker"})
    assert "sandbox" in wrap("gemini", **{URL: "https://a.test"}).reason


def test_run_moves_it_only_to_an_upstream_that_was_given(run, login):
    login("gemini-api-key")
    assert run("gemini", upstream="http://u").variables[URL] == "<http://u>"
    assert run("gemini", OPENAI_BASE_URL="https://a.test").variables[URL] == GOOGLE
