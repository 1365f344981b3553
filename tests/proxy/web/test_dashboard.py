"""The dashboard's files and data. `tests/browser` has the pages themselves."""

from urllib.parse import urlencode

import pytest
from aiohttp import web
from msgspec.structs import replace

from leadrope.proxy.store.records import Diff, Exchange
from leadrope.proxy.support.usage import Usage
from leadrope.proxy.web import dashboard
from leadrope.proxy.web.dashboard import views
from tests.support.agent import Agent, page
from tests.support.model import Say

CALL = Exchange(0, "r", "s", "t", "", "a", "m", "chat", "active", 200, 1, 100, 60, task="Go.")


async def read(proxy, route, **query):
    await proxy.server.settled()
    return (await proxy.get(f"/_leadrope/api/{route}?{urlencode(query)}")).json


async def work(proxy, result, run="r", **headers):
    agent = Agent(proxy, headers={"X-Leadrope-Run": run} | headers)
    await agent.step("fetch", result, url="a")
    return (await agent.shown())[0]


async def causes(proxy):
    return {each["title"]: each["detail"] for each in (await read(proxy, "overview"))["causes"]}


async def test_the_page_is_served_under_a_strict_policy_and_its_source_is_not(proxy, model):
    reply = await proxy.get("/_leadrope")
    assert b"<title>Leadrope</title>" in reply.body
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert (await proxy.get("/_leadrope/api/overview")).headers["Cache-Control"] == "no-store"
    assert (await proxy.get("/_leadrope/views.py")).status == 404
    assert model.requests == []


async def test_savings_agree_with_the_metrics_and_shadow_traffic_stays_apart(proxy):
    await work(proxy, page())
    await work(proxy, page("north"), "trial", **{"X-Leadrope-Mode": "shadow"})
    data = await read(proxy, "overview")
    saved, shadow = proxy.metric("tokens_saved"), proxy.metric("shadow_tokens_saved")
    assert data["modes"]["active"]["saved"] == sum(data["series"]["bars"]["active"]) == saved > 0
    assert data["modes"]["shadow"]["would_save"] == sum(data["series"]["bars"]["shadow"]) == shadow
    assert [run["run"] for run in data["runs"]] == ["trial", "r"]
    assert data["causes"] == []


async def test_two_callers_with_one_run_id_have_a_run_each(proxy):
    await work(proxy, "small", Authorization="Bearer key-one")
    await work(proxy, page(), Authorization="Bearer key-two")
    overview = await read(proxy, "overview")
    runs = [await read(proxy, "run", run="r", scope=each["scope"]) for each in overview["runs"]]
    assert [run["summary"]["interventions"] for run in runs] == [1, 0]
    assert "key-" not in str([overview, runs])


async def test_an_intervention_leads_to_the_text_before_and_after(proxy):
    shown = await work(proxy, page(), "a/../b?c")
    [change] = (await read(proxy, "run", run="a/../b?c", scope="shared"))["calls"][1]["changes"]
    assert await read(proxy, "diff", key=change["diff"]) == {"before": page(), "after": shown}


async def test_no_other_record_is_served_as_a_diff(proxy):
    proxy.server.services.store.put("step:private", Diff("before", "after"))
    for key in ("step:private", "diff:missing", ""):
        assert (await read(proxy, "diff", key=key))["error"]["code"] == "unknown_diff"
    assert (await read(proxy, "run", run="missing"))["error"]["code"] == "unknown_run"


async def test_one_request_reads_only_the_latest_calls_and_says_so(proxy, monkeypatch):
    await work(proxy, "small", "old")
    await work(proxy, "small", "new")
    assert not (await read(proxy, "overview"))["period"]["clipped"]
    monkeypatch.setattr(dashboard, "MOST_CALLS", 2)
    monkeypatch.setattr(dashboard, "MOST_RUN_EVENTS", 1)
    overview = await read(proxy, "overview")
    assert overview["period"]["clipped"]
    assert [run["run"] for run in overview["runs"]] == ["new"]
    period = (await read(proxy, "run", run="new", scope="shared"))["period"]
    assert (period["calls"], period["clipped"]) == (1, True)


@pytest.mark.parametrize("span", [0, 0.5, 58.9, 59, 60, 3_599, 86_400 * 59, 86_400 * 400.5])
def test_the_chart_holds_every_call_however_long_the_period(span):
    start = 1_800_000_000.7
    loss = replace(CALL, at=start + span, overhead=500)
    series = views.overview([loss, replace(CALL, at=start)], clipped=False)["series"]
    bars = series["bars"]["active"]
    assert series["start"] <= start <= start + span < series["start"] + len(bars) * series["step"]
    assert sum(bars) == 40 - 460
    assert len(bars) <= 60
    assert bars[0], "the chart starts with the first call"


def test_held_out_and_supervised_runs_are_compared_by_what_whole_runs_used():
    used = replace(CALL, usage=Usage(90, 10), cost=0.5, reported=True)
    calls = [
        replace(used, run="its opening is out of sight", task=""),
        replace(used, run="one"),
        *[replace(used, run="two")] * 2,
        *[replace(used, run="control", mode="holdout", reported=False)] * 4,
        replace(used, run="trial", mode="shadow"),
    ]
    assert views.overview(calls, clipped=True)["arms"] == {
        "active": {"runs": 2, "calls": 1.5, "tokens": 150, "cost": 0.75, "usage_reported": True},
        "holdout": {"runs": 1, "calls": 4, "tokens": 400, "cost": 2, "usage_reported": False},
    }


async def test_no_traffic_has_no_period(proxy):
    data = await read(proxy, "overview")
    assert (data["period"], data["runs"], data["causes"]) == (None, [], [])


async def test_chat_without_tools_is_explained(proxy):
    await Agent(proxy, tools=None).ask()
    assert list(await causes(proxy)) == ["No observations were recognised"]


async def test_failed_calls_are_explained(proxy):
    await Agent(proxy).ask(web.json_response({}, status=401))
    assert "401" in (await causes(proxy))["No call succeeded"]


async def test_small_results_and_the_added_tool_are_explained(proxy):
    await work(proxy, "small")
    found = await causes(proxy)
    assert list(found) == ["The results were small", "Overhead outweighed savings"]
    added = -proxy.metric("tokens_saved")
    assert f"{added:,.0f} tokens for notes and added tools" in found["Overhead outweighed savings"]


async def test_results_left_whole_are_explained_with_their_reason(start):
    proxy = await start(exempt_tools=["fetch"], recall=False)
    await work(proxy, page())
    assert await causes(proxy) == {
        "Large results were left whole": "1 × from a tool named in exempt_tools."
    }


async def test_hidden_rounds_that_cost_more_than_was_saved_are_explained(proxy):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    recall = Say(calls=[("leadrope_recall", {"ref": "none"})], input_tokens=9_000)
    await agent.ask(recall, recall)
    found = await causes(proxy)
    assert list(found) == ["Overhead outweighed savings"]
    overhead = proxy.metric("overhead_tokens_total")
    assert f"{overhead:,.0f} tokens for hidden rounds" in found["Overhead outweighed savings"]


@pytest.mark.parametrize(
    ("settings", "title"), [({"mode": "shadow"}, "Shadow mode"), ({"holdout": 1}, "Held out")]
)
async def test_traffic_that_was_only_watched_is_explained(start, settings, title):
    proxy = await start(**settings)
    await work(proxy, page())
    assert list(await causes(proxy)) == [title]
