"""Results under an editor's heading, results that come late, and what a client adds."""

import pytest

from leadrope.policies.history import frameworks, reading, status, trace
from leadrope.policies.history.messages import Call, Message, Passage, Result, digest
from leadrope.policies.rules.standstill import wasted_rounds
from tests.support.agent import Agent, page, passing_log
from tests.support.model import Say

DETAILS = "<environment_details>\n# Current Time\n14:02\n</environment_details>"
RUN = "I will test.\n<execute_command>\n<command>pytest -v</command>\n</execute_command>"
RAN = "[execute_command for 'pytest -v'] Result:"


def said(role, *texts):
    return Message(role, tuple(map(Passage, texts)))


def traced(*messages):
    return trace.build([reading.read(each) for each in (said("user", "Go."), *messages)], {})


async def answer(agent, call, *texts):
    await agent.ask(Say(call))
    content = [{"type": "text", "text": text} for text in texts]
    agent.messages.append({"role": "user", "content": content})


async def last_shown(agent, model):
    await agent.ask()
    return "\n".join(part["text"] for part in model.last["messages"][-1]["content"])


@pytest.mark.parametrize("joint", [None, "\n", "\n\n"], ids=["parts", "one text", "paragraphs"])
async def test_a_result_under_a_heading_is_shortened(proxy, model, joint):
    agent, texts = Agent(proxy, tools=None), [RAN, passing_log(), DETAILS]
    await answer(agent, RUN, *([joint.join(texts)] if joint else texts))
    shown = await last_shown(agent, model)
    assert len(shown) < 3_000
    assert shown.startswith(RAN)
    assert shown.endswith(DETAILS)
    assert "test_refund FAILED" in shown


@pytest.mark.parametrize(
    ("call", "heading", "text"),
    [
        ("<read_file><path>a.html</path></read_file>", "[read_file for 'a.html'] Result:", "{}"),
        (RUN, RAN, "The user denied this.\n<feedback>\n{}\n</feedback>"),
        ("<ask_followup_question><question>?</question>", "[ask_followup_question] Result:", "{}"),
        ("What did it print?", RAN, "{}"),
    ],
    ids=["a file", "feedback", "an answer", "pasted"],
)
async def test_a_file_and_a_persons_words_under_a_heading_stay(proxy, model, call, heading, text):
    agent, texts = Agent(proxy, tools=None), [heading, text.format(page()), DETAILS]
    await answer(agent, call, *texts)
    assert await last_shown(agent, model) == "\n".join(texts)


async def test_a_loop_under_headings_gets_a_note(proxy, model):
    agent = Agent(proxy, tools=None)
    output = "Command executed in terminal within working directory '/a'. Exit code: 4\nOutput:\nno"
    for minute in "12":
        await answer(agent, RUN, RAN, output, DETAILS.replace("2", minute))
    assert "execute_command(pytest -v) has ended with exit code 4" in await last_shown(agent, model)


def test_a_person_who_speaks_beside_a_headed_result_ends_a_standstill():
    loop = [said("assistant", RUN), said("user", RAN, "Error: locked", DETAILS)] * 12
    assert wasted_rounds(traced(*loop)) == 11
    loop[-1] = said("user", RAN, "Error: locked", "<user_message>Unlocked.</user_message>")
    assert wasted_rounds(traced(*loop)) == 0


def test_headings_change_no_stored_key():
    history = traced(said("user", RAN, "1 passed"), said("assistant", RUN), said("user", RAN, "ok"))
    assert history.task == f"Go.\n{RAN}\n1 passed"
    assert history.turns[0].key == f"{digest(' '.join(RUN.split()))}.0"
    assert history.steps[0].call.values == {"command": "pytest -v"}


def test_a_late_result_has_its_call_and_the_key_that_it_had_without_one():
    read, wait = Call("read_file", "{}", "c1"), Call("wait", "{}", "c2")
    results = Passage("Ready.", Result("c2")), Passage("<html>", Result("c1"))
    turns = Message("assistant", calls=(read,)), said("user", "And?")
    late = traced(*turns, Message("assistant", calls=(wait,)), Message("tool", results)).steps[-1]
    assert late.call is read
    assert late.key == f"c1{digest('<html>', '')}.0"


@pytest.mark.parametrize(
    ("text", "is_persons"),
    [
        ("<turn-context>\n<now>14:02</now>\n</turn-context>", False),
        (f"<system-reminder>Mind the user.</system-reminder>\n{DETAILS}", False),
        ("[System: 4 turns are left]", False),
        (f"{DETAILS}\nTry the other folder.", True),
        ("<user_query>Try the other folder.</user_query>", True),
        ("[Request interrupted by user]", True),
    ],
)
def test_a_clients_notice_is_no_person(text, is_persons):
    assert reading.read(said("user", text)).is_a_persons == is_persons


@pytest.mark.parametrize(
    "text",
    [
        "<html>\n<p>Hi</p>\n</html>",
        "<p>Hi</p>\n<my-footer>Bye</my-footer>",
        "[1, 2]\n\n[3, 4]",
        "\n<a-b>" * 100_000,
    ],
    ids=["a page", "custom elements", "arrays", "many openings"],
)
def test_a_results_own_tags_and_brackets_are_no_additions(text):
    assert frameworks.unwrap(text) == ("", text, "")


def test_a_tag_that_names_an_error_is_part_of_the_result():
    text = "<tool_use_error>\nThe file has changed.\n</tool_use_error>"
    assert frameworks.unwrap(text) == ("", text, "")
    assert status.of(text).failed


def test_a_ref_never_reads_as_a_number():
    texts = (said("user", f"Observation: {n}") for n in range(300))
    for step in traced(said("assistant", "Next."), *texts).steps:
        with pytest.raises(ValueError, match="could not convert"):
            float(step.ref)
