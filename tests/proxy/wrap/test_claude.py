import json

import pytest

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
def test_the_users_own_settings_flag_is_kept_and_its_key_stays_off_the_command_line(
    wrap, write, inline
):
    own = {"model": "m", "env": {URL: "https://a.test/x", "ANTHROPIC_AUTH_TOKEN": "hunter2"}}
    write("project/own.json", own)
    planned = wrap("claude", f"--settings={json.dumps(own) if inline else 'own.json'}", "-p", "Hi")
    own["env"][URL] = "<https://a.test>/x"
    assert planned.files["settings.json"] == own
    assert [planned.command[1], *planned.command[3:]] == ["--settings", "-p", "Hi"]
    assert "hunter2" not in str(planned.command)


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        (FILES[1], {"env": {"CLAUDE_CODE_USE_VERTEX": 1}}, "CLAUDE_CODE_USE_VERTEX is set"),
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


def test_bedrock_is_left_alone_unless_it_is_switched_off(wrap):
    assert "BEDROCK" in wrap("claude", CLAUDE_CODE_USE_BEDROCK="1", **{URL: "http://a"}).reason
    assert URL in wrap("claude", CLAUDE_CODE_USE_BEDROCK="0").variables


def test_run_never_takes_the_key_in_its_settings_to_another_upstream(run, write):
    assert run("claude", upstream="http://u").variables[URL] == "<http://u>"
    write(FILES[1], {"env": {URL: "https://a.test"}})
    assert run("claude", upstream="http://u").variables[URL] == "<https://a.test>"
