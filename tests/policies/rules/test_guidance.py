"""Notes are rare, short and factual, and never change the sequence of roles."""

import json

import pytest

from tests.support.agent import Agent
from tests.support.model import Say

MISSING = "Error: table 'revenue' does not exist"


async def notes(proxy, steps):
    """The note on each step that has one, by the step's index."""
    agent = Agent(proxy)
    for name, arguments, result in steps:
        await agent.step(name, result, **arguments)
    texts = await agent.shown()
    return {
        i: text.split("[leadrope] ")[1] for i, text in enumerate(texts) if "[leadrope] " in text
    }


def bash(command, result):
    return "bash", {"command": command}, result


async def test_a_first_error_that_explains_itself_passes(proxy):
    assert await notes(proxy, [bash("query", MISSING)]) == {}


async def test_the_same_failure_again_gets_one_note(proxy):
    found = await notes(proxy, [bash("query", MISSING)] * 5)
    assert list(found) == [1]
    assert "failed with the same error 2 times" in found[1]


async def test_an_unknown_tool_is_told_the_nearest_name(proxy):
    found = await notes(proxy, [("serch", {"q": "x"}, "Error: no such tool")])
    assert "nearest name is search" in found[0]


@pytest.mark.parametrize("step", [("searches", {}), ("search", {"q": 7})])
async def test_a_tool_and_its_arguments_are_not_blamed_unless_the_result_does(proxy, step):
    assert await notes(proxy, [(*step, "Error: the index timed out")]) == {}


@pytest.mark.parametrize(
    "result",
    [
        '{"error": null, "failed": 0}',
        json.dumps({"returncode": 0, "output": "Error: is printed on line 3"}),
        "<returncode>0</returncode>\n<output>\nerror: a.py\n</output>",
        "<returncode>1</returncode>\n<output>\n</output>",
        "a.py:3: raise error",
    ],
)
async def test_a_success_that_mentions_errors_is_no_failure(proxy, result):
    assert await notes(proxy, [bash("grep error", result)] * 2) == {}


async def test_a_loop_gets_one_note_for_each_episode(proxy):
    steps = [bash("ls", "a")] * 6 + [bash("pwd", "/")] + [bash("date", "noon")] * 4
    found = await notes(proxy, steps)
    assert list(found) == [2, 9]
    assert "same result 3 times" in found[2]
    assert (
        proxy.metric("interventions_total", trigger="inefficiency", action="provide_guidance") == 2
    )


async def test_polling_that_moves_and_paging_are_left_alone(proxy):
    polls = [bash("status", f"running {n}%") for n in range(10, 90, 10)]
    pages = [bash(f"list --page {n}", "ok") for n in range(12)]
    assert await notes(proxy, polls + pages) == {}


async def test_waiting_gets_one_late_and_soft_note(proxy):
    found = await notes(proxy, [bash("status", "running")] * 8)
    assert list(found) == [5]
    assert "longer pause" in found[5]


async def test_batch_work_and_edit_then_build_are_not_cycles(proxy):
    steps = []
    for n in range(10):
        steps += [bash(f"show f{n}", "x"), bash(f"fix f{n}", "ok"), bash("make", "built")]
    assert await notes(proxy, steps) == {}


async def test_a_person_speaking_starts_the_count_again(proxy):
    agent = Agent(proxy)
    for _ in range(3):
        await agent.step("bash", "a", command="ls")
        assert "[leadrope]" not in "".join(await agent.shown())
        agent.messages.append({"role": "user", "content": "Look again, please."})


async def test_a_note_leaves_parallel_results_and_roles_in_place(proxy, model):
    agent = Agent(proxy, system="You are an analyst.")
    await agent.ask(
        Say(calls=[("serch", {}), ("bash", {"command": "a"}), ("bash", {"command": "b"})])
    )
    agent.observe("Error: unknown tool", "one", "two")
    sent = list(agent.messages)
    reply = await agent.ask()
    forwarded = model.last["messages"]
    assert reply.actions == "provide_guidance"
    assert [m["role"] for m in forwarded] == ["system", "user", "assistant", "tool", "tool", "tool"]
    assert forwarded[3]["content"].startswith("Error: unknown tool\n\n[leadrope] ")
    assert forwarded[:3] + forwarded[4:] == sent[:3] + sent[4:]
