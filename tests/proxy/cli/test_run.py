import asyncio
import json
import os
import pty
import re
import select
import signal
import sys

import pytest

from tests.proxy.cli.conftest import LEADROPE, PATIENCE
from tests.support.agent import TOOLS, page

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

AGENT = """
import json, os, sys, urllib.request
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions")
urllib.request.urlopen(request, sys.stdin.buffer.read()).read()
print(json.dumps({"arguments": sys.argv[1:]} | dict(os.environ)))
sys.exit(7)
"""
CALL = {"id": "1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
MESSAGES = [
    {"role": "user", "content": "Find the revenue."},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": page()},
]
BODY = json.dumps({"model": "gpt-5", "messages": MESSAGES, "tools": TOOLS}).encode()


async def test_a_command_runs_behind_the_proxy_and_the_saving_is_told(leadrope, model, state):
    flags = "--upstream", model.url, "--state", state
    done = await leadrope("run", *flags, sys.executable, "-c", AGENT, "--mode", given=BODY)
    seen = done.json
    base = f"{seen['LEADROPE_URL']}/run/{seen['LEADROPE_RUN']}"
    assert seen["OPENAI_BASE_URL"] == seen["OPENAI_API_BASE"] == f"{base}/v1"
    assert seen["ANTHROPIC_BASE_URL"] == seen["OLLAMA_HOST"] == base
    assert (done.code, seen["arguments"]) == (7, ["--mode"])
    assert len(model.requests[0].body) < len(BODY) / 5

    report = await leadrope("report", seen["LEADROPE_RUN"], "--state", state, "--json")
    assert f"Saved {report.json['totals']['saved']:,} of" in done.err


async def test_the_base_url_already_set_is_the_upstream_and_no_key_changes_provider(
    leadrope, model, new_model, state
):
    other = await new_model()
    had = {"OPENAI_BASE_URL": f"{model.url}/v1", "ANTHROPIC_BASE_URL": other.url}
    had |= {"OLLAMA_HOST": model.url.removeprefix("http://"), "http_proxy": other.url}
    command = "--", sys.executable, "-c", AGENT
    done = await leadrope("run", "--state", state, "--mode", "shadow", *command, given=BODY, **had)
    assert [(each.path, each.body) for each in model.requests] == [("/v1/chat/completions", BODY)]
    assert done.json["ANTHROPIC_BASE_URL"] == other.url
    assert done.json["OLLAMA_HOST"].startswith(done.json["LEADROPE_URL"])
    assert "ANTHROPIC_BASE_URL names another server" in done.err
    assert "Shortening would save" in done.err


async def test_the_closing_lines_name_the_calls_that_were_not_read(leadrope, model, state):
    flags = "--upstream", model.url, "--state", state
    script = AGENT.replace("/chat", "")
    done = await leadrope("run", *flags, sys.executable, "-c", script, given=BODY)
    assert "Not counted: 1 model call" in done.err
    assert "no prompt was supervised" in done.err


async def test_signals_are_passed_on_and_death_by_one_is_reported(spawn, finish, model, state):
    script = "trap 'echo poked' USR1; echo ready; while :; do sleep 0.05; done"
    process = await spawn("run", "--upstream", model.url, "--state", state, "sh", "-c", script)
    async with asyncio.timeout(60):
        assert await process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGUSR1)
        assert await process.stdout.readline() == b"poked\n"
    process.terminate()
    done = await finish(process)
    assert done.code == 128 + signal.SIGTERM
    assert "no request arrived" in done.err


@pytest.fixture
def in_a_shell(model, state, tmp_path):
    """Type a line into bash, in which `agent` runs the code behind a proxy."""
    shell, terminal = pty.fork()
    if not shell:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.chdir(tmp_path)
        clean = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "dumb"}
        os.execvpe("bash", ["bash", "--norc", "-i"], clean)
    seen = ""

    def press(keys, until):
        nonlocal seen
        os.write(terminal, keys.encode())
        while not (found := re.search(until, seen)):
            assert select.select([terminal], [], [], PATIENCE)[0], seen
            seen += os.read(terminal, 1_000).decode()
        seen = seen[found.end() :]
        return found[0]

    def start(line, code):
        (tmp_path / "agent.py").write_text(f"import os, signal, time\n{code}")
        agent = f"{LEADROPE} run --upstream {model.url} --state {state} {sys.executable} agent.py"
        press(line.format(agent=agent) + "\n", until="ready")
        return press

    yield start
    os.close(terminal)  # a hang-up, which bash passes on to its jobs
    os.waitpid(shell, 0)


async def test_ctrl_c_in_a_terminal_reaches_the_command_once(in_a_shell):
    code = (
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
        "time.sleep(0.3); print('ready', flush=True); signal.sigwait([signal.SIGINT])\n"
        "time.sleep(0.5); print('again:', signal.SIGINT in signal.sigpending())"
    )
    press = in_a_shell("{agent}; echo code $?", code)
    assert press("\x03", until="again: (True|False)") == "again: False"
    assert press("", until=r"code \d+") == "code 0"


async def test_ctrl_c_stops_the_script_that_runs_the_command(in_a_shell):
    press = in_a_shell("bash -c '{agent}; exit 5'", "print('ready'); time.sleep(60)")
    press("\x03", until="no request arrived")
    assert press("echo code $?\n", until=r"code \d+") == "code 130"


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        ("os.kill(os.getpid(), signal.SIGSTOP)", ""),
        ("os.kill(0, signal.SIGSTOP)", ""),
        ("os.kill(0, signal.SIGTSTP)", ""),
        ("", "\x1a"),
    ],
)
async def test_a_command_is_suspended_and_brought_back(in_a_shell, code, keys):
    press = in_a_shell("{agent}", f"print('ready'); {code}\nprint('got', input())")
    press(keys, until="Stopped")
    press("fg\n", until="agent.py(?s:.*)agent.py")
    assert press("more\n", until="got more|Stopped") == "got more"


async def test_a_command_that_stops_its_whole_group_needs_one_fg_each_time(in_a_shell):
    """Leadrope is stopped with it, and may read of that stop only after `fg`."""
    code = "print('ready')\nwhile True: os.kill(0, signal.SIGSTOP); print('got', input())"
    press = in_a_shell("{agent}", code)
    for _ in range(50):
        press("", until=r"Stopped.*agent\.py")
        press("fg\n", until=r"agent\.py")
        assert press("more\n", until="got more|Stopped") == "got more"


async def test_a_command_that_is_not_found_gets_one_line(leadrope, model, state):
    done = await leadrope("run", "--upstream", model.url, "--state", state, "--", "no-such-agent")
    assert (done.code, done.cause) == (127, "leadrope: no-such-agent: command not found")
