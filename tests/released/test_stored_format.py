"""What a release stored opens, whole, in every later one.

`formats/` has stores of each format version, with requests and what was forwarded for them. Those
files never change. `save.py` writes a pair for a new release.
"""

import json
import time

import pytest

from tests.released import scenes, state
from tests.released.scenes import KEY, who
from tests.released.state import FORMATS
from tests.support.agent import Agent
from tests.support.model import Say, calling
from tests.support.rulings import FAILURE, ruling

SAVED = {
    file.stem: json.loads(file.read_text()) for file in sorted(FORMATS.glob("*.everything.json"))
}
# With these settings the rules would change nothing, so only the records can.
INERT = {"exempt_tools": ["*"], "recall": False, "retention_days": 100_000}


async def test_the_first_saved_store_replays_its_decisions(start, model, tmp_path):
    state.restore(tmp_path / "state", FORMATS / "1.sql")
    pair = json.loads((FORMATS / "1.json").read_text())
    proxy = await start(**INERT)
    run = (await proxy.get("/_leadrope/runs/saved", KEY)).json
    await proxy.post("/v1/chat/completions", pair["request"], who("saved"))
    assert model.last == pair["forwarded"] != pair["request"]
    assert run["totals"]["calls"] == 4
    assert [handoff["verdict"] for handoff in run["handoffs"]] == ["cut"]
    assert run["threads"][0]["messages"][0]["content"] == "Row 7 is a refund."
    assert proxy.metric("failures_total", part="store") == 0


@pytest.fixture(params=SAVED)
def saved(request, tmp_path, monkeypatch):
    """Puts a saved store in place, and the clock back to just after it was saved."""
    state.restore(tmp_path / "state", FORMATS / f"{request.param}.sql")
    now, age = time.time, time.time() - SAVED[request.param]["at"]
    monkeypatch.setattr(time, "time", lambda: now() - age + 1)
    return SAVED[request.param]


@pytest.fixture
async def upgrade(saved, start):
    """Starts a proxy on the saved store. It must meet no record that it cannot read."""
    started = []

    async def launch(**settings):
        started.append(await start(**INERT | settings))
        return started[-1]

    yield launch
    for part in ("store", "pipeline", "policy", "supervisor"):
        assert started[0].metric("failures_total", part=part) == 0, part


# Names inside the store, figures that the docs never showed, and advice, which is judged anew.
INTERNAL = ("diff", "totalled", "toolset", "offered", "largest", "advice", "unused_tools")


def assert_reported_as(value, old, path="run"):
    """Every field that the release reported has its value, money to a billionth of a dollar."""
    if isinstance(old, dict):
        for name in old.keys() - INTERNAL:
            assert_reported_as(value[name], old[name], f"{path}.{name}")
    elif isinstance(old, list):
        assert len(value) == len(old), (path, value, old)
        for index, pair in enumerate(zip(value, old, strict=True)):
            assert_reported_as(*pair, f"{path}[{index}]")
    elif isinstance(old, float):
        assert value == pytest.approx(old, abs=0.01 if path.endswith("seconds") else 1e-8), path
    else:
        assert value == old, path


async def test_conversations_under_way_are_forwarded_byte_for_byte(saved, upgrade, model):
    proxy = await upgrade()
    for name, request in saved["requests"].items():
        reply = await proxy.post(request["path"], request["body"].encode(), request["headers"])
        assert model.requests[-1].body.decode() == request["forwarded"], name
        would_save = int(reply.headers.get("X-Leadrope-Shadow-Tokens-Saved", 0))
        assert (would_save > 0) == request["in_shadow"], name


async def test_runs_are_reported_as_they_were(saved, upgrade):
    proxy = await upgrade()
    for name, run in saved["runs"].items():
        assert_reported_as((await proxy.get(f"/_leadrope/runs/{name}", KEY)).json, run)


async def test_runs_are_listed(saved, leadrope):
    listed = await leadrope("report", "--json", LEADROPE_RETENTION_DAYS="100000")
    assert {run["run"] for run in json.loads(listed)} == set(saved["runs"])


async def test_the_dashboard_has_the_text_of_a_change(saved, upgrade):
    proxy = await upgrade()
    run = (await proxy.get("/_leadrope/runs/joined", KEY)).json
    changes = [c for each in run["exchanges"] for c in each["changes"]]
    # A private route, but the only reader of these records.
    diff = (await proxy.get(f"/_leadrope/api/diff?key={changes[0]['diff']}")).json
    assert diff["before"] == scenes.mail()
    assert "notice of a omitted" in diff["after"]


async def test_an_original_that_the_client_never_resends_is_recalled(saved, upgrade, model):
    request = saved["requests"]["stored history"]
    model.will(calling("leadrope_recall", ref=scenes.MAIL_REF))
    await (await upgrade()).post(request["path"], request["body"].encode(), request["headers"])
    assert "kumquat" in model.last["input"][-1]["output"]


async def test_only_the_unheard_mention_is_delivered(upgrade):
    proxy = await upgrade(radio=True)
    heard = await proxy.get("/_leadrope/runs/radio/mentions?agent=ann&timeout=0", KEY)
    assert [each["content"] for each in heard.json["mentions"]] == ["Not yet heard."]


async def test_a_delegated_task_joins_its_run_and_is_audited(upgrade):
    proxy = await upgrade()
    errand = scenes.ERRAND.replace("crates", "barrels")
    reply = await Agent(proxy, errand, headers=KEY | {"X-Leadrope-Agent": "cooper"}).ask()
    run = (await proxy.get("/_leadrope/runs/open", KEY)).json
    assert reply.headers["X-Leadrope-Run"] == "open"
    assert (run["agents"][-1]["name"], run["agents"][-1]["parent"]) == ("cooper", "lead")
    assert [(h["kind"], h["verdict"]) for h in run["handoffs"]] == [("delegation", "whole")]


async def test_an_answer_is_restored_to_its_next_reader(upgrade, model):
    proxy = await upgrade(handoff="restore")
    await Agent(proxy, f"Check: {scenes.PLAN[:70]}", headers=who("pipeline", "checker")).ask()
    assert "K-204" in model.last["messages"][0]["content"]


async def test_a_spent_budget_stays_spent(upgrade):
    proxy = await upgrade(run_token_budget=scenes.BUDGET)
    refused = await Agent(proxy, headers=who("budget")).ask()
    assert (refused.status, refused.json["error"]["code"]) == (403, "budget_exceeded")
    assert (await Agent(proxy, headers=who("radio")).ask()).status == 200


async def test_the_verifier_searches_the_originals(upgrade, new_model):
    judge = await new_model()
    judge.will(
        ruling("run_verification", "Who is it for?"),
        calling("search_run", query="addressee"),
        Say("For its addressee."),
    )
    proxy = await upgrade(exempt_tools=[], supervisor_model="judge", supervisor_url=judge.url)
    agent = Agent(proxy, "Check the mail.", headers=who("supervisor", "bob"))
    await agent.step("bash", FAILURE, command="query")
    await agent.ask()
    assert "kumquat" in judge.last["messages"][-1]["content"]


async def test_coding_agents_under_way_keep_their_history(saved, upgrade, model):
    proxy = await upgrade()
    session = {"User-Agent": "claude-cli/2.1.0", "X-Claude-Code-Session-Id": "s1"}
    for name, request in saved["requests"].items():
        await proxy.post(request["path"], request["body"].encode(), request["headers"] | session)
        assert model.requests[-1].body.decode() == request["forwarded"], name
