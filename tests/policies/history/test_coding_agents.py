"""The results of coding agents: what is envelope, what failed, and what is the same again."""

import json

import pytest

from leadrope.policies.history import frameworks, reading, status, trace
from leadrope.policies.history.messages import Message, Passage
from tests.support.agent import Agent, page, passing_log
from tests.support.model import Say
from tests.support.traces import bash, notes

SHELLS = {
    "Claude Code": "Exit code {code}\n{output}",
    "Codex": "Chunk ID: f{n}adf\nWall time: 0.0{n} seconds\nProcess exited with code {code}\n"
    "Original token count: 1{n}\nOutput:\n{output}",
    "Codex's patches": "Exit code: {code}\nWall time: {n} seconds\nOutput:\n{output}",
    "Gemini CLI": "<untrusted_context>\nOutput: {output}\nExit Code: {code}\n"
    "Process Group PGID: 46{n}\n</untrusted_context>",
    "Qwen Code": "Command: echo Exit Code: 9\nDirectory: (root)\nOutput: {output}\nError: (none)\n"
    "Exit Code: {code}\nSignal: 0\nProcess Group PGID: 38{n}",
}


@pytest.mark.parametrize("shell", SHELLS.values(), ids=SHELLS)
class TestShells:
    def test_the_output_comes_out_of_its_envelope(self, shell):
        text = shell.format(output="one\nError: two", code=1, n=1)
        head, payload, tail = frameworks.unwrap(text)
        assert (payload, head + payload + tail) == ("one\nError: two", text)

    @pytest.mark.parametrize(
        ("code", "output", "failed"),
        [(0, "Error: a hit\nExit code 3\n", False), (1, "", False), (1, "no", True), (2, "", True)],
    )
    def test_the_exit_code_decides(self, shell, code, output, failed):
        assert status.failed(shell.format(output=output, code=code, n=1)) == failed

    def test_the_same_failure_is_known_again(self, shell):
        tries = [bash("make", shell.format(output="No rule", code=2, n=n)) for n in (1, 2)]
        assert 'code 2 and the same output 2 times in a row: "No rule"' in notes(*tries)[1]


@pytest.mark.parametrize(
    "envelope",
    [
        "<path>/a.py</path>\n<type>file</type>\n<content>\n{}"
        "\n\n(End of file - total 2 lines)\n</content>",
        '<task id="ses_1" state="completed">\n<task_result>\n{}\n</task_result>\n</task>',
        "[Subagent hand-back] The report follows:\n{}\nagentId: a1 (to go on)"
        "\n<usage>tool_uses: 1\n</usage>",
        "Subagent 'generalist' finished.\nTermination Reason: GOAL\nResult:\n{}",
    ],
)
def test_files_and_reports_come_out_of_their_envelopes(envelope):
    assert frameworks.unwrap(envelope.format("one\ntwo"))[1] == "one\ntwo"


@pytest.mark.parametrize(
    ("fields", "failed"),
    [
        ({"output": "no target", "metadata": {"exit_code": 2}}, True),
        ({"output": "error: a hit", "metadata": {"exit_code": 0}}, False),
        ({"chunk_id": "3139bc", "exit_code": 1, "output": ""}, False),
    ],
)
def test_an_exit_code_in_json_decides(fields, failed):
    assert status.failed(json.dumps(fields)) == failed


def ran(command, output):
    text = f"I ran this command:\n\n{command}\n\nAnd got this output:\n\n{output}\n"
    return {"role": "user", "content": text}


async def edit_and_test(agent, number, output):
    """aider commits an edit, and then sends the tests' output twice."""
    await agent.ask(Say(f"Edit {number}."))
    committed = {"role": "user", "content": f"I committed the changes with git hash a{number}"}
    ok = {"role": "assistant", "content": "Ok."}
    agent.messages += [committed, ok, ran("pytest", output), ok, ran("pytest", output)]


async def test_aiders_output_is_shortened_but_a_file_that_it_printed_is_not(proxy, model):
    agent = Agent(proxy, tools=None)
    await edit_and_test(agent, 1, passing_log())
    agent.messages.append(ran("cat index.html", page()))
    await agent.ask()
    *_, first, _, second, printed = (message["content"] for message in model.last["messages"])
    assert len(first + second) < 3_000
    assert first.startswith("I ran this command:\n\npytest\n")
    assert "test_refund FAILED" in first
    assert printed == ran("cat index.html", page())["content"]


async def test_aiders_second_copy_is_no_repeat_but_a_third_edit_without_effect_is(proxy, model):
    agent, counts = Agent(proxy, tools=None), []
    for number in range(4):
        await edit_and_test(agent, number, f"Error: 3 != 4\nRan 1 test in 0.{number}s")
        counts.append(json.dumps(model.last).count("[leadrope] "))
    assert counts == [0, 0, 0, 1]


def test_output_that_opens_a_conversation_is_still_its_task():
    text = ran("pytest", "1 failed")["content"]
    assert trace.build([reading.read(Message("user", (Passage(text),)))], {}).task == text.strip()
