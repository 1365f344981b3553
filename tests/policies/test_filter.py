"""What the model is shown is true, and nothing is lost."""

import json
import re

import pytest

from tests.support.agent import Agent, page, passing_log
from tests.support.model import Say, calling


async def shown(proxy, name, result, /, **arguments):
    agent = Agent(proxy)
    await agent.step(name, result, **arguments)
    return (await agent.shown())[0]


async def test_a_page_becomes_markdown_with_a_way_back(proxy):
    text = await shown(proxy, "fetch", page(), url="a")
    assert "# Report on harbor" in text
    assert "48,200 EUR" in text
    assert "track(" not in text
    assert re.search(r"leadrope_recall.*ref=\w+", text)


@pytest.mark.parametrize(
    "source",
    [
        "".join(f"def f{i}():\r\n\treturn  '<li class=\"x\">{i}</li>'  \r\n" for i in range(300)),
        page(),
        json.dumps([{"id": i, "name": f"n{i}"} for i in range(300)], indent=4),
    ],
    ids=["code", "html", "json"],
)
async def test_a_file_read_through_a_chained_command_stays_verbatim(proxy, source):
    result = f"600 a.py\n{source}"
    assert await shown(proxy, "bash", result, command="wc -l a.py && cat a.py") == result


async def test_every_row_and_the_total_survive_in_json(proxy):
    rows = [{"id": f"order-{i}", "amount": 1000 + i} for i in range(200)]
    original = json.dumps({"total": 200, "rows": rows})
    text = await shown(proxy, "search", original, q="orders")
    assert len(text) < len(original) * 0.6
    assert "total=200" in text
    assert "200 objects" in text
    assert all(f"order-{i},{1000 + i}" in text for i in range(200))


async def test_grep_hits_keep_their_own_line_numbers(proxy):
    hits = [f"src/billing/invoices/part{i // 50}.py:{i}:    retry(job)" for i in range(400)]
    hits[210] = "src/billing/invoices/part4.py:210:    retry(job, forever=True)"
    text = await shown(proxy, "bash", "\n".join(hits), command="grep -rn retry src")
    assert len(text) < len("\n".join(hits))
    assert re.search(r"part4\.py[^/]*\n210: +retry\(job, forever=True\)", text)
    assert all(re.search(rf"(?m)^{i}: +retry\(job", text) for i in range(400))


async def test_one_failure_among_thousands_of_passes_survives(proxy):
    text = await shown(proxy, "bash", f"Exit code 1\n{passing_log()}", command="pytest -v")
    assert len(text) < 2000
    assert "test_refund FAILED" in text
    assert "1 failed, 2999 passed" in text
    assert text.startswith("Exit code 1")
    assert re.search(r"lines \d+-\d+", text)


async def test_an_import_failure_is_not_shown_as_a_pass(proxy):
    noise = [f"INFO collecting module number {i}" for i in range(600)]
    cause = "ImportError: cannot import name 'Ledger' from 'books'"
    log = "\n".join([*noise[:300], cause, *noise[300:], "0 failed, 1 error in 0.4s"])
    text = await shown(proxy, "bash", log, command="pytest")
    assert len(text) < len(log) / 4
    assert cause in text
    assert "0 failed, 1 error" in text
    assert "pass" not in text


async def test_a_failure_block_stays_whole_and_a_repeat_gets_everything(proxy):
    diff = "\n".join(f"E   - expected row {i}: {i * 7}" for i in range(40))
    log = f"{passing_log()}\n___ test_refund ___\nE   AssertionError: rows differ\n{diff}\n"
    agent = Agent(proxy)
    for _ in range(3):
        await agent.step("bash", log, command="pytest -v")
    first, second, third = await agent.shown()
    assert diff in first
    assert len(first) < len(log) / 10
    assert second == log
    assert len(third) < len(log) / 10
    assert "same result 3 times" in third


async def test_a_result_that_cannot_be_shortened_is_sent_as_it_is(proxy):
    noise = "".join(chr(0x4E00 + (i * i * 31 + i) % 20_000) for i in range(3001))
    assert await shown(proxy, "fetch", noise, url="a") == noise


async def test_json_that_the_agents_own_code_printed_still_parses(proxy):
    value = {"rows": [{"id": i, "payload": json.dumps({"n": i, "tag": "x"})} for i in range(200)]}
    original = json.dumps(value, indent=2)
    text = await shown(proxy, "bash", original, command="python export.py")
    assert len(text) < len(original)
    assert json.loads(text) == value


async def test_a_reread_after_a_failed_edit_is_shown_whole(proxy):
    source = "\n".join(f"    total_{i} = compute(ledger, {i}) + offset" for i in range(80))
    agent = Agent(proxy)
    await agent.step("read_file", source, path="a.py")
    await agent.step("edit", "Error: the text to replace was not found", path="a.py", old="x")
    await agent.step("read_file", source, path="a.py")
    assert (await agent.shown())[2] == source


async def test_an_exempt_tool_is_left_alone(start):
    proxy = await start(exempt_tools=["fe*"])
    assert await shown(proxy, "fetch", page(), url="a") == page()


@pytest.mark.parametrize("tool", ["ask_user", "AskUserQuestion", "human", "request_user_input"])
async def test_a_persons_answer_to_a_tool_is_never_cut(proxy, tool):
    assert await shown(proxy, tool, passing_log(), question="What does it print?") == passing_log()


async def test_a_persons_own_paste_is_never_cut(proxy, model):
    agent = Agent(proxy, page())
    await agent.ask()
    agent.messages.append({"role": "user", "content": passing_log()})
    await agent.ask()
    assert model.last["messages"] == agent.messages[:-1]


async def test_a_marker_copied_into_arguments_is_counted_and_warned_of(proxy):
    agent = Agent(proxy)
    await agent.ask(calling("bash", command="echo '[leadrope: lines 1-9 same as before]' > a.py"))
    agent.observe("written")
    [text] = await agent.shown()
    assert "hold a [leadrope] marker" in text
    assert proxy.metric("marker_leaks_total") == 1


async def test_a_plugin_adds_a_purifier_and_a_policy(start, request):
    proxy = await start(plugins=[str(request.config.rootpath / "examples" / "plugin.py")])
    agent = Agent(proxy)
    await agent.ask(Say(calls=[("fetch", {"url": "mail"}), ("fetch", {"url": "api"})]))
    agent.observe("See you at ten.\n-- Legal notice --\n" + "Binding words. " * 20, "HTTP 429")
    mail, limited = await agent.shown()
    assert mail.startswith("See you at ten.\n[leadrope: legal notice omitted")
    assert "[leadrope] This service allows" in limited


async def test_a_repeat_is_whole_even_after_a_try_that_failed(start):
    agent = Agent(await start(recall=False))
    for result in (page(), "Error: 503", page()):
        await agent.step("fetch", result, url="a")
    first, _, repeat = await agent.shown()
    assert "repeating the call shows everything" in first
    assert repeat == page()


SOURCE = "\n".join(f"    total_{i} = compute(ledger, {i}) + offset" for i in range(300))


async def read(agent, *sources):
    for source in sources:
        await agent.step("read_file", source, path="a.py")
        await agent.step("bash", "ok", command=f"touch {len(agent.messages)}")
    return (await agent.shown())[::2]


async def test_an_oversized_result_that_is_in_view_becomes_one_sentence(proxy):
    first, second, third = await read(Agent(proxy), SOURCE, SOURCE, SOURCE)
    assert first == SOURCE
    assert second.startswith(
        "[leadrope: this output is identical to the previous output of the same"
    )
    assert third == second


async def test_a_file_that_changed_is_whole_and_so_is_one_that_changed_back(proxy):
    sources = [SOURCE, SOURCE.replace("total_7 ", "sum_7 "), SOURCE]
    assert await read(Agent(proxy), *sources) == sources


async def test_a_result_of_another_call_is_named_by_that_whole_call(proxy):
    agent = Agent(proxy)
    await agent.step("read_file", SOURCE, path="a.py")
    await agent.step("bash", SOURCE, command="cat a.py")
    assert 'output of the call read_file({"path": "a.py"})' in (await agent.shown())[1]


async def in_two_blocks(agent, command, output, code):
    """As Codex reports a command: a heading, then a record with a new id and clock each time."""
    n = len(agent.messages)
    record = {"chunk_id": f"f{n}a", "wall_time_seconds": n / 7, "exit_code": code, "output": output}
    texts = f"Script completed\nWall time 0.{n} seconds\nOutput:\n", json.dumps(record)
    script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"
    await agent.step("exec", [{"type": "text", "text": text} for text in texts], input=script)
    return (await agent.shown())[-1][-1]["text"]


async def test_a_clients_ids_and_clocks_neither_hide_a_repeat_nor_are_lost_in_it(proxy):
    agent = Agent(proxy)
    await in_two_blocks(agent, "cat a.py", SOURCE, 0)
    again = json.loads(await in_two_blocks(agent, "cat a.py", SOURCE, 0))
    assert "identical to the previous output of the same call" in again["output"]
    assert list(again) == ["chunk_id", "wall_time_seconds", "exit_code", "output"]
    await agent.step("bash", "done", command="make")
    assert (await in_two_blocks(agent, "cat a.py", SOURCE + "x", 0)).endswith(SOURCE + "x")


async def test_a_command_inside_a_script_is_noted_when_it_fails_again(proxy):
    agent, failure = Agent(proxy), ("cat shop/b.py", "cat: shop/b.py: No such file\n", 1)
    assert "[leadrope]" not in await in_two_blocks(agent, *failure)
    assert "exit code 1 and the same output 2 times" in await in_two_blocks(agent, *failure)


async def test_a_model_that_asks_again_at_once_gets_the_result_itself(proxy):
    agent = Agent(proxy)
    for _ in range(3):
        await agent.step("read_file", SOURCE, path="a.py")
    assert (await agent.shown())[2].startswith(SOURCE)


async def test_the_sentence_gives_way_to_the_result_when_its_target_goes(proxy):
    agent = Agent(proxy)
    await read(agent, SOURCE, SOURCE)
    del agent.messages[1:3]
    assert SOURCE in await agent.shown()


@pytest.mark.parametrize("recall", [True, False])
async def test_where_the_upstream_may_clear_a_reference_is_recallable_or_not_made(start, recall):
    agent = Agent(await start(recall=recall), transforms=["middle-out"])
    _, again = await read(agent, SOURCE, SOURCE)
    assert ("leadrope_recall has the original" in again) if recall else (again == SOURCE)


async def test_below_the_threshold_nothing_is_left_out(start):
    proxy = await start(cut_above=10_000)
    log, rows = passing_log()[:9000], [{"id": n, "name": f"n{n}"} for n in range(40)]
    assert await shown(proxy, "bash", log, command="pytest -v") == log
    assert await read(Agent(proxy), SOURCE[:9000], SOURCE[:9000]) == [SOURCE[:9000]] * 2
    assert "39,n39" in await shown(proxy, "search", json.dumps(rows), q="all")
    assert await shown(proxy, "search", json.dumps(rows[:9]), q="few") == json.dumps(rows[:9])


async def test_a_behaviour_that_is_off_does_nothing_and_the_others_go_on(start):
    agent = Agent(await start(off=["log", "notes"]))
    await agent.step("bash", passing_log(), command="pytest -v")
    await agent.step("fetch", page(), url="a")
    for _ in range(4):
        await agent.step("bash", "Error: locked", command="git push")
    log, markdown, *errors = await agent.shown()
    assert log == passing_log()
    assert "# Report on harbor" in markdown
    assert errors == ["Error: locked"] * 4
