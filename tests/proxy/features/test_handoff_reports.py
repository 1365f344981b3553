"""A sub-agent's report, by each way in which it can come back or fail to."""

import html
import re

import pytest

from tests.support.model import Say, calling

ERRAND = "Find out why the invoices of the northern store do not add up."
REPORT = (
    "Ledger K-204 counts each refund twice since release 4.2. The duplicates sum to 1,930 EUR. "
    "Remove the second posting in refunds/book.py and close the quarter again."
)


async def delegated(team, answer=None, **arguments):
    """The manager, once its worker has answered."""
    manager = team.agent("manager")
    await manager.ask(calling("delegate", task=ERRAND, **arguments))
    await team.agent("worker", ERRAND).ask(answer or Say(REPORT))
    return manager


async def reports(team):
    return [(h["verdict"], h["loss"]) for h in await team.handoffs() if h["kind"] == "report"]


@pytest.fixture
async def team(start, new_team):
    return new_team(await start(handoff="restore"))


@pytest.mark.parametrize(
    "result", ["", [], "None", "The task completed successfully.", "{}", "Invalid response."]
)
async def test_a_report_that_arrives_empty_or_as_a_stub_is_dropped(team, result):
    manager = await delegated(team)
    manager.observe(result)
    (shown,) = await manager.shown()
    assert await reports(team) == [("dropped", True)]
    assert result == [] or shown.endswith(REPORT)


@pytest.mark.parametrize(
    ("result", "arguments"),
    [
        ("Launched as agent a17.", {}),
        ("Running. Ask again until it is done.", {}),
        ("Task a17 was created; you will be notified.", {}),
        ('{"task_id":"a17"}', {}),
        ("agentId a17", {}),
        ("jobid=nightly", {}),
        ("Done. The report was saved to out/report.md", {}),
        ("a17", {"run_in_background": True}),
        ("Ledger K-204", {}),
    ],
)
async def test_a_receipt_or_an_extract_is_not_a_dropped_report(team, result, arguments):
    manager = await delegated(team, **arguments)
    manager.observe(result)
    assert await manager.shown() == [result]
    assert ("dropped", True) not in await reports(team)


@pytest.mark.parametrize("tool", ["finish", "hand_in_findings"])
@pytest.mark.parametrize(("length", "found"), [(100, ("cut", True)), (None, ("whole", False))])
async def test_a_report_can_be_given_through_a_call(team, tool, length, found):
    manager = await delegated(team, calling(tool, findings=REPORT, status="ok"))
    manager.observe(REPORT[:length])
    await manager.ask()
    assert await reports(team) == [found]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (f"{REPORT} None of the others is affected.", "None"),
        (f"{REPORT} The audit is done.", "Done."),
        (REPORT, "The agent finished running."),
        (REPORT, '{"status": "completed", "output": "", "pending": []}'),
        (REPORT, "Completed with no output.\n" + "tool_uses: 12, duration_ms: 48211\n" * 6),
        ("The difference is 1,930 EUR.", "Task completed successfully."),
    ],
)
async def test_a_status_is_a_stub_whatever_its_words_and_length(team, answer, status):
    manager = await delegated(team, Say(answer))
    manager.observe(status)
    assert (await manager.shown())[0].endswith(answer)
    assert await reports(team) == [("dropped", True)]


@pytest.mark.parametrize(
    "answer",
    [
        calling("complete_task", result=REPORT),
        Say(calls=[("finish", {"message": REPORT}), ("bash", {"command": "ls"})]),
        Say(REPORT, [("finish", {"status": "ok"})]),
    ],
)
async def test_a_report_in_or_beside_a_finishing_call_can_be_dropped(team, answer):
    manager = await delegated(team, answer)
    manager.observe("")
    assert (await manager.shown())[0].endswith(REPORT)


@pytest.mark.parametrize("tool", ["submit_report", "hand_in_findings"])
async def test_a_goodbye_does_not_hide_the_call_that_gave_the_report(team, tool):
    manager, worker = team.agent("manager"), team.agent("worker", ERRAND)
    await manager.ask(calling("delegate", task=ERRAND))
    await worker.step(tool, "ok", findings=REPORT)
    await worker.ask(Say("I have handed my findings in."))
    manager.observe(REPORT[:100])
    await manager.ask()
    assert await reports(team) == [("cut", True)]


@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        (REPORT, REPORT[: REPORT.index(" The")]),
        (
            "账本自上次发布以来每笔退款都被计算了两次。重复金额为 1930 欧元。请修改 book.py。",
            "账本自上次发布以来每笔退款都被计算了两次。",
        ),
        (f"<analysis>{'Is it 8812? ' * 9}</analysis><answer>{REPORT}</answer>", REPORT),
        (f"[THINK]Is it 8812[/THINK]{REPORT[:150]}", REPORT[:150]),
    ],
)
async def test_a_part_that_was_passed_on_by_choice_is_no_loss(team, answer, passed):
    manager = await delegated(team, Say(answer))
    manager.observe(passed)
    assert await manager.shown() == [passed]
    assert await reports(team) == [("partial", False)]


async def test_a_report_that_was_escaped_for_xml_is_whole(team):
    answer = f"Refunds & credits aren't right if amount > 0. {REPORT}"
    manager = await delegated(team, Say(answer))
    manager.observe(f"<result>{html.escape(answer)}</result>")
    await manager.ask()
    assert await reports(team) == [("whole", False)]


async def test_a_worker_s_ordinary_call_is_no_report(team):
    manager = await delegated(team, calling("write_file", content=REPORT))
    manager.observe("Not finished yet.")
    await manager.ask()
    assert await reports(team) == []


@pytest.mark.parametrize("steps_between", [0, 2])
async def test_a_report_that_is_cut_in_a_later_message_is_found(team, steps_between):
    manager = await delegated(team)
    manager.observe("Started in the background.")
    for n in range(steps_between):
        await manager.step("bash", f"file {n}", command=f"ls {n}")
    await manager.ask(Say("I will wait for it."))
    manager.messages.append({"role": "user", "content": f"<done>{REPORT[:100]}…</done>"})
    await manager.ask()
    assert await reports(team) == [("cut", True)]


async def test_a_cut_report_is_found_if_its_sender_started_after_the_manager_went_on(team):
    manager = team.agent("manager")
    await manager.ask(calling("delegate", task=ERRAND))
    manager.observe("Started in the background.")
    await manager.ask(Say("I will wait for it."))
    await team.agent("worker", ERRAND).ask(Say(REPORT))
    manager.messages.append({"role": "user", "content": f"<done>{REPORT[:100]}…</done>"})
    await manager.ask()
    assert await reports(team) == [("cut", True)]


@pytest.mark.parametrize("block", [r".{1,50}(?: |$)", r".{1,64}"], ids=["words", "characters"])
async def test_a_report_in_several_blocks_is_whole_and_gains_nothing(team, block):
    manager = await delegated(team)
    blocks = [{"type": "text", "text": text} for text in re.findall(block, REPORT)]
    manager.observe(blocks)
    assert await manager.shown() == [blocks]
    assert await reports(team) == [("whole", False)]


@pytest.mark.parametrize("thought", ["<think>Is it 8812?</think>\n", "Is it 8812?\n</thinking>"])
async def test_inline_reasoning_that_was_taken_off_is_no_loss(team, thought):
    manager = await delegated(team, Say(thought + REPORT))
    manager.observe(REPORT)
    await manager.ask()
    assert await reports(team) == [("whole", False)]


async def test_what_the_receiver_has_already_is_not_restored(team):
    manager = team.agent("manager")
    await manager.step("bash", REPORT, command="cat notes.txt")
    await manager.ask(calling("delegate", task=ERRAND))
    await team.agent("worker", ERRAND).ask(Say(REPORT))
    manager.observe(REPORT[:100])
    assert (await manager.shown())[-1] == REPORT[:100]
