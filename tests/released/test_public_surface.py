"""Programs written against the first release keep working. Each list may only grow."""

import json
import re
import signal
import sys
from importlib.metadata import distribution
from importlib.util import find_spec

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from leadrope.proxy.settings import Settings
from tests.released.scenes import KEY, PLAN, PLUGIN, mail, who
from tests.support.agent import Agent
from tests.support.model import Say

DEFAULTS = {
    "upstream": "http://127.0.0.1:11434",
    "host": "127.0.0.1",
    "port": 8484,
    "state": "/data/leadrope",
    "mode": "active",
    "scope": "credential",
    "holdout": 0,
    "recall": True,
    "radio": False,
    "handoff": "audit",
    "exempt_tools": (),
    "markers": (),
    "plugins": (),
    "supervisor_model": None,
    "supervisor_url": None,
    "supervisor_key": None,
    "supervisor_timeout": 20,
    "supervisor_budget": 50_000,
    "mcp_servers": {},
    "run_token_budget": None,
    "run_cost_budget": None,
    "admin_token": None,
    "retention_days": 7,
    "state_max_mb": 1024,
    "max_body_mb": 64,
    "log_format": "text",
}
WITH_A_FLAG = DEFAULTS.keys() - {"supervisor_key", "admin_token", "markers", "mcp_servers"}
FLAGS = {
    "": "version",
    "serve": " ".join([*WITH_A_FLAG, "no-recall no-radio config"]),
    "run": " ".join([*WITH_A_FLAG - {"host", "port", "scope"}, "run config"]),
    "demo": "help",
    "replay": "show price-as json recall exempt-tools plugins config",
    "report": "url key fail-on-loss json state config",
    "forget": "state config",
    "radio create": "url run key json",
    "radio send": "url run key json as mention",
    "radio wait": "url run key json as timeout",
    "radio read": "url run key json",
}
PLAIN_METRICS = """tokens_received_total tokens_forwarded_total overhead_tokens_total
    cost_dollars_total marker_leaks_total window_overflows_total budget_refusals_total tokens_saved
    shadow_tokens_saved dollars_saved requests_in_flight added_latency_seconds_count"""
LABELLED_METRICS = {
    "provider_tokens_total": {"kind": "input output cached cache_write"},
    "interventions_total": {
        "trigger": "excessive_observation error inefficiency",
        "action": "approve provide_guidance correct_observation run_verification",
    },
    "requests_total": {
        "dialect": "chat responses anthropic ollama other",
        "status": "2xx 3xx 4xx 5xx aborted",
    },
    "bypasses_total": {"reason": "other_route opted_out unparseable too_large websocket failure"},
    "failures_total": {"part": "policy purifier store supervisor pipeline upstream"},
    "hidden_calls_total": {"tool": "leadrope_recall create_thread send_message wait_for_mention"},
    "handoffs_total": {"verdict": "whole cut dropped summarised partial"},
}
TOOLS = {
    "leadrope_recall": "ref query lines",
    "create_thread": "name participants",
    "send_message": "thread content mentions",
    "wait_for_mention": "timeout",
}
TOTALS = """calls received forwarded overhead saved would_save supervised input_tokens output_tokens
    usage_reported cost dollars_saved seconds"""
EXCHANGE = """saved at run thread parent agent model dialect mode status seconds received forwarded
    overhead would_save usage reported cost dollars_saved supervised supervisor_tokens over_budget
    changes left_whole observations task latest reply"""
MESSAGE = "id thread sender content mentions at"
CHAT, RUN = "/v1/chat/completions", "/_leadrope/runs/r"


def assert_has(found, names):
    assert set(names.split()) - set(found) == set()


async def shortened(proxy, **options):
    agent = Agent(proxy, **options)
    await agent.step("fetch", mail(), url="a")
    await agent.ask()
    return agent


def test_the_package():
    package = distribution("leadrope")
    assert package.entry_points["leadrope"].value == "leadrope.proxy.cli:main"
    assert_has(package.metadata.get_all("Provides-Extra"), "valkey mcp")
    for name in ("examples.team", "benchmarks.load", "benchmarks.tasks", "benchmarks.handoffs"):
        assert find_spec(f"{name}.__main__"), name


def test_settings_and_their_defaults(monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/data")
    settings = Settings()
    assert {name: getattr(settings, name) for name in DEFAULTS} == DEFAULTS


@pytest.mark.parametrize("command", FLAGS)
async def test_commands_and_their_flags(command, leadrope):
    flags = re.findall(
        r"(?m)(?:^  |^  -\w, | / )--([\w-]+)", await leadrope(*command.split(), "-h")
    )
    assert_has(flags, FLAGS[command].replace("_", "-"))


async def test_the_variables_that_run_sets_and_its_exit_code(leadrope, model):
    program = "import json, os; print(json.dumps(dict(os.environ))); exit(7)"
    command = "run", "--run", "r", "--upstream", model.url, sys.executable, "-c", program
    seen = json.loads(await leadrope(*command, exits=7))
    base = f"{seen['LEADROPE_URL']}/run/r"
    assert seen["LEADROPE_RUN"] == "r"
    assert seen["OPENAI_BASE_URL"] == seen["OPENAI_API_BASE"] == f"{base}/v1"
    assert seen["ANTHROPIC_BASE_URL"] == seen["OLLAMA_HOST"] == base


async def test_a_log_line_with_settings_from_a_file_a_variable_and_a_flag(spawn, model, tmp_path):
    (config := tmp_path / "leadrope.toml").write_text('log_format = "json"')
    variables = {"LEADROPE_CONFIG": str(config), "LEADROPE_UPSTREAM": model.url}
    process = await spawn("serve", "--port", 0, "--plugins", PLUGIN, **variables)
    try:
        await process.stdout.readuntil(b"export OPENAI_BASE_URL=")
        url = (await process.stdout.readline()).decode().strip() + "/chat/completions"
        call = {"id": "c", "function": {"name": "fetch", "arguments": '{"url": "a"}'}}
        messages = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": mail()},
        ]
        async with aiohttp.ClientSession() as session:
            for mode in ("active", "shadow", "off"):
                body, headers = {"model": "m", "messages": messages}, {"X-Leadrope-Mode": mode}
                await (await session.post(url, json=body, headers=headers)).read()
    finally:
        process.send_signal(signal.SIGTERM)
        _, log = await process.communicate()
    assert process.returncode == 0
    assert_has(
        {name for line in log.splitlines() for name in json.loads(line)},
        "time level message method path status ms bypass run model tokens saved would_save actions",
    )


async def test_metrics_and_their_labels(proxy):
    text = (await proxy.get("/metrics")).body.decode()
    series = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            series.setdefault(sample.name.removeprefix("leadrope_"), []).append(sample.labels)
    assert_has(re.findall(r"(?m)^leadrope_(\w+) ", text), PLAIN_METRICS)
    for name, labels in LABELLED_METRICS.items():
        assert f"\nleadrope_{name}{{" in text
        for label, values in labels.items():
            assert_has({each[label] for each in series[name]}, values)


async def test_routes(proxy, model):
    for path in ("/healthz", "/readyz", "/_leadrope/"):
        assert (await proxy.get(path)).status == 200
    assert not model.requests
    await proxy.post(f"/run/r/agent/ann{CHAT}", Agent(proxy).body)
    assert model.requests[-1].path == CHAT
    assert (await proxy.get(RUN)).json["agents"][0]["name"] == "ann"


async def test_headers(start, model):
    proxy = await start(plugins=[PLUGIN])
    headers = (await shortened(proxy, headers=who("r"))).reply.headers
    assert headers["X-Leadrope-Run"] == "r"
    assert headers["X-Leadrope-Actions"] == "correct_observation"
    assert int(headers["X-Leadrope-Tokens-Saved"]) > 0
    headers = (await shortened(proxy, headers={"X-Leadrope-Mode": "shadow"})).reply.headers
    assert int(headers["X-Leadrope-Shadow-Tokens-Saved"]) > 0
    model.loaded = [{"name": "local", "context_length": 4_096}]
    reply = await Agent(proxy, "Count the crates. " * 2_000, model="local").ask()
    assert reply.headers["X-Leadrope-Warning"]


async def test_errors(start, model):
    proxy = await start(max_body_mb=1, admin_token="secret")
    replies = {
        (400, "bad_identity"): await proxy.post(CHAT, {}, {"X-Leadrope-Run": "r" * 200}),
        (400, "bad_mode"): await proxy.post(CHAT, {}, {"X-Leadrope-Mode": "loud"}),
        (403, "foreign_origin"): await proxy.get(RUN, {"Origin": "http://elsewhere.test"}),
        (403, "foreign_host"): await proxy.get(RUN, {"Host": "elsewhere.test"}),
        (404, "unknown_run"): await proxy.get(RUN),
        (404, "radio_off"): await proxy.get(f"{RUN}/threads"),
        (413, "request_too_large"): await proxy.post(CHAT, b" " * (2**20 + 1)),
        (426, "websocket_unsupported"): await proxy.get(CHAT, {"Upgrade": "websocket"}),
    }
    await proxy.restart(radio=True)
    await proxy.post(f"{RUN}/threads", {"name": "team", "participants": ["ann"]})
    message = {"sender": "ann", "content": "Hello.", "mentions": ["nobody"]}
    model.default = lambda request, _: request.transport.close()
    replies |= {
        (400, "bad_request"): await proxy.post(f"{RUN}/threads", {}),
        (400, "unknown_name"): await proxy.post(f"{RUN}/threads/team/messages", message),
        (404, "unknown_thread"): await proxy.post(f"{RUN}/threads/other/messages", message),
        (502, "upstream_unreachable"): await Agent(proxy).ask(),
    }
    assert [(r.status, r.json["error"]["code"]) for r in replies.values()] == list(replies)


async def test_tools_and_their_arguments(start, model):
    await Agent(await start(radio=True)).ask()
    offered = {each["function"]["name"]: each["function"] for each in model.last["tools"]}
    for name, arguments in TOOLS.items():
        assert_has(offered[name]["parameters"]["properties"], arguments)


async def test_the_report_of_a_run(proxy, leadrope):
    await Agent(proxy, "Plan it.", headers=who("r", "bob")).ask(Say(PLAN))
    await Agent(proxy, f"Plan: {PLAN[:70]}", headers=who("r")).ask()
    run = (await proxy.get(RUN, KEY)).json
    assert_has(run, "run mode task totals agents handoffs threads exchanges")
    assert_has(run["totals"], TOTALS)
    assert_has(run["agents"][0], f"{TOTALS} name parent output")
    assert_has(run["handoffs"][0], "from to kind verdict at kept missing lost loss restored")
    assert_has(run["exchanges"][0], EXCHANGE)
    assert "scope" not in run["exchanges"][0]
    command = "report", "r", "--url", proxy.url, "--key", "saved", "--json", "--fail-on-loss"
    assert json.loads(await leadrope(*command, exits=1)) == run


async def test_the_radio(start, leadrope):
    proxy = await start(radio=True)
    variables = {"LEADROPE_URL": proxy.url, "LEADROPE_RUN": "r", "OPENAI_API_KEY": "saved"}

    async def radio(*words, exits=0):
        given = variables | {"LEADROPE_AGENT": "ann"}
        return json.loads(await leadrope("radio", *words, "--json", exits=exits, **given))

    assert_has(await radio("create", "team", "ann", "bob"), "name participants")
    assert_has(await radio("send", "team", "Hello.", "--as", "bob", "--mention", "ann"), MESSAGE)
    heard = await radio("wait", "--timeout", 0)
    assert_has(heard["mentions"][0], MESSAGE)
    assert_has(heard["threads"][0], "name participants messages")
    assert (await radio("wait", "--timeout", 0, exits=1))["mentions"] == []
    assert await radio("read") == (await proxy.get(f"{RUN}/threads", KEY)).json


async def test_the_figures_of_a_replay(proxy, leadrope, tmp_path):
    (file := tmp_path / "run.json").write_bytes((await shortened(proxy)).body)
    figures = json.loads(await leadrope("replay", file, "--plugins", PLUGIN, "--json"))
    assert_has(figures, "requests unpriced notes tokens bill kinds")
    assert_has(figures["tokens"], "before after")
    assert_has(figures["bill"], "before after")
    assert_has(figures["kinds"]["mail"], "results shortened before after")
    await leadrope("replay", tmp_path / "missing.json", exits=2)
