"""The dashboard's files and data. `tests/browser` has the pages themselves."""

import json
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace

from leadrope.proxy.ledger import books
from leadrope.proxy.store import keys
from leadrope.proxy.store.records import Diff, Exchange
from leadrope.proxy.web.dashboard import run as run_page
from tests.browser import scenes, shop
from tests.support.agent import Agent, page

DAY = 86_400
NEW_YEAR = 1_798_761_600  # 2027-01-01, in UTC
CALL = Exchange(NEW_YEAR, "r", "s", "t", "", "a", "m", "chat", "active", 200, 1, task="Go.")


async def read(proxy, route, /, *, admin=True, **query):
    await proxy.server.settled()
    headers = {"Authorization": f"Bearer {scenes.token_of(proxy)}"} if admin else {}
    return (await proxy.get(f"/_leadrope/api/{route}?{urlencode(query)}", headers)).json


async def work(proxy, result, run="r", **headers):
    agent = Agent(proxy, headers={"X-Leadrope-Run": run} | headers)
    await agent.step("fetch", result, url="a")
    return (await agent.shown())[0]


def enter(proxy, calls):
    store = proxy.server.services.store
    for call in calls:
        books.enter(store.add, call)
        store.append(keys.run_log("calls", keys.run(call.run, call.owner)), call)


def names(data):
    return [run["run"] for run in data["runs"]]


async def test_the_page_is_served_under_a_strict_policy_and_its_source_is_not(proxy, model):
    reply = await proxy.get("/_leadrope")
    assert b"<title>Leadrope</title>" in reply.body
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert (await proxy.get("/_leadrope/api/overview")).headers["Cache-Control"] == "no-store"
    assert (await proxy.get("/_leadrope/overview.py")).status == 404
    assert model.requests == []


async def test_savings_agree_with_the_metrics_and_shadow_traffic_stays_apart(proxy):
    await work(proxy, page())
    await work(proxy, page("north"), "trial", **{"X-Leadrope-Mode": "shadow"})
    data = await read(proxy, "overview")
    assert data["totals"]["saved"] == proxy.metric("tokens_saved") > 0
    assert data["modes"]["shadow"]["would_save"] == proxy.metric("shadow_tokens_saved") > 0
    assert sum(saved for *_, saved in data["hours"]) == pytest.approx(proxy.metric("dollars_saved"))
    assert (names(data), data["cause"]) == (["trial", "r"], None)


async def test_a_run_in_two_modes_has_an_account_of_each(proxy):
    await work(proxy, page())
    await work(proxy, page("north"), **{"X-Leadrope-Mode": "shadow", "X-Leadrope-Agent": "trial"})
    real, unapplied = (await read(proxy, "run", run="r"))["changes"]
    assert (real["net"], len(real["credits"])) == (proxy.metric("tokens_saved"), 1)
    assert (unapplied["net"], len(unapplied["credits"])) == (proxy.metric("shadow_tokens_saved"), 1)
    assert real["rest"]["untraced"] == unapplied["rest"]["untraced"] == 0


async def test_only_the_admin_gets_any_text(start):
    proxy = await start(radio=True)
    await scenes.team(proxy, "r")
    await scenes.clocked(proxy, "r", "Answer the ticket", [shop.search(n) for n in shop.NOUNS[:3]])
    texts = ["Reconcile", "INV-20418", "48,200", "q3 refunds", "before refunds", "It is 09:"]

    async def everything(admin):
        pages = [await read(proxy, to, admin=admin, run="r") for to in ("overview", "runs", "run")]
        changes = (change for call in pages[-1]["exchanges"] for change in call["changes"])
        diffs = [await read(proxy, "diff", admin=admin, key=c.get("diff", "")) for c in changes]
        return pages[0]["totals"], json.dumps([pages, diffs])

    (totals, private), (figures, public) = await everything(True), await everything(False)
    assert [text for text in texts if text in private] == texts
    assert [text for text in texts if text in public] == []
    assert figures == totals
    assert names(await read(proxy, "runs", q="reconcile")) == ["r"]
    assert names(await read(proxy, "runs", q="reconcile", admin=False)) == []


async def test_the_order_of_runs_does_not_give_their_tasks_away(proxy):
    enter(proxy, [replace(CALL, run="1", task="Zebra"), replace(CALL, run="2", task="Aardvark")])
    asked = {"sort": "task", "order": "ascending"}
    assert names(await read(proxy, "runs", **asked)) == ["2", "1"]
    assert names(await read(proxy, "runs", admin=False, **asked)) == ["1", "2"]


@pytest.mark.parametrize("route", ["overview", "runs", "run", "diff"])
async def test_a_token_that_the_operator_set_guards_the_figures_too(start, route):
    refusal = await read(await start(admin_token="sesame"), route, admin=False)
    assert refusal["error"]["code"] == "admin_token_required"


async def test_two_keys_under_one_run_id_make_one_run(proxy):
    await work(proxy, "small", Authorization="Bearer key-one")
    await work(proxy, page(), Authorization="Bearer key-two")
    overview = await read(proxy, "overview")
    run = await read(proxy, "run", run="r")
    assert [each["calls"] for each in overview["runs"]] == [len(run["exchanges"])] == [4]
    assert "key-" not in str([overview, run])


async def test_an_intervention_leads_to_the_text_before_and_after(proxy):
    shown = await work(proxy, page(), "a/../b?c")
    [change] = (await read(proxy, "run", run="a/../b?c"))["exchanges"][1]["changes"]
    diff = await read(proxy, "diff", key=change["diff"])
    assert (diff["after"], change["call"]) == (shown, "fetch(a)")
    assert "track(399" in diff["before"]


async def test_no_other_record_is_served_as_a_diff(proxy):
    proxy.server.services.store.put("step:private", Diff("before", "after"))
    for key in ("step:private", "diff:missing", ""):
        assert (await read(proxy, "diff", key=key))["error"]["code"] == "unknown_diff"
    assert (await read(proxy, "run", run="missing"))["error"]["code"] == "unknown_run"


async def test_a_limit_on_the_steps_shown_changes_no_figure(proxy, monkeypatch):
    agent = Agent(proxy, headers={"X-Leadrope-Run": "r"})
    for topic in ("harbor", "north", "south"):
        await agent.step("fetch", page(topic), url=topic)
    whole = await read(proxy, "run", run="r")
    monkeypatch.setattr(run_page, "_MOST_CALLS", 1)
    latest = await read(proxy, "run", run="r")
    assert len(latest["exchanges"]) == 1
    assert (latest["summary"], latest["bill"]) == (whole["summary"], whole["bill"])
    assert latest["changes"][0]["net"] == proxy.metric("tokens_saved")


async def test_every_page_agrees_with_report_for_a_team_and_a_period(proxy):
    calls = [
        replace(CALL, at=NEW_YEAR - n * DAY / 4, run=f"r{n // 3}", team="xy"[n % 2], cost=n / 4)
        for n in range(60)
    ]
    enter(proxy, calls)
    asked = {"since": "2026-12-22", "until": "2026-12-30", "team": "x"}
    expected = sum(n / 4 for n in range(5, 41) if n % 2 == 0)
    overview, report = await read(proxy, "overview", **asked), await read(proxy, "report", **asked)
    assert overview["totals"]["cost"] == report["totals"]["cost"] == expected
    for rows in (*overview["spend"].values(), (await read(proxy, "runs", **asked))["runs"]):
        assert sum(row["cost"] for row in rows) == expected
    assert overview["teams"] == ["x", "y"]


async def test_runs_are_searched_sorted_and_paged(proxy):
    tasks = ["Prüfe die Straße", "Book a flight"]
    calls = [
        replace(CALL, at=NEW_YEAR + n, run=f"r{n}", task=tasks[n % 2], model=f"m{n}")
        for n in range(60)
    ]
    enter(proxy, [replace(call, cost=n * 7 % 60 or None) for n, call in enumerate(calls)])
    pages = [await read(proxy, "runs", sort="cost", page=n) for n in (1, 2, 3)]
    assert [run["cost"] for each in pages for run in each["runs"]] == [*range(59, 0, -1), None]
    assert (await read(proxy, "runs", page=99))["page"] == 3
    found = await read(proxy, "runs", q="M5  STRASSE", order="ascending")
    assert names(found) == ["r50", "r52", "r54", "r56", "r58"]
    for wrong in ({"sort": "luck"}, {"page": 0}, {"show": ""}):
        assert next(iter(wrong)) in (await read(proxy, "runs", **wrong))["error"]["message"]


@pytest.mark.parametrize("dropped", [slice(1, 3), slice(3, 5)])
async def test_a_change_earns_nothing_once_the_client_has_dropped_its_step(proxy, dropped):
    agent = Agent(proxy, headers={"X-Leadrope-Run": "r"})
    for topic in ("harbor", "north_east", "q"):
        await agent.step("fetch", page(topic), url=topic)
    await agent.step("search", "Nothing.", q="more")
    del agent.messages[dropped]
    await agent.ask()
    account, _ = (await read(proxy, "run", run="r"))["changes"]
    requests = [each["requests"] for each in account["credits"]]
    assert requests == ([3, 3, 2], [4, 2, 2])[dropped.start > 1]
    assert account["rest"]["untraced"] == 0


async def test_a_run_that_was_refused_for_its_budget_is_marked_so(start):
    proxy = await start(run_token_budget=1)
    agent = Agent(proxy, tools=None)
    await agent.ask()
    agent.messages.append({"role": "user", "content": "Go on."})
    await agent.ask()
    [run] = (await read(proxy, "runs", show="budget"))["runs"]
    assert list(run["marks"]) == ["budget"]
