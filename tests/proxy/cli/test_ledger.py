"""Every way to ask what was spent gives the provider's own bill, past every limit."""

import asyncio
import csv
import io
import random
import re
import time

import pytest
from aiohttp import web

from leadrope.proxy.ledger import periods
from tests.support.agent import Agent, page
from tests.support.model import Say

KEY = {"Authorization": "Bearer sk-ours"}
PRICES = {"big": {"input": 3, "output": 15, "cache_read": 0.3}, "small": {"input": 1, "output": 2}}
DAY = 86_400


def rows(done):
    assert done.code == 0, done.err
    return list(csv.DictReader(io.StringIO(done.out)))


class Billing:
    """A provider that keeps its own accounts, in billionths of a dollar."""

    def __init__(self, model):
        self.total, self.random = 0, random.Random(1)
        model.default = self

    def __call__(self, _, body):
        size, rates = self.random.randrange(100, 9_000), PRICES[body["model"]]
        self.total += 1_000 * (size * rates["input"] + 10 * rates["output"])
        return Say("Done.", input_tokens=size)


@pytest.fixture
def clock(monkeypatch):
    """It starts at the first second of a UTC day, so that no test runs into the next one."""

    def set_back(days):
        monkeypatch.setattr(time, "time", lambda: real() - since_midnight - days * DAY)

    real, since_midnight = time.time, time.time() % DAY
    return set_back


async def test_all_figures_agree_with_the_bill_in_a_full_store(start, model, leadrope, state):
    proxy, billing = await start(prices=PRICES, state_max_mb=1), Billing(model)

    async def work(number):
        for call in range(150):
            who = KEY | {"X-Leadrope-Run": "long", "X-Leadrope-Agent": f"a{number}"}
            task = f"Question {call}. {'Why? ' * 300}"
            await Agent(proxy, task, tools=None, model=[*PRICES][call % 2], headers=who).ask()

    await asyncio.gather(*map(work, range(8)))
    await proxy.restart()
    run = (await proxy.get("/_leadrope/runs/long", KEY)).json
    assert len(run["exchanges"]) < 1_000, "the store has dropped the details of some calls"
    overview = (await proxy.get("/_leadrope/api/overview")).json
    sources = ("--state", state), ("--url", proxy.url)
    tables = await asyncio.gather(
        *(leadrope("report", "--by", by, "--csv", *s) for by in ("agent", "run") for s in sources)
    )
    for parts in (*map(rows, tables), run["agents"], [run["totals"]], [overview["totals"]]):
        assert sum(int(part["calls"]) for part in parts) == 1_200
        assert sum(round(float(part["cost"]) * 1e9) for part in parts) == billing.total
    assert run["bill"]["total"] == pytest.approx(billing.total / 1e9)
    for cap, status in ((billing.total + 1, 200), (billing.total, 403)):
        await proxy.restart(run_cost_budget=cap / 1e9)
        assert (
            await Agent(proxy, model="big", headers=KEY | {"X-Leadrope-Run": "long"}).ask()
        ).status == status


async def test_sums_outlive_the_text_and_answer_for_any_days(start, clock, leadrope, state):
    for days in (401, 40, 20, 20, 0):
        clock(days)
        proxy = await start()
        await Agent(proxy, "Find the quince.", headers={"X-Leadrope-Run": f"ago-{days}"}).ask()
        await proxy.server.settled()
        await proxy.server.services.store.backend.sweep(time.time())
        await proxy.stop()
    twenty_days_ago = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 20 * DAY))
    for period, runs in (
        ((), {"ago-40", "ago-20", "ago-0"}),
        (("--since", "30d"), {"ago-20", "ago-0"}),
        (("--since", twenty_days_ago, "--until", twenty_days_ago), {"ago-20"}),
    ):
        found = rows(await leadrope("report", "--by", "run", "--csv", "--state", state, *period))
        assert {row["run"] for row in found} == runs
    old = await leadrope("report", "ago-20", "--state", state, "--json")
    assert (old.json["totals"]["calls"], old.json["task"]) == (2, "")


async def test_json_lists_every_run_so_that_they_add_up_to_the_period(
    start, clock, leadrope, state
):
    for days, names in ((9, [0, 200]), (0, range(120))):
        clock(days)
        proxy = await start()
        for name in names:
            await Agent(proxy, headers={"X-Leadrope-Run": f"r{name}"}).ask()
        await proxy.server.settled()
    for source in (("--state", state), ("--url", proxy.url)):
        listed = (await leadrope("report", "--json", "--since", "2d", *source)).json
        assert [run["run"] for run in listed] == [f"r{name}" for name in reversed(range(120))]
        assert sum(run["calls"] for run in listed) == 120


async def test_a_rare_teams_runs_are_found_behind_those_of_a_busy_one(start, clock, monkeypatch):
    monkeypatch.setattr(periods, "_SEARCHED", 2)
    for days, team in ((5, "rare"), (3, "rare"), (3, "busy"), (1, "busy"), (0, "busy")):
        clock(days)
        proxy = await start(team=team)
        await Agent(proxy, headers={"X-Leadrope-Run": f"{team}-{days}"}).ask()
        await proxy.server.settled()
    listed = (await proxy.get("/_leadrope/api/report?team=rare")).json["runs"]
    assert [run["run"] for run in listed] == ["rare-3", "rare-5"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "yesterday"], "neither a date"),
        (["--since", "2d", "--until", "9d"], "before it starts"),
        (["--since", "99999999999d"], "neither a date"),
        (["--by", "colour"], "colour"),
        (["r", "--by", "day"], "shown whole"),
    ],
)
async def test_a_bad_question_names_its_fault(leadrope, arguments, cause):
    assert cause in (await leadrope("report", *arguments)).cause


async def test_a_name_stays_text_in_a_spreadsheet(proxy, leadrope, state):
    await Agent(proxy, model='=HYPERLINK("x"),\n1').ask()
    await proxy.server.settled()
    [row] = rows(await leadrope("report", "--by", "model", "--csv", "--state", state))
    assert list(row)[:4] == ["model", "calls", "cost", "saved"]
    assert (row["model"], row["cost"]) == ('\'=HYPERLINK("x"), 1', "")


async def test_each_team_has_its_own_settings_and_its_own_figures(start, model, leadrope, state):
    teams = {"wary": {"mode": "shadow"}, "plain": {"off": ["html"]}}
    proxy = await start(team="home", teams=teams)
    shortened = {}
    for team in ("wary", "plain", ""):
        agent = Agent(proxy, f"Work for {team}.", headers={"X-Leadrope-Team": team})
        await agent.step("fetch", page(), url="a")
        shortened[team] = "kumquat" not in (await agent.shown())[0]
    assert shortened == {"wary": False, "plain": False, "": True}
    assert (await proxy.post("/run/r/team/wary/v1/chat/completions", agent.body)).status == 200
    assert model.requests[-1].path == "/v1/chat/completions"
    assert (await Agent(proxy, headers={"X-Leadrope-Team": "a b"}).ask()).status == 400
    await proxy.server.settled()
    done = await leadrope("report", "--by", "team", "--csv", "--state", state)
    found = {row["team"]: row for row in rows(done)}
    assert {name: row["calls"] for name, row in found.items()} == {
        "wary": "3",
        "plain": "2",
        "home": "2",
    }
    assert float(found["wary"]["saved"]) == 0 < float(found["wary"]["would_save"])
    assert float(found["home"]["saved"]) > 0 == float(found["home"]["would_save"])
    labels = {"team": "home", "model": "gpt-5"}
    net = proxy.metric("dollars_avoided_total", **labels) - proxy.metric(
        "dollars_added_total", **labels
    )
    assert net == pytest.approx(float(found["home"]["saved"]), abs=1e-8)
    assert proxy.metric("dollars_spent_total", **labels) == pytest.approx(
        float(found["home"]["cost"])
    )
    out = (await leadrope("report", "--state", state)).out
    assert re.search(r"^Saved [\d,]+ of .*\n3 calls went out unchanged \(shadow\)", out, re.M)


async def test_an_error_inside_a_200_is_a_failure_and_its_retry_is_the_same_run(proxy, model):
    busy = {"error": {"message": "Overloaded", "code": 503}}
    stream = web.Response(
        text='data: {"choices": []}\n\ndata: {"error": {"message": "no"}}\n\n',
        content_type="text/event-stream",
    )
    model.will(web.json_response(busy), stream)
    body = Agent(proxy).body
    [run] = {
        (await proxy.post("/v1/chat/completions", body)).headers["X-Leadrope-Run"] for _ in range(3)
    }
    [listed] = (await proxy.get("/_leadrope/api/report")).json["runs"]
    assert (listed["run"], listed["failures"], listed["marks"]) == (run, {"500": 1, "503": 1}, {})
    assert proxy.metric("requests_total", dialect="chat", status="5xx") == 2
    assert (await proxy.post("/v1/chat/completions", body)).headers["X-Leadrope-Run"] != run


async def test_a_model_call_on_a_route_that_is_not_read_is_counted(proxy, leadrope, state, caplog):
    for path in ("/v1/completions", "/v1/completions", "/v1/files"):
        await proxy.post(path, {"model": "m", "prompt": "Hi"})
    await proxy.server.settled()
    assert "Not counted: 2 model calls" in (await leadrope("report", "--state", state)).out
    assert caplog.text.count("unsupervised") == 1


async def test_so_is_any_other_model_call_that_is_only_passed_on(proxy):
    await proxy.post("/v1/chat/completions", Agent(proxy).body, {"X-Leadrope-Mode": "off"})
    await proxy.post("/v1/chat/completions", b"{")
    await proxy.post("/v1/responses/compact", {"model": "m", "input": "Hi"})
    await proxy.post("/v1/responses/input_tokens", {"model": "m", "input": "Hi"})
    assert (await proxy.get("/_leadrope/api/report")).json["totals"]["unsupervised"] == 3


async def test_the_operator_sees_a_run_of_two_keys_as_one(proxy, leadrope, state):
    for key in ("sk-a", "sk-b"):
        headers = {"Authorization": f"Bearer {key}", "X-Leadrope-Run": "r"}
        await Agent(proxy, f"Half an emoji, for {key}: \ud83d", headers=headers).ask()
    await proxy.server.settled()
    for place in ([], ["--url", proxy.url], ["--url", proxy.url, "--key", "sk-a"]):
        run = (await leadrope("report", "r", "--json", "--state", state, *place)).json
        assert run["totals"]["calls"] == len(run["exchanges"]) == 2
    assert (await leadrope("outcome", "r", "solved", "--state", state)).code == 0
    [listed] = (await leadrope("report", "--json", "--state", state)).json
    assert (listed["calls"], listed["solved"]) == (2, True)
    assert "no run" in (await leadrope("report", "\udce9", "--state", state)).cause


async def test_a_teams_list_has_only_its_part_of_a_run(proxy):
    for team in ("red", "blue", "blue"):
        await Agent(proxy, headers={"X-Leadrope-Run": "nightly", "X-Leadrope-Team": team}).ask()
    [run] = (await proxy.get("/_leadrope/api/report?team=red")).json["runs"]
    assert (run["team"], run["calls"]) == ("red", 1)


async def test_forgetting_sums_leaves_none_of_their_names(proxy, leadrope, state):
    for name in ("kept", "gone"):
        headers = {"X-Leadrope-Run": name, "X-Leadrope-Agent": f"{name}-agent"}
        agent = Agent(proxy, headers=headers)
        await agent.step(f"{name}-tool", page(), url="a")
        await agent.ask()
    await proxy.server.settled()
    await leadrope("forget", "--run", "gone", "--sums", "--state", state)
    folder = proxy.server.services.settings.state_folder
    disk = b"".join(file.read_bytes() for file in folder.iterdir())
    assert set(re.findall(rb"(?:kept|gone)-(?:agent|tool)", disk)) == {b"kept-agent", b"kept-tool"}


async def test_a_harness_says_how_a_run_ended(proxy, leadrope, state):
    await Agent(proxy, headers=KEY | {"X-Leadrope-Run": "r"}).ask()
    outcome = "/_leadrope/runs/r/outcome"
    assert (await proxy.post(outcome, {"solved": "yes"}, KEY)).status == 400
    assert (await proxy.post(outcome, {"solved": True}, {"x-api-key": "theirs"})).status == 404
    assert (await proxy.post(outcome, {"solved": True}, KEY)).status == 201
    assert (await proxy.get("/_leadrope/runs/r", KEY)).json["solved"] is True
    assert (await leadrope("outcome", "r", "unsolved", "--state", state)).code == 0
    assert (await proxy.get("/_leadrope/runs/r", KEY)).json["solved"] is False


async def test_forget_erases_one_run_or_team_and_its_sums_only_if_asked(proxy, leadrope, state):
    for run, team in (("apple", "red"), ("berry", "red"), ("cherry", "blue")):
        agent = Agent(
            proxy, f"Pick the {run}s.", headers={"X-Leadrope-Run": run, "X-Leadrope-Team": team}
        )
        await agent.step("fetch", page(f"{run}s"), url="a")
        await agent.ask()
    await proxy.server.settled()

    async def left(*arguments):
        said = (await leadrope("forget", "--state", state, *arguments)).out
        by_day = rows(await leadrope("report", "--csv", "--state", state))
        disk = b"".join(
            file.read_bytes() for file in proxy.server.services.settings.state_folder.iterdir()
        )
        return (
            said,
            sum(int(row["calls"]) for row in by_day),
            re.findall(rb"(apple|berry|cherry)s", disk),
        )

    said, calls, words = await left("--run", "apple")
    assert ("Kept the sums of 2 calls" in said, calls, set(words)) == (
        True,
        6,
        {b"berry", b"cherry"},
    )
    assert (await left("--run", "apple", "--sums"))[1] == 4
    _, calls, words = await left("--team", "red", "--sums")
    assert (calls, set(words)) == (2, {b"cherry"})
    assert "nothing was erased" in (await leadrope("forget", "--state", state, "--run", "x")).cause
    assert "nothing was erased" in (await leadrope("forget", "--state", "typo", "--run", "x")).cause
    assert (await left())[1:] == (2, [])
    assert (await left("--sums"))[1] == 0
