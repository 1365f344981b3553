"""The audit on other people's traffic. With `-s`, these print what they counted."""

import gzip
import json
import re
from collections import Counter

import pytest
from aiohttp import web

from leadrope.policies.handoff import outputs
from tests.policies.handoff.test_compare import verdict
from tests.support.model import Say

BROKEN = "langgraph_subgraph_dropped_key"


async def replay(team, recording):
    """Send a recording's requests, answered as recorded; return the handoffs of its runs."""
    proxy, runs = team.proxy, {}
    headers = team.credential | ({"X-Leadrope-Run": team.run} if team.run else {})
    for line in map(json.loads, recording.read_text().splitlines()):
        said = line["response"]
        kind = {"Content-Type": said["content_type"]}
        proxy.model.will(web.Response(status=said["status"], text=said["body"], headers=kind))
        reply = await proxy.request(line["method"], line["path"], line["raw"].encode(), headers)
        runs[reply.headers.get("X-Leadrope-Run")] = True
    return [found for run in runs if run for found in await team.handoffs(run)]


@pytest.mark.parametrize("run", ["named", ""])
async def test_a_dropped_key_is_told_from_a_kept_one(proxy, new_team, shared, run):
    async def to_the_executor(name):
        found = await replay(new_team(proxy, run, key=name), shared / "wire" / f"{name}.jsonl")
        return [(h["from"], h["verdict"], h["missing"]) for h in found if h["to"] == "executor"]

    assert await to_the_executor(BROKEN) == [("planner", "dropped", ["constraints", "L-7731"])]
    assert await to_the_executor("langgraph_subgraph_key_kept") == [("planner", "whole", [])]


@pytest.mark.parametrize("run", ["named", ""])
async def test_no_intact_framework_handoff_is_cut_or_dropped(proxy, new_team, shared, run):
    verdicts = Counter()
    for recording in sorted((shared / "wire").glob("*.jsonl")):
        if recording.stem != BROKEN:
            found = await replay(new_team(proxy, run, key=recording.stem), recording)
            assert not [h for h in found if h["lost"]], recording.stem
            verdicts.update(h["verdict"] for h in found)
    print(verdicts)
    assert verdicts["whole"] >= 30


@pytest.fixture(scope="module")
def histories(shared):
    with gzip.open(shared / "corpus" / "multiagent.jsonl.gz") as lines:
        return {history["id"]: history for history in map(json.loads, lines)}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


async def test_no_recorded_delegation_or_report_is_cut_or_dropped(proxy, new_team, histories):
    verdicts, links = Counter(), 0
    for history in histories.values():
        for link in history.get("meta", {}).get("handoffs") or ():
            links += 1
            team = new_team(proxy, run=f"r{links}")
            messages, own = history["messages"], histories[link["sub"]]["messages"]
            [call] = [c for c in messages[link["call"]]["tool_calls"] if c["id"] == link["call_id"]]
            arguments = json.loads(call["function"]["arguments"])
            parent = team.agent("parent", text_of(messages[0]))
            await parent.ask(Say(calls=[(call["function"]["name"], arguments)]))
            await team.stage("child", text_of(own[0]), text_of(own[-1]))
            parent.observe(text_of(messages[link["report"]]))
            await parent.ask()
            found = await team.handoffs()
            assert not [h for h in found if h["lost"]], link["sub"]
            verdicts.update((h["kind"], h["verdict"]) for h in found)
    print(links, verdicts)
    assert verdicts["delegation", "whole"] == verdicts["report", "whole"] == links > 0


def group_chats(histories):
    return [each["messages"] for each in histories.values() if each["fidelity"] == "transcript"]


def test_no_message_of_a_group_chat_is_cut_or_dropped(histories):
    verdicts = Counter()
    for messages in group_chats(histories):
        for index, message in enumerate(messages[1:], 1):
            if len(said := text_of(message)) >= outputs.SHORTEST:
                window = "\n".join(map(text_of, messages[max(index - 2, 0) : index + 1]))
                verdicts[verdict(said, window, text_of(messages[0]))] += 1
    print(verdicts)
    assert verdicts["whole"] > 1_000
    assert not verdicts["cut"] + verdicts["dropped"]


async def test_group_chats_replayed_speaker_by_speaker_lose_nothing(proxy, new_team, histories):
    verdicts = Counter()
    for number, messages in enumerate(group_chats(histories)):
        team = new_team(proxy, run=f"r{number}")
        spoken = [(m.get("name", "user"), text_of(m)) for m in messages if m["role"] != "system"]
        for index, (speaker, said) in enumerate(spoken[1:6], 1):
            agent = team.agent(speaker, tools=None)
            agent.messages[1:] = [
                {
                    "role": "assistant" if n and name == speaker else "user",
                    "name": name,
                    "content": text,
                }
                for n, (name, text) in enumerate(spoken[:index])
            ]
            await agent.ask(Say(said))
        found = await team.handoffs()
        assert not [h for h in found if h["lost"]], number
        verdicts.update(h["verdict"] for h in found)
    print(verdicts)
    assert verdicts["whole"] > 100


def test_a_first_sentence_that_is_passed_on_is_not_cut(histories):
    verdicts = Counter()
    for messages in group_chats(histories):
        for said in dict.fromkeys(map(text_of, messages[1:])):
            first = re.split(r"(?<=[a-z][.!?])\s|\n", said.strip())[0]
            if 24 < len(first) < len(said) / 2:
                verdicts[
                    verdict(
                        said,
                        f"The last speaker said: {first}\n\nYou are next.",
                        text_of(messages[0]),
                    )
                ] += 1
    print(verdicts)
    assert verdicts.total() > 500
    assert not verdicts["cut"]


async def test_among_300_real_plans_no_cut_passes_and_nobody_else_is_blamed(
    proxy, new_team, histories
):
    said = (text_of(message) for messages in group_chats(histories) for message in messages[1:])
    plans = [text for text in dict.fromkeys(said) if len(text) > 600][:300]
    team = new_team(proxy)
    for n, plan in enumerate(plans):
        await team.stage(f"p{n}", f"Plan {n}.", plan)
    for n, plan in enumerate(plans):
        await team.stage(f"w{n}", f"Do this:\n{plan[:400] if n % 2 else plan}\nGo.")
    verdicts = Counter()
    for each in await team.handoffs():
        n, senders = int(each["to"][1:]), each["from"].split(" or ")
        if f"p{n}" in senders:
            assert each["verdict"] in (("cut", "not checked") if n % 2 else ("whole",)), n
            verdicts[each["verdict"], "among others" if senders[1:] else "alone"] += 1
        else:
            assert each["verdict"] == "partial", n
    print(verdicts)
    assert verdicts.total() == 300
