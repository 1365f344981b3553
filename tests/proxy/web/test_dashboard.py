"""The dashboard's files and data. `tests/browser` has the pages themselves."""

from urllib.parse import urlencode

import pytest
from aiohttp import web
from msgspec.structs import replace

from leadrope.proxy.state.runs import totals
from leadrope.proxy.store import keys
from leadrope.proxy.store.records import Diff, Exchange
from leadrope.proxy.support.usage import Usage
from leadrope.proxy.web.dashboard import index, lanes, listing
from leadrope.proxy.web.dashboard.period import Period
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


async def cause(proxy):
    [only] = (await read(proxy, "overview"))["causes"]
    return only


def store(proxy, calls):
    for call in calls:
        for log in (keys.ALL_EXCHANGES, keys.run_log("run", call.run, call.scope)):
            proxy.server.services.store.append(log, call)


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
    diff = await read(proxy, "diff", key=change["diff"])
    assert (diff["before"], diff["after"], change["call"]) == (page(), shown, "fetch(a)")


async def test_no_other_record_is_served_as_a_diff(proxy):
    proxy.server.services.store.put("step:private", Diff("before", "after"))
    for key in ("step:private", "diff:missing", ""):
        assert (await read(proxy, "diff", key=key))["error"]["code"] == "unknown_diff"
    assert (await read(proxy, "run", run="missing"))["error"]["code"] == "unknown_run"


async def test_only_the_latest_calls_are_summed_and_it_says_so(proxy, monkeypatch):
    await work(proxy, "small", "old")
    await work(proxy, "small", "new")
    monkeypatch.setattr(index, "MOST_CALLS", 1)
    monkeypatch.setattr(index, "MOST_RUN_EVENTS", 1)
    overview = await read(proxy, "overview")
    assert (overview["period"]["calls"], overview["period"]["clipped"]) == (1, True)
    assert [(run["run"], run["clipped"]) for run in overview["runs"]] == [("new", True)]
    period = (await read(proxy, "run", run="new", scope="shared"))["period"]
    assert (period["calls"], period["clipped"]) == (1, True)


async def test_updates_give_the_same_sums_as_one_reading(proxy):
    calls = [
        replace(CALL, at=1e9 + n**2, run=f"r{n % 7}", model=f"m{n % 3}", cost=n % 3 / 4 or None)
        for n in range(700)
    ]
    calls = [replace(call, usage=Usage(90, 10), upstream=f"u{call.run}") for call in calls]
    for batch in (calls[:1], calls[1:40], calls[40:]):
        store(proxy, batch)
        updated = await read(proxy, "overview")
    assert updated["totals"] | {"stuck": None} == totals(calls)
    for grouping in updated["spend"].values():
        assert sum(each["cost"] or 0 for each in grouping) == updated["totals"]["cost"]
    await proxy.restart()
    assert await read(proxy, "overview") == updated


async def test_an_update_reads_only_the_runs_that_have_gone_on(proxy, monkeypatch):
    store(proxy, [replace(CALL, run=f"r{n}") for n in range(300)])
    await read(proxy, "overview")
    backend, sizes = proxy.server.services.store.backend, []
    tail = backend.tail

    async def counted(*arguments):
        sizes.append(len(entries := await tail(*arguments)))
        return entries

    monkeypatch.setattr(backend, "tail", counted)
    store(proxy, [replace(CALL, run="r7", at=1)])
    assert (await read(proxy, "runs", sort="steps"))["runs"][0]["run"] == "r7"
    assert len(sizes) == 2
    assert sum(sizes) < 100


async def test_calls_that_arrive_during_a_reading_are_counted_once(proxy, monkeypatch):
    store(proxy, [replace(CALL, at=n) for n in range(100)])
    backend, late = proxy.server.services.store.backend, [replace(CALL, at=n) for n in (200, 201)]
    tail = backend.tail

    async def interrupted(*arguments):
        store(proxy, [late.pop()] if late else [])
        return await tail(*arguments)

    monkeypatch.setattr(backend, "tail", interrupted)
    await read(proxy, "overview")
    assert (await read(proxy, "overview"))["totals"]["calls"] == 102


async def test_what_has_been_erased_leaves_the_page(proxy):
    await work(proxy, "small")
    assert (await read(proxy, "overview"))["runs"]
    await proxy.server.services.store.backend.erase()
    data = await read(proxy, "overview")
    assert (data["period"], data["runs"], data["causes"]) == (None, [], [])


async def test_a_damaged_record_does_not_hide_the_rest(proxy):
    proxy.server.services.store.append(keys.ALL_EXCHANGES, {"type": "Exchange", "at": "noon"})
    await work(proxy, "small")
    assert (await read(proxy, "overview"))["totals"]["calls"] == 2


async def test_runs_are_searched_sorted_and_paged(proxy):
    tasks = ["Prüfe die Straße", "Book a flight"]
    calls = [
        replace(CALL, at=n, run=f"r{n}", task=tasks[n % 2], cost=n * 7 % 60 or None, model=f"m{n}")
        for n in range(60)
    ]
    store(proxy, calls)
    pages = [await read(proxy, "runs", sort="cost", page=n) for n in (1, 2, 3)]
    assert [run["cost"] for each in pages for run in each["runs"]] == [*range(59, 0, -1), None]
    assert (await read(proxy, "runs", page=99))["page"] == 3
    found = await read(proxy, "runs", q="M5  STRASSE", order="ascending")
    assert [run["run"] for run in found["runs"]] == ["r50", "r52", "r54", "r56", "r58"]
    for wrong in ({"sort": "luck"}, {"page": 0}, {"show": ""}):
        assert next(iter(wrong)) in (await read(proxy, "runs", **wrong))["error"]["message"]


@pytest.mark.parametrize(
    ("later", "marks"),
    [
        ({"status": 500}, ["failed"]),
        ({"agent": "b", "thread": "u"}, ["failed"]),
        ({}, []),
        ({"thread": "a retried opening"}, []),
        ({"agent": "agent-named-after-a-clock"}, []),
        ({"status": 403, "over_budget": True}, ["budget"]),
        ({"status": 403, "stuck": True}, ["stuck"]),
    ],
)
def test_a_failure_marks_a_run_unless_its_agent_went_on(later, marks):
    row = listing.row([replace(CALL, status=529), replace(CALL, at=1, **later)], clipped=False)
    assert list(row.shown["marks"]) == marks


@pytest.mark.parametrize(
    ("calls", "names"),
    [
        ([("a", "t"), ("a", "u"), ("b", "t"), ("a", "t")], ["a #1", "a #2", "b"]),
        ([("judge", f"t{n}") for n in range(40)] + [("a", "u")] * 2, ["judge", "a"]),
        ([(f"agent-{n:04x}", "t") for n in range(40)], ["agent"]),
    ],
)
def test_each_conversation_has_a_lane_but_not_each_call(calls, names):
    assert list(lanes.lanes([replace(CALL, agent=a, thread=t) for a, t in calls])) == names


@pytest.mark.parametrize("span", [0, 0.5, 58.9, 59, 60, 3_599, 86_400 * 59, 86_400 * 400.5])
def test_the_chart_holds_every_call_however_long_the_period(span):
    start, period = 1_800_000_000.7, Period()
    for call in (replace(CALL, at=start + span, overhead=500), replace(CALL, at=start)):
        period.add([call])
        series = period.series()
    bars = series["bars"]["active"]
    assert series["start"] <= start <= start + span < series["start"] + len(bars) * series["step"]
    assert sum(bars) == 40 - 460
    assert len(bars) <= 60
    assert bars[0], "the chart starts with the first call"


async def test_held_out_and_supervised_runs_are_compared_by_what_whole_runs_used(proxy):
    used = replace(CALL, usage=Usage(90, 10), cost=0.5, reported=True)
    calls = [
        replace(used, run="one"),
        *(replace(used, run="two", at=n) for n in range(2)),
        *(replace(used, run="control", at=n, mode="holdout", reported=False) for n in range(4)),
        replace(used, run="trial", mode="shadow"),
    ]
    store(proxy, calls)
    assert (await read(proxy, "overview"))["arms"] == {
        "active": {"runs": 2, "calls": 1.5, "tokens": 150, "cost": 0.75, "usage_reported": True},
        "holdout": {"runs": 1, "calls": 4, "tokens": 400, "cost": 2, "usage_reported": False},
    }


@pytest.mark.parametrize("dropped", [slice(1, 3), slice(3, 5)])
async def test_a_change_earns_nothing_once_the_client_has_dropped_its_step(proxy, dropped):
    agent = Agent(proxy, headers={"X-Leadrope-Run": "r"})
    for topic in ("harbor", "north_east", "q"):
        await agent.step("fetch", page(topic), url=topic)
    await agent.step("search", "Nothing.", q="more")
    del agent.messages[dropped]
    await agent.ask()
    run = await read(proxy, "run", run="r", scope="shared")
    credits = run["credits"]
    assert [each["requests"] for each in credits] == ([3, 3, 2], [4, 2, 2])[dropped.start > 1]
    assert run["rest"]["untraced"] == 0
    earned = sum(each["each"] * each["requests"] for each in credits)
    assert earned + sum(run["rest"].values()) == run["summary"]["saved"]


async def test_a_shadow_run_is_priced_as_the_real_one_would_be(proxy):
    await work(proxy, page(), "real")
    await work(proxy, page(), "trial", **{"X-Leadrope-Mode": "shadow"})
    trial, real = (await read(proxy, "overview"))["runs"]
    assert trial["would_save_dollars"] == pytest.approx(real["dollars_saved"])
    assert trial["dollars_saved"] == real["would_save_dollars"] == 0 < real["dollars_saved"]


@pytest.mark.parametrize(
    ("before", "lines", "abridged"),
    [
        ("a\nb\n", [2, 1], False),
        ("a\n… 9,000 characters not kept for this view …\nb", None, True),
    ],
)
async def test_an_old_diff_has_line_counts_only_if_it_is_whole(proxy, before, lines, abridged):
    proxy.server.services.store.put("diff:old", Diff(before, "a"))
    diff = await read(proxy, "diff", key="diff:old")
    assert (diff["lines"], diff["abridged"]) == (lines, abridged)


async def test_a_run_that_was_refused_for_its_budget_is_marked_so(start):
    proxy = await start(run_token_budget=1)
    agent = Agent(proxy, tools=None)
    await agent.ask()
    agent.messages.append({"role": "user", "content": "Go on."})
    await agent.ask()
    [run] = (await read(proxy, "runs"))["runs"]
    assert list(run["marks"]) == ["budget"]


async def test_chat_without_tools_is_explained(proxy):
    await Agent(proxy, tools=None).ask()
    assert (await cause(proxy))["title"] == "No tool results were seen"


async def test_failed_calls_are_explained(proxy):
    await Agent(proxy).ask(web.json_response({}, status=401))
    assert "401" in (await cause(proxy))["detail"]


async def test_a_change_that_only_a_failed_call_carried_is_explained(proxy):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    await agent.ask(web.json_response({}, status=529))
    assert "failed" in (await cause(proxy))["detail"]


async def test_small_results_are_the_reason_and_the_added_tool_is_not(proxy):
    await work(proxy, "small")
    found = await cause(proxy)
    assert found["title"] == "The results were small"
    assert "--no-recall" in found["advice"]


async def test_no_recall_is_not_advised_where_only_a_note_was_added(start):
    proxy = await start(recall=False)
    agent = Agent(proxy)
    for _ in range(4):
        await agent.step("bash", "app.js", command="ls")
    assert "notes" in (await cause(proxy))["advice"]


async def test_results_left_whole_are_explained_with_their_reason(start):
    proxy = await start(exempt_tools=["fetch"], recall=False)
    await work(proxy, page())
    found = await cause(proxy)
    assert found["detail"] == "That is because the tool is named in exempt_tools."


async def test_a_result_too_large_to_work_on_is_explained(proxy, monkeypatch):
    monkeypatch.setattr("leadrope.policies.filter.LARGEST", 1_000)
    await work(proxy, page())
    assert "because they were too large" in (await cause(proxy))["detail"]


async def test_a_group_chat_is_explained(proxy):
    agent = Agent(proxy, tools=None)
    await agent.ask()
    agent.messages.append({"role": "user", "name": "critic", "content": "Think again. " * 400})
    await agent.ask()
    assert "never cuts what a person or another agent said" in (await cause(proxy))["detail"]


async def test_a_result_whose_rewrite_was_no_shorter_is_explained(proxy):
    store(proxy, [replace(CALL, forwarded=100, observations=1, left_whole=("json",))])
    assert "nothing in the text was safe to remove" in (await cause(proxy))["detail"]


async def test_hidden_rounds_that_cost_more_than_was_saved_are_explained(proxy):
    agent = Agent(proxy)
    await agent.step("fetch", page(), url="a")
    recall = Say(calls=[("leadrope_recall", {"ref": "none"})], input_tokens=9_000)
    await agent.ask(recall, recall)
    assert "but hidden rounds took more" in (await cause(proxy))["detail"]


async def test_a_shadow_run_is_not_said_to_have_been_shortened(proxy):
    store(proxy, [replace(CALL, mode="shadow", forwarded=100, carried=20, would_save=-35)])
    assert (await cause(proxy))["detail"].startswith("Results would have been shortened, but")


@pytest.mark.parametrize(
    ("settings", "title"), [({"mode": "shadow"}, "Shadow mode"), ({"holdout": 1}, "Held out")]
)
async def test_traffic_that_was_only_watched_is_explained(start, settings, title):
    proxy = await start(**settings)
    await work(proxy, page())
    assert (await cause(proxy))["title"] == title
