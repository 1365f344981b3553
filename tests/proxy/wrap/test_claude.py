import json

import pytest

from leadrope.proxy.wrap import files
from leadrope.proxy.wrap.plan import Unsupervised

URL = "ANTHROPIC_BASE_URL"
FILES = (  # from the weakest to the strongest
    ".claude.json",
    ".claude/settings.json",
    "project/src/.claude/settings.json",
    "project/src/.claude/settings.local.json",
    "project/.claude/settings.local.json",
)


def test_by_default_it_goes_to_anthropic_and_keeps_its_tool_search(wrap):
    planned = wrap("claude", "--continue")
    assert planned.command == ["claude", "--continue"]
    assert planned.variables == {
        URL: "<https://api.anthropic.com/v1>",
        "ENABLE_TOOL_SEARCH": "true",
    }


@pytest.mark.parametrize("had", [{URL: "https://a.test"}, {"ENABLE_TOOL_SEARCH": "false"}])
def test_tool_search_is_not_forced_on_a_gateway_or_a_user(wrap, had):
    assert "ENABLE_TOOL_SEARCH" not in wrap("claude", **had).variables


@pytest.mark.parametrize("count", range(1, len(FILES) + 1))
def test_the_strongest_settings_file_wins_over_the_variable(wrap, write, count):
    for number, file in enumerate(FILES[:count], 1):
        write(file, {"env": {URL: f"https://{number}.test"}})
    planned = wrap("claude", folder="project/src", **{URL: "https://0.test"})
    assert planned.command[1] == "--settings"
    assert planned.files == {"settings.json": {"env": {URL: f"<https://{count}.test>"}}}


def test_a_worktree_has_the_local_settings_of_its_repository(wrap, write, tmp_path):
    write(FILES[-1], {"env": {URL: "https://a.test"}})
    write("branch/.git", f"gitdir: {tmp_path}/project/.git/worktrees/branch\n")
    assert wrap("claude", folder="branch").variables[URL] == "<https://a.test>"


def test_sources_that_it_is_told_to_skip_are_skipped(wrap, write):
    write(FILES[-1], {"env": {URL: "https://a.test"}})
    planned = wrap("claude", "--setting-sources", "user")
    assert planned.variables[URL] == "<https://api.anthropic.com/v1>"


@pytest.mark.parametrize("inline", [False, True])
def test_the_users_own_settings_flag_is_kept_and_its_key_stays_where_it_was(wrap, write, inline):
    own = {"model": "m", "env": {URL: "https://a.test/x", "ANTHROPIC_AUTH_TOKEN": "hunter2"}}
    write("project/own.json", own)
    planned = wrap("claude", f"--settings={json.dumps(own) if inline else 'own.json'}", "-p", "Hi")
    own["env"][URL] = "<https://a.test>/x"
    assert planned.files == ({} if inline else {"settings.json": own})
    assert [planned.command[1], *planned.command[3:]] == ["--settings", "-p", "Hi"]
    assert not inline or json.loads(planned.command[2]) == own
    assert ("hunter2" in str(planned.command)) == inline


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        (FILES[1], {"env": {"CLAUDE_CODE_USE_FOUNDRY": 1}}, "CLAUDE_CODE_USE_FOUNDRY is set"),
        (FILES[1], {"env": {"HTTPS_PROXY": "http://p.test"}}, "name an HTTP proxy"),
        (FILES[1], '{"env": {"KEY": hunter2}}', "settings.json is malformed"),
        (".claude/remote-settings.json", {"env": {URL: "https://a.test"}}, "managed settings"),
        ("project/.env", f"{URL}=https://a.test", "would send that host's key to api.anthropic"),
    ],
)
def test_what_cannot_be_followed_is_said(wrap, write, file, content, reason):
    write(file, content)
    assert reason in (said := wrap("claude").reason)
    assert "hunter2" not in said


LASTING = {"proxy_lasts": True}
NO_KEYS = dict.fromkeys(
    [
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_CUSTOM_HEADERS",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
    ],
    "",
)


def test_an_exported_gateway_takes_its_own_key_along_and_no_other(wrap):
    had = {URL: "https://a.test", "ANTHROPIC_AUTH_TOKEN": "hunter2"}
    planned = wrap("claude", how=LASTING, **had)
    assert planned.files["settings.json"]["env"] == NO_KEYS | had | {URL: "<https://a.test>"}
    assert "hunter2" not in str([planned.command, planned.plan.overlay])
    with pytest.raises(Unsupervised):
        files.overlaid(planned.plan.overlay, {"ANTHROPIC_AUTH_TOKEN": "another gateway's"})
    assert "put those in a file" in wrap("claude", "--settings={}", how=LASTING, **had).reason


def test_a_session_that_may_go_to_the_background_leaves_the_shared_variables_alone(wrap):
    planned = wrap("claude", "--bg", "Hi", how=LASTING, **{URL: "https://a.test"})
    assert planned.variables == {}
    assert planned.files == {"settings.json": {"env": NO_KEYS | {URL: "<https://a.test>"}}}
    assert "would outlive" in wrap("claude", "--bg", "Hi").reason


def test_a_subcommand_is_not_turned_into_a_prompt(wrap):
    assert wrap("claude", "attach", "1a", how=LASTING).command == ["claude", "attach", "1a"]
    assert wrap("claude", "agents", how=LASTING).command[:3] == ["claude", "agents", "--settings"]


@pytest.mark.parametrize("words", [(), ("--bg", "Go."), ("attach", "1a"), ("daemon", "run")])
def test_the_background_service_never_gets_one_sessions_variables(wrap, words):
    exported = {URL: "https://a.test", "OPENAI_BASE_URL": "https://b.test/v1"}
    assert wrap("claude", *words, how=LASTING, **exported).variables == {}


def test_a_session_takes_other_providers_variables_along_unless_its_settings_win(wrap, write):
    write(".claude/settings.json", {"env": {"OPENAI_API_BASE": "https://c.test/v1"}})
    exported = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://b.test/v1")
    given = wrap("claude", how=LASTING, **exported).files["settings.json"]["env"]
    assert given["OPENAI_BASE_URL"] == "<https://b.test>/v1"
    assert "OPENAI_API_BASE" not in given
    assert given["OPENAI_API_KEY"] == ""  # and not that of another session's gateway


def test_a_session_that_is_already_wrapped_is_not_supervised_twice(wrap):
    earlier = f"http://127.0.0.1:20001/wrap/{'a' * 32}/to/a.test"
    assert "already leads through" in wrap("claude", **{URL: earlier}).reason


@pytest.mark.parametrize("key", [{}, {"ANTHROPIC_API_KEY": "k"}])
def test_a_subscription_is_noticed_unless_a_key_is_used(wrap, write, key):
    assert not wrap("claude", **key).plan.has_subscription
    write(".claude.json", {"oauthAccount": {}})
    assert wrap("claude", **key).plan.has_subscription == (not key)


BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}
VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "us-east5"}
AWS = "<https://bedrock-runtime.eu-west-1.amazonaws.com>"


@pytest.mark.parametrize(
    ("had", "signs", "url"),
    [
        (BEDROCK | {"AWS_BEARER_TOKEN_BEDROCK": "k"}, False, AWS),
        (BEDROCK, True, AWS),
        (BEDROCK | {"ANTHROPIC_BEDROCK_BASE_URL": "https://a.test/b"}, True, "<https://a.test>/b"),
        (VERTEX, False, "<https://us-east5-aiplatform.googleapis.com>/v1"),
        (VERTEX | {"CLOUD_ML_REGION": "global"}, False, "<https://aiplatform.googleapis.com>/v1"),
        ({"CLAUDE_CODE_USE_BEDROCK": "0", URL: "https://a.test"}, False, "<https://a.test>"),
    ],
)
def test_a_cloud_is_reached_at_the_host_of_its_region(wrap, had, signs, url):
    assert list(wrap("claude", how={"aws_signing": signs}, **had).variables.values()) == [url]


@pytest.mark.parametrize(
    ("written", "signs", "reason"),
    [
        (BEDROCK, False, "--aws-signing"),
        (BEDROCK | {"AWS_PROFILE": "work"}, True, "hold the AWS login"),
        (BEDROCK | {"AWS_REGION": ""}, True, "cannot be told"),
        (BEDROCK | {"AWS_USE_FIPS_ENDPOINT": "true"}, True, "cannot be told"),
        (VERTEX | {"VERTEX_REGION_CLAUDE_HAIKU_4_5": "eu"}, False, "depends on the model"),
    ],
)
def test_a_cloud_is_left_alone_if_its_host_or_login_is_in_doubt(
    wrap, write, written, signs, reason
):
    write(FILES[1], {"env": written})
    assert reason in wrap("claude", how={"aws_signing": signs}).reason


def test_run_never_takes_the_key_in_its_settings_to_another_upstream(run, write):
    assert run("claude", upstream="http://u").variables[URL] == "<http://u>"
    write(FILES[1], {"env": {URL: "https://a.test"}})
    assert run("claude", upstream="http://u").variables[URL] == "<https://a.test>"
