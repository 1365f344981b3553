"""Observations written as text are found, and a person's words beside them are never cut."""

import json

import pytest

from leadrope.policies.history import reading, status, trace
from leadrope.policies.history.messages import Message, Passage
from tests.support.agent import Agent, page

RETRY = (
    "\nNow let's retry: take care not to repeat previous errors! "
    "If you have retried several times, try a completely different approach.\n"
)
LARGE_PAGE = page().replace("<script>", "<script>" + "track('scroll', 1);\n" * 3_400)
PASTED = f"Why does this page of mine load so slowly?\n{page('shop')}\nPlease be brief."


def calls(*names):
    written = [
        {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": {}}}
        for name in names
    ]
    return f"Calling tools:\n{written!r}"


def traced(*texts):
    """The trace of a conversation in which the user and the model take turns."""
    roles = ("user", "assistant")
    messages = [Message(roles[i % 2], (Passage(text),)) for i, text in enumerate(texts)]
    return trace.build([reading.read(message) for message in messages], {})


async def shown(proxy, *texts):
    """The last of these turns, as the model saw it."""
    agent = Agent(proxy, tools=None)
    agent.messages = [
        {"role": ("user", "assistant")[i % 2], "content": [{"type": "text", "text": text}]}
        for i, text in enumerate(texts)
    ]
    await agent.ask()
    return proxy.model.last["messages"][-1]["content"][0]["text"]


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        ("Observation:\n", ""),
        ("Call id: call_1\nObservation:\n", ""),
        ("Observation:\nExecution logs:\n", "\nLast output from code snippet:\nNone"),
        ("Observation:\nExecution logs:\nLast output from code snippet:\n", ""),
        ("<tool_response>\n", "\n</tool_response>"),
        ("<returncode>0</returncode>\n<output>\n", "</output>"),
        ("exitcode: 0 (execution succeeded)\nCode output: ", ""),
    ],
)
async def test_an_80_kb_page_is_shortened_inside_its_wrapping(proxy, head, tail):
    assert len(LARGE_PAGE) > 80_000
    text = await shown(proxy, "Find the revenue.", calls("fetch"), head + LARGE_PAGE + tail)
    assert len(text) < 1_000
    assert "48,200 EUR" in text
    assert text.startswith(head)
    assert text.endswith(tail)


@pytest.mark.parametrize(
    "turns",
    [
        [PASTED],
        [f"Observation:\n{PASTED}"],
        ["Hello.", "How can I help?", PASTED],
        ["Find the revenue.", calls("fetch"), PASTED],
        ["Hello.", "How can I help?", f"One thing.\nObservation:\n{PASTED}"],
        ["Hello.", "How can I help?", f"Error:\nIt hung.\nNow let's retry:\n{PASTED}"],
    ],
    ids=["task", "marked task", "follow-up", "after a call", "quoted marker", "like an error"],
)
async def test_a_long_message_of_a_person_is_never_cut(proxy, turns):
    assert await shown(proxy, *turns) == turns[-1]


@pytest.mark.parametrize(
    ("before", "joint"),
    [
        (f"Observation:\n{LARGE_PAGE}", "\nNew task:\n"),
        (f"Observation:\n{LARGE_PAGE}", "\nBased on the above, please answer:\n"),
        ("Observation:\n", "\nNew task:\n"),
        (f"Error:\nNo such page.{RETRY}", "\nNew task:\n"),
        (f"<tool_response>\n{LARGE_PAGE}\n</tool_response>", "\n"),
        ("<tool_response>\n</tool_response>", "\n"),
    ],
    ids=["page", "last step", "empty result", "error", "tags", "empty tags"],
)
async def test_words_joined_to_an_observation_are_never_cut(proxy, before, joint):
    text = await shown(proxy, "Find the revenue.", calls("fetch"), before + joint + PASTED)
    assert text.endswith(joint + PASTED)
    assert "kumquat-harbor" not in text
    *_, step = traced("Find the revenue.", calls("fetch"), before + joint + PASTED).steps
    assert "of mine" not in step.observation.text


async def test_an_operator_can_name_the_markers_of_another_framework(start):
    turns = "Find the revenue.", "I will fetch it."
    plain = await start()
    assert await shown(plain, *turns, f"RESULT {page()}") == f"RESULT {page()}"
    proxy = await start(markers=["RESULT ", {"start": "[[", "end": "]]"}])
    assert "kumquat" not in await shown(proxy, *turns, f"RESULT {page()}")
    text = await shown(proxy, *turns, f"[[{page()}]]{PASTED}")
    assert "kumquat-harbor" not in text
    assert text.endswith(f"]]{PASTED}")


async def test_merged_results_of_different_tools_stay_whole(proxy):
    merged = f"Observation:\n{page()}\ndef total():\n\treturn  1"
    assert await shown(proxy, "Fix it.", calls("fetch", "read_file"), merged) == merged


@pytest.mark.parametrize("error", ["Unknown tool x.", "at line 1\n" * 300 + "x" * 20_000])
def test_an_error_joined_to_a_task_or_a_result_changes_neither(error):
    joined = f"\nError:\n{error}{RETRY}"
    assert traced("Find it." + joined * 2).task == "Find it."
    result = "Observation:\nThe log says\nError:\nnothing more"
    [alone] = traced("Find it.", calls("fetch"), result).steps
    first, second = traced("Find it.", calls("fetch"), result + joined).steps
    assert first.key == alone.key
    assert (first.observation.failed, second.observation.failed) == (False, True)


async def test_the_same_error_joined_again_gets_a_note(proxy):
    error = f"\nError:\nUnknown tool x.{RETRY}"
    assert await shown(proxy, "Find it." + error) == "Find it." + error
    text = await shown(proxy, "Find it." + error * 2)
    assert text.startswith("Find it." + error * 2)
    assert "has failed with the same error 2 times" in text


def test_tagged_results_answer_their_calls_in_order():
    asked = "".join(f'<tool_call>{{"name": "{name}"}}</tool_call>' for name in "abc")
    answered = "\n".join(f"<tool_response>\n{text}\n</tool_response>" for text in ("1", "", "3"))
    steps = traced("Go.", asked, answered).steps
    assert [(s.tool, s.observation.text.strip()) for s in steps] == [
        ("a", "1"),
        ("b", ""),
        ("c", "3"),
    ]


def test_a_result_in_the_models_own_message_follows_arguments_of_any_length():
    arguments = json.dumps({"content": "x" * 20_000})
    [step] = traced("Go.", f"Action: save\nAction Input: {arguments}\nObservation: Saved.").steps
    assert (step.tool, step.call.arguments, step.observation.text) == ("save", arguments, "Saved.")


async def test_results_that_the_client_has_cleared_are_not_a_loop(proxy):
    agent = Agent(proxy)
    for percent in (10, 40, 70, 90):
        for message in agent.messages:
            if message["role"] == "tool":
                message["content"] = "[cleared]"
        await agent.step("search", f"{percent}% done", q="job")
    assert await agent.shown() == ["[cleared]"] * 3 + ["90% done"]


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ('{"error": null, "failed": 0}', False),
        ('{"returncode": 0, "output": "error: in a grep hit"}', False),
        ('{"returncode": 1, "output": ""}', False),
        ('{"returncode": 2, "output": ""}', True),
        ('{"isError": false, "error": "a field of the data"}', False),
        ('{"ok": false}', True),
        ("app.log:3: Error: disk full", False),
        ("Errors are values, and this page says why.", False),
        ("<returncode>0</returncode>\n<output>\nError: x</output>", False),
        ("set -e\nexit 2", False),
        ("No rule\n[exit 2]", True),
        ("Exit code 1", False),
        ("Exit code 1\nNo such file", True),
        ("KeyError('q3')", True),
        ("Traceback (most recent call last):\n", True),
    ],
)
def test_status_outranks_keywords(text, failed):
    assert status.failed(text) == failed


@pytest.mark.parametrize(
    ("role", "unit"),
    [
        ("user", "Error:\n"),
        ("user", "Call id: x\n"),
        ("user", "<tool_response>x</tool_response>\n"),
        ("user", f"Error:\nx{RETRY}"),
        ("assistant", "\nAction Input:"),
        ("assistant", "Action: <code><tool_call>```bash Calling tools:\n[{"),
    ],
)
def test_megabytes_of_openings_are_read_and_nothing_is_lost(role, unit):
    # Nothing is timed: with a pattern that looks far ahead from each opening, this takes minutes.
    text = unit * (3_000_000 // len(unit)) + "filler\n" * 2_000 + f"Observation:{RETRY}"
    found = reading.read(Message(role, (Passage(text),)))
    assert len(found.observations) <= 200
    kept = len(found.words) + sum(len(seen.text) for seen in found.observations)
    assert kept >= len(text)
