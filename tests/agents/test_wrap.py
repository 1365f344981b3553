import asyncio
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.agents import many_tools
from tests.agents.conftest import PATIENCE
from tests.support.clouds import serve_cloud
from tests.support.model import Say, calling

KEY = "sk-made-up"
BUILD = 'for i in $(seq 250); do echo "10:00:00 INFO compiled module m$i.o in 4 ms"; done'
SCRIPT = """
import os, urllib.request
url = os.environ["OPENAI_BASE_URL"] + "/embeddings"
urllib.request.urlopen(urllib.request.Request(url, b"{}", {"Authorization": "Bearer sk-script"}))
"""


@dataclass
class Agent:
    config: Path
    variables: dict
    start: list
    resume: list
    shell: tuple  # its tool, and that tool's argument
    history: str

    def running(self, command):
        return Say("Running it.", [(self.shell[0], {self.shell[1]: command})])


@pytest.fixture
def claude(home, model):
    config = home / ".claude/settings.json"
    config.parent.mkdir()
    config.write_text(json.dumps({"env": {"ANTHROPIC_BASE_URL": model.url}}))
    off = "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
    variables = {"ANTHROPIC_API_KEY": KEY, **dict.fromkeys(off, "1")}
    allowed = "--allowedTools=Bash,mcp__warehouse"
    start = ["claude", "--permission-mode=acceptEdits", allowed, "--print"]
    return Agent(config, variables, start, [*start, "--continue"], ("Bash", "command"), "messages")


@pytest.fixture
def codex(home, model):
    config = home / ".codex/config.toml"
    config.parent.mkdir()
    config.write_text(f"""
        model = "gpt-5.5"
        model_provider = "team"
        model_providers.team = {{ name = "Team", base_url = "{model.url}/v1", env_key = "TEAM" }}
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ plugins = false, apps = false }}
    """)
    start = ["codex", "exec"]
    resume = [*start, "resume", "--last"]
    return Agent(config, {"TEAM": KEY}, start, resume, ("exec_command", "cmd"), "input")


@pytest.fixture(params=["claude", "codex"])
def agent(request, model):
    return request.getfixturevalue(request.param)


def without_markers(value):
    """Clients move their cache markers, and make a block of a text in order to mark it."""
    if isinstance(value, dict):
        fields = {k: without_markers(v) for k, v in value.items() if k != "cache_control"}
        if isinstance(text := fields.get("content"), str):
            fields["content"] = [{"type": "text", "text": text}]
        return fields
    return [without_markers(each) for each in value] if isinstance(value, list) else value


def prompts(model):
    return [each.json for each in model.requests if b'"tools"' in each.body]


async def test_a_result_is_shortened_and_stays_so_when_the_work_is_resumed(wrap, agent, model):
    config = agent.config.read_bytes()
    model.will(agent.running(BUILD))
    said = await wrap(*agent.start, "Run the build.", **agent.variables)
    first = without_markers(prompts(model)[-1])
    assert "[leadrope" in json.dumps(first[agent.history])
    assert "m125.o" not in json.dumps(first)
    assert said[0].startswith(f"leadrope: forwarding to {model.url}; dashboard at")
    assert said[-2].startswith("leadrope: Saved ")

    # Under this setting a new result would stay whole, so only the record can repeat the cut.
    again = await wrap("--exempt-tools=*", *agent.resume, "Thank you.", **agent.variables)
    second = without_markers(prompts(model)[-1])
    assert len(second[agent.history]) > len(first[agent.history])
    assert second[agent.history][: len(first[agent.history])] == first[agent.history]
    assert second["tools"] == first["tools"]
    assert again[-1].partition("Details:")[2] == said[-1].partition("Details:")[2]
    assert agent.config.read_bytes() == config


async def test_the_key_of_a_script_that_it_starts_goes_to_that_scripts_provider(
    wrap, agent, model, new_model, home
):
    other = await new_model()
    (home / "project/embed.py").write_text(SCRIPT)
    model.will(agent.running(f"{sys.executable} embed.py"))
    await wrap(*agent.start, "Embed it.", **agent.variables, OPENAI_BASE_URL=f"{other.url}/api")
    (embedding,) = other.requests
    assert embedding.path == "/api/embeddings"
    assert KEY not in str(embedding.headers)
    assert all(KEY in str(each.headers) for each in model.requests if each.body)


async def test_claude_code_loads_only_the_mcp_tools_that_it_searches_for(wrap, claude, model):
    server = {"command": sys.executable, "args": [many_tools.__file__]}
    servers = json.dumps({"mcpServers": {"warehouse": server}})
    tool = "mcp__warehouse__shelf_7"
    model.will(calling("ToolSearch", query=f"select:{tool}"), calling(tool))
    await wrap(*claude.start, f"--mcp-config={servers}", "Count shelf 7.", **claude.variables)
    last = prompts(model)[-1]
    loaded = [each["name"] for each in last["tools"] if not each.get("defer_loading")]
    assert "leadrope_recall" in loaded
    assert not any(name.startswith("mcp__") for name in loaded)
    assert json.dumps({"type": "tool_reference", "tool_name": tool}) in json.dumps(last)
    assert "41 crates" in json.dumps(last["messages"])


async def test_background_sessions_go_on_after_wrap_each_to_its_own_gateway(
    wrap, claude, model, new_model, home
):
    trusted = {str(home / "project"): {"hasTrustDialogAccepted": True}}
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY, "sk-second"]},
    }
    (home / ".claude.json").write_text(json.dumps(state | {"projects": trusted}))
    claude.config.unlink()
    hosts = model, await new_model()
    keys = dict(zip((KEY, "sk-second"), hosts, strict=True))
    for key, host in keys.items():
        host.default = lambda _, body: (
            Say("Done.") if "tool_result" in json.dumps(body["messages"]) else claude.running(BUILD)
        )
        command = "claude", "--permission-mode=acceptEdits", "--allowedTools=Bash", "--bg", "Build."
        own = {"ANTHROPIC_BASE_URL": host.url, "ANTHROPIC_API_KEY": key}
        await wrap(*command, **claude.variables | own)
    async with asyncio.timeout(PATIENCE):
        while not all(any(b"[leadrope" in each.body for each in h.requests) for h in hosts):
            await asyncio.sleep(0.2)
    for key, host in keys.items():
        assert {each.headers["x-api-key"] for each in host.requests if each.body} == {key}


AWS = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1"}
SIGNS = {"AWS_ACCESS_KEY_ID": "AKIAMADEUP", "AWS_SECRET_ACCESS_KEY": "made-up"}
GOOGLE = {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "global"}
GOOGLE |= {"ANTHROPIC_VERTEX_PROJECT_ID": "p", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1"}
NO_LOOK_UPS = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none"}


@pytest.mark.parametrize(
    ("flags", "login", "sent"),
    [
        ((), AWS | {"AWS_BEARER_TOKEN_BEDROCK": KEY}, f"Bearer {KEY}"),
        (("--aws-signing",), AWS | SIGNS, "AWS4-HMAC-SHA256 Credential=AKIAMADEUP/"),
        ((), GOOGLE, ""),
    ],
)
async def test_claude_code_at_a_cloud(wrap, claude, model, aiohttp_server, flags, login, sent):
    cloud = await serve_cloud(aiohttp_server, model)
    urls = {"ANTHROPIC_BEDROCK_BASE_URL": cloud.url, "ANTHROPIC_VERTEX_BASE_URL": f"{cloud.url}/v1"}
    model.default = lambda _, body: (
        Say("Done.") if "tool_result" in json.dumps(body["messages"]) else claude.running(BUILD)
    )
    said = await wrap(
        *flags, *claude.start, "Build.", **claude.variables | NO_LOOK_UPS | login | urls
    )
    assert b"[leadrope" in cloud.requests[-1].body
    assert cloud.requests[-1].headers.get("Authorization", "").startswith(sent)
    assert said[-2].startswith("leadrope: Saved ")
