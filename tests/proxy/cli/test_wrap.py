import json
import re
import sys

import pytest

from tests.proxy.cli.test_run import BODY
from tests.support.agent import TOOLS, page
from tests.support.model import Say, calling

pytestmark = pytest.mark.usefixtures("stopping")

CALLS = """
import os, sys, urllib.error, urllib.request
for call in (word for word in sys.argv[1:] if "_URL:" in word):
    name, path = call.split(":")
    key = {"Authorization": name}
    request = urllib.request.Request(os.environ[name] + path, sys.stdin.buffer.read(), key)
    try:
        urllib.request.urlopen(request).read()
    except urllib.error.HTTPError:
        pass
print("working", file=sys.stderr)
"""
CHAT = "OPENAI_BASE_URL:/chat/completions"


@pytest.fixture
def claude(tmp_path):
    """A stand-in with the agent's name."""

    def write(source):
        (program := tmp_path / "claude").write_text(f"#!{sys.executable}\n{source}")
        program.chmod(0o755)
        return program

    return write


async def test_each_key_goes_to_its_own_host_and_the_bill_is_told(leadrope, model, new_model):
    other = await new_model()
    had = {"OPENAI_BASE_URL": f"{model.url}/llm", "ANTHROPIC_BASE_URL": other.url}
    command = sys.executable, "-c", CALLS, CHAT, "ANTHROPIC_BASE_URL:/v1/files"
    done = await leadrope("wrap", *command, given=BODY, LEADROPE_UPSTREAM=other.url, **had)
    assert [[(r.path, r.headers["Authorization"]) for r in h.requests] for h in (model, other)] == [
        [("/llm/chat/completions", "OPENAI_BASE_URL")],
        [("/v1/files", "ANTHROPIC_BASE_URL")],
    ]
    assert len(model.requests[0].body) < len(BODY) / 5
    start, _, passed_over, _, spent, saved, details = done.err.splitlines()
    assert start.endswith("/_leadrope/")
    assert "passes over the upstream settings" in passed_over
    assert spent.startswith("leadrope: 1 call cost $0.")
    report = await leadrope(*details.partition("Details: leadrope ")[2].split(), "--json")
    assert f"Saved {report.json['totals']['saved']:,} of" in saved


async def test_nothing_is_printed_while_the_agent_runs(leadrope, claude, idle_port):
    nobody = f"http://127.0.0.1:{idle_port}"
    had = {"OPENAI_BASE_URL": nobody, "ANTHROPIC_BASE_URL": nobody}
    done = await leadrope("wrap", claude(CALLS), "-p", CHAT, given=BODY, **had)
    _, _, own, failure, counted, _ = done.err.splitlines()
    assert (own, "upstream failure" in failure) == ("working", True)
    assert counted == "leadrope: 1 call failed with status 502."


async def test_a_subscription_gets_one_notice_ever(leadrope, claude):
    for times in (1, 0):
        done = await leadrope("wrap", claude(""), CLAUDE_CODE_OAUTH_TOKEN="made-up")
        assert done.err.count("Anthropic's terms") == times


async def test_codex_is_told_how_to_resume_with_the_same_flags(leadrope, claude, model, tmp_path):
    codex = claude(CALLS).rename(tmp_path / "codex")
    command = "--mode", "shadow", codex, "-c", f"openai_base_url={model.url}", CHAT
    done = await leadrope("wrap", *command, given=BODY, OPENAI_BASE_URL=model.url)
    assert f": leadrope wrap --mode shadow {codex} resume --last\n" in done.err


async def test_an_agent_that_cannot_be_followed_runs_as_it_would_have(leadrope, claude):
    program = claude("import os; exit(5 if 'ANTHROPIC_BASE_URL' in os.environ else 7)")
    done = await leadrope("wrap", program, CLAUDE_CODE_USE_FOUNDRY="1")
    assert done.code == 7
    assert "Claude Code is not redirected" in done.err.splitlines()[-1]


async def test_a_request_that_drops_the_base_urls_path_goes_nowhere(leadrope, model):
    had = {"OPENAI_BASE_URL": model.url, "LEADROPE_UPSTREAM": model.url}
    command = sys.executable, "-c", CALLS, "LEADROPE_URL:/v1/chat/completions"
    done = await leadrope("wrap", *command, given=BODY, **had)
    assert model.requests == []
    assert "no request arrived" in done.err


# Continues the history that it is given until the model is done, and prints it.
RESUMES = """
import json, os, sys, urllib.request
body, result = json.load(sys.stdin)
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
while body["messages"][-1]["role"] != "assistant":
    reply = urllib.request.urlopen(url, json.dumps(body).encode())
    body["messages"].append(message := json.load(reply)["choices"][0]["message"])
    for call in message.get("tool_calls", ()):
        body["messages"].append({"role": "tool", "tool_call_id": call["id"], "content": result})
print(json.dumps([body, os.environ["LEADROPE_RUN"]]))
"""


@pytest.fixture
def converse(leadrope, model):
    async def go_on(command, messages, *flags):
        given = json.dumps([{"model": "gpt-5", "tools": TOOLS, "messages": messages}, page()])
        program = *flags, sys.executable, "-c", RESUMES
        done = await leadrope(command, *program, given=given.encode(), OPENAI_BASE_URL=model.url)
        body, run = done.json
        return body["messages"], run

    return go_on


def recalling(_, body):
    return calling(
        "leadrope_recall",
        ref=re.search(r"ref\W+(\w+)", body["messages"][-1]["content"])[1],
        query="secret",
    )


TASK = [{"role": "user", "content": "Find the revenue."}]


@pytest.mark.parametrize("call_id", ["call_1", ""])
async def test_a_conversation_is_resumed_under_a_new_run_with_its_prefix(
    converse, leadrope, model, call_id
):
    model.will(Say(calls=[("fetch", {"url": "a"}, call_id)]), recalling)
    messages, first_run = await converse("run", TASK)
    before = model.last
    assert "kumquat" in before["messages"][-1]["content"]  # from the hidden round

    model.will(calling("fetch", url="b"))
    more = [*messages, {"role": "user", "content": "And the other page?"}]
    _, second_run = await converse("wrap", more, "--exempt-tools=*", "--no-recall")
    for request in model.requests[-2:]:
        assert request.json["messages"][: len(before["messages"])] == before["messages"]
        assert request.json["tools"] == before["tools"]
    assert second_run != first_run
    assert (await leadrope("report", second_run, "--json")).json["totals"]["calls"] == 2


async def test_the_same_task_begun_again_is_decided_afresh(converse, model):
    for flags, is_whole in ((), False), (("--exempt-tools=*",), True):
        model.will(Say(calls=[("fetch", {"url": "a"}, "call_1")]))
        await converse("run", TASK, *flags)
        assert (model.last["messages"][-1]["content"] == page()) == is_whole


async def test_shadow_mode_says_what_cache_markers_could_add_to_its_saving(leadrope, model):
    model.will(Say(calls=[("fetch", {})], input_tokens=10_000), Say("Done.", input_tokens=20_000))
    task = {"role": "user", "content": "Find the revenue. " * 2_500}
    body = {"model": "claude-sonnet-4-5", "tools": TOOLS, "messages": [task]}
    given = json.dumps([body, page()]).encode()
    command = "--mode", "shadow", sys.executable, "-c", RESUMES
    done = await leadrope("wrap", *command, given=given, OPENAI_BASE_URL=model.url)
    report = await leadrope("report", done.json[1])
    (said,) = re.findall("Shortening would save .*", done.err)
    assert "Added cache markers could save up to $0.02" in said
    assert said in " ".join(report.out.split())
    assert "Saved" not in done.err
