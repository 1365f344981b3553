"""The routes under `/_leadrope/runs/`, and what keeps one credential's runs from another."""

import re

import pytest

from tests.support.agent import page, tool
from tests.support.model import Say, calling


def error(reply):
    return reply.status, reply.json["error"]["message"]


async def test_a_run_shows_its_agents_and_threads(team):
    for name in ("ana", "ben", "ben"):
        await team.stage(name, "Count the orders.")
    assert (await team.tell("ben", "There are 12.")).status == 201
    run = (await team.get()).json
    assert (run["totals"]["calls"], run["totals"]["input_tokens"]) == (3, 300)
    assert [(each["name"], each["calls"]) for each in run["agents"]] == [("ana", 1), ("ben", 2)]
    [thread] = run["threads"]
    assert (thread["name"], thread["participants"]) == ("ops", ["ana", "ben"])
    assert [(m["sender"], m["mentions"]) for m in thread["messages"]] == [("ana", ["ben"])]


async def test_creating_a_thread_again_adds_to_it(team):
    reply = await team.post("/threads", name="ops", participants=["Ben", "cy"])
    assert (reply.status, reply.json["participants"]) == (201, ["ana", "ben", "cy"])


async def test_a_thread_can_have_any_one_line_name(team):
    await team.post("/threads", name="db/eu é", participants=["ben"])
    assert (await team.tell("ben", "Hello.", thread="db%2Feu%20%C3%A9")).status == 201


async def test_an_unknown_thread_or_name_lists_the_known_ones(team):
    thread, name = await team.tell("ben", "Hello.", thread="dev"), await team.tell("bob", "Hello.")
    assert error(thread) == (404, "There is no thread named 'dev'. Known threads: ops.")
    assert error(name) == (400, "'bob' is not in 'ops'. Known names: ana, ben.")


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("", b"{", "body"),
        ("", b'"\xff"', "body"),
        ("", {"name": "a\nb", "participants": ["ben"]}, "name"),
        ("", {"name": "db", "participants": []}, "participants"),
        ("/ops/messages", {"content": "Hello."}, "sender"),
        ("/ops/messages", {"sender": "ana", "content": "x" * 4_001}, "content"),
        ("/ops/messages", {"sender": "ana", "content": "x", "mention": ["ben"]}, "mention"),
    ],
)
async def test_a_bad_body_names_its_field(team, path, body, field):
    reply = await team.proxy.post(f"/_leadrope/runs/r1/threads{path}", body, team.credential)
    status, message = error(reply)
    assert (status, message.partition(":")[0]) == (400, field)


async def test_a_mention_taken_over_http_is_not_delivered_again(team):
    await team.tell("ben", "There are 12.")
    first, second = [(await team.get("/mentions?agent=BEN&timeout=0")).json for _ in range(2)]
    assert [m["content"] for m in first["mentions"]] == ["There are 12."]
    assert (second["mentions"], len(second["threads"])) == ([], 1)
    ben = team.agent("ben")
    await ben.step("search", "one", q="1")
    assert await ben.shown() == ["one"]


@pytest.mark.parametrize("query", ["timeout=1", "agent=ben&timeout=nan", "agent=ben&timeout=-1"])
async def test_a_bad_wait_is_refused(team, query):
    assert (await team.get(f"/mentions?{query}")).status == 400


async def test_with_the_radio_off_the_error_says_how_to_turn_it_on(proxy, new_team):
    status, message = error(await new_team(proxy).tell("ben", "Hello."))
    assert (status, "--radio" in message) == (404, True)


@pytest.mark.parametrize("fields", [{"tool_choice": "required"}, {"tools": [tool("send_message")]}])
async def test_the_header_turns_the_radio_on_where_no_tool_is_added(proxy, new_team, fields):
    team = new_team(proxy)
    ben = team.agent("ben", **fields)
    ben.headers["X-Leadrope-Radio"] = "on"
    await ben.step("search", "nothing", q="a")
    await team.post("/threads", name="ops", participants=["ana", "ben"])
    assert (await team.tell("ben", "Look at db-7.")).status == 201
    assert (await ben.shown())[-1].endswith("Look at db-7.")


@pytest.mark.parametrize(
    ("names", "off_for"), [(["ben"], "this run, under this key"), (["ana", "ben"], "ben")]
)
async def test_nothing_is_sent_to_an_agent_that_has_left_the_radio(proxy, new_team, names, off_for):
    team = new_team(proxy)
    for agent in map(team.agent, names):
        agent.headers["X-Leadrope-Radio"] = "on"
        await agent.step("search", "nothing", q="a")
    await team.post("/threads", name="ops", participants=["ana", "ben"])
    del agent.headers["X-Leadrope-Radio"]
    await agent.ask()
    status, message = error(await team.tell("@Ben", "Look at db-7."))
    assert (status, message.partition(".")[0]) == (404, f"The radio is off for {off_for}")


async def test_a_run_has_its_team_s_radio_though_its_agents_have_no_tools(start, new_team):
    proxy = await start(teams={"ops": {"radio": True}})
    for run, name, status in (("r1", "ops", 201), ("r2", "sales", 404)):
        team = new_team(proxy, run=run)
        ana = team.agent("ana", tools=None)
        ana.headers["X-Leadrope-Team"] = name
        await ana.ask()
        thread = {"name": "db", "participants": ["ana"]}
        reply = await proxy.post(f"/_leadrope/runs/{run}/threads", thread, team.credential)
        assert reply.status == status


async def test_a_store_outage_is_an_error_and_posts_nothing(team, outage):
    with outage(team.proxy):
        assert (await team.tell("ben", "Hello.")).status == 503
    assert await team.messages() == []


@pytest.mark.parametrize("credential", [{"Authorization": "Bearer sk-theirs"}])
async def test_another_credential_can_neither_read_nor_post(team, new_team, credential):
    ben, stranger = team.agent("ben"), new_team(team.proxy)
    stranger.credential = credential
    await ben.step("search", "one", q="1")
    await team.tell("ana", "The key is in the vault.", sender="ben")
    assert (await stranger.get()).status == 404
    assert (await stranger.get("/threads")).json == {"threads": []}
    assert (await stranger.get("/mentions?agent=ana&timeout=0")).json["mentions"] == []
    assert error(await stranger.tell("ben", "Stop."))[1].endswith("Known threads: none.")
    # The same names under another credential are another run.
    await stranger.post("/threads", name="ops", participants=["ben"])
    await stranger.tell("ben", "Stop.")
    assert await ben.shown() == ["one"]
    assert await team.messages() == [("ben", "The key is in the vault.")]


async def test_another_credential_cannot_recall_a_ref(proxy, model, new_team):
    async def having_fetched(key, result):
        agent = new_team(proxy, key=key).agent("analyst")
        await agent.ask(Say(calls=[("fetch", {"url": "a"}, "call_1")]))
        agent.observe(result)
        return agent

    ours = await having_fetched("sk-ours", page())
    ref = re.search(r"ref=(\w+)", (await ours.shown())[0])[1]
    recall = calling("leadrope_recall", ref=ref, query="secret")
    theirs = await having_fetched("sk-theirs", "404")
    await theirs.ask(recall)
    assert "Nothing in this conversation has ref" in model.last["messages"][-1]["content"]
    assert b"harbor" not in model.requests[-1].body
    ours.messages.pop()
    await ours.ask(recall)
    assert "kumquat-harbor" in model.last["messages"][-1]["content"]
