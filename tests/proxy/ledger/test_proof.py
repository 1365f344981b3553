"""A hold-out's verdict is right, and says nothing that chance or a false comparison could."""

import re
import time
from datetime import date
from random import Random

import pytest

from benchmarks import coverage
from leadrope.proxy.ledger import books, proof
from leadrope.proxy.ledger.books import ALL_TIME, Period
from leadrope.proxy.ledger.proof import Trial
from leadrope.proxy.store.records import Exchange
from tests.support.agent import Agent

DAY = 86_400
NOON = (time.time() // DAY - 2.5) * DAY
THAT_DAY = date.fromisoformat(books.day_of(NOON))


def trials(count, *, chance=0.5, usual=1, saving=0, solved=(None, None), seed=0):
    """`solved` has the chances of the active and of the held-out arm."""
    rng, made = Random(seed), []
    for _ in range(count):
        is_held_out = rng.random() < chance
        cost = usual * rng.lognormvariate(0, 0.7) * (1 if is_held_out else 1 - saving)
        outcome = solved[is_held_out] and rng.random() < solved[is_held_out]
        made.append(Trial(is_held_out, chance, {"cost": cost, "solved": outcome}))
    return made


def measures(found):
    return {measure["name"]: measure for measure in found["measures"]}


@pytest.mark.parametrize("cost", coverage.COSTS)
@pytest.mark.parametrize("arms", [(5, 5), (45, 5), (30, 30), (180, 20)])
def test_intervals_cover_the_true_change_of_skewed_costs(cost, arms):
    assert coverage.of_costs(Random(0), coverage.COSTS[cost], arms, 300) >= 0.92


@pytest.mark.parametrize("shares", coverage.SHARES)
def test_intervals_cover_the_true_change_of_a_share(shares):
    assert coverage.of_shares(Random(0), shares, (90, 10), 300) >= 0.94


def test_sixty_runs_of_an_agent_that_behaves_the_same_are_undecided():
    assert coverage.verdicts_without_effect(Random(0), 60, 0.3, 200)["undecided"] >= 190


def test_arms_that_are_equal_to_the_last_digit_are_undecided():
    same = [Trial(n % 3 == 0, 0.3, {"cost": 0.1, "steps": 3}) for n in range(60)]
    assert "too small to show" in proof.compare(same)["sentence"]


def test_the_runs_that_are_asked_for_mostly_show_a_change_of_the_size_that_is_named():
    shown = []
    for seed in range(100):
        if more := (first := proof.compare(trials(60, seed=seed)))["runs_needed"]:
            assert f"about {more:,} more runs" in first["sentence"]
            saving = int(re.search(r"(\d+)%", first["sentence"])[1]) / 100
            later = proof.compare(trials(60 + more, saving=saving, seed=1_000 + seed))
            shown.append(later["verdict"] == "saves")
    assert 0.7 < sum(shown) / len(shown) < 0.9


@pytest.mark.parametrize(
    ("solved", "verdict", "words"),
    [
        ((None, None), "saves", "the share of runs solved was not measured"),
        ((0.8, 0.8), "saves", "points in the share solved is not ruled out"),
        ((0.9, 0.7), "saves", "and solves no fewer runs"),
        ((0.6, 0.8), "harms", "though it saves"),
    ],
)
def test_a_saving_comes_with_what_is_known_of_the_share_solved(solved, verdict, words):
    found = proof.compare(trials(1_000, saving=0.3, solved=solved))
    assert (found["verdict"], words in found["sentence"]) == (verdict, True)
    assert -0.45 < measures(found)["cost"]["low"] < -0.3 < measures(found)["cost"]["high"] < -0.15


def test_a_higher_cost_is_harm():
    assert "does harm (cost of a run +" in proof.compare(trials(1_000, saving=-0.3))["sentence"]


def test_a_dear_team_with_a_larger_holdout_is_not_taken_for_a_saving():
    found = proof.compare(trials(500, chance=0.5, usual=20) + trials(2_000, chance=0.05, seed=1))
    assert found["verdict"] == "undecided"
    assert measures(found)["cost"]["low"] < 0 < measures(found)["cost"]["high"]


@pytest.mark.parametrize("name", ["cost", "solved"])
def test_what_is_mostly_unknown_in_one_arm_is_not_compared(name):
    found = proof.compare(
        [
            trial._replace(values=trial.values | {name: None})
            if n % 2 and not trial.is_held_out
            else trial
            for n, trial in enumerate(trials(400, solved=(0.8, 0.8)))
        ]
    )
    assert name not in measures(found)
    assert "The active runs lack it more often" in found["notes"][0]


def test_a_handful_of_runs_asks_for_more():
    found = proof.compare(trials(8, chance=0.1))
    assert (found["measures"], found["runs_needed"]) == ([], 42)


def ledger(proxy, *calls):
    store = proxy.server.services.store
    for run, mode, fields in calls:
        usual = {"at": NOON, "status": 200, "cost": 1, "holdout": 0.5, "team": "a"}
        names = dict.fromkeys(("owner", "thread", "parent", "agent", "model", "dialect"), "")
        books.enter(store.add, Exchange(run=run, mode=mode, seconds=1, **names, **usual | fields))
    return store


def both_arms(name, **fields):
    return [(f"{name}{mode}{n}", mode, fields) for mode in ("active", "holdout") for n in range(5)]


async def test_a_run_belongs_whole_to_the_day_and_the_team_that_it_began_in(proxy):
    store = ledger(
        proxy,
        *both_arms("early", at=NOON - DAY),
        *both_arms("early", cost=50),
        *both_arms("r"),
        *both_arms("r", at=NOON + 1, status=500, cost=0),
        *both_arms("r", at=NOON + DAY, holdout=0, team="b"),
        *both_arms("other", team="b", cost=9),
    )
    found = await proof.of(store, Period(THAT_DAY, THAT_DAY), {"team": "a"})
    assert found["runs"] == {"active": 5, "holdout": 5}
    means = {name: measure["active"] for name, measure in measures(found).items()}
    assert means == {"cost": 2, "steps": 2, "failed": 1, "stuck": 0}
    assert await proof.of(store, Period(date.today(), date.max), {}) is None


async def test_runs_from_before_the_holdout_are_left_out(proxy):
    before = [(f"old{n}", "active", {"holdout": 0, "cost": 0.01}) for n in range(50)]
    found = await proof.of(ledger(proxy, *before, *both_arms("r")), ALL_TIME, {})
    assert measures(found)["cost"]["change"] == 0
    assert found["notes"][0].startswith("Left out: 50 of 60 runs")


async def test_a_run_without_a_price_is_not_taken_for_a_free_one(proxy):
    unpriced = "free", "active", {"cost": None, "unpriced": ("local",)}
    found = await proof.of(ledger(proxy, unpriced, *both_arms("r")), ALL_TIME, {})
    assert measures(found)["cost"]["active"] == 1
    assert "10 of 11 runs have a price for every call." in found["notes"]


async def test_both_arms_of_live_runs_are_judged_alike_and_shadow_runs_stay_out(start):
    proxy = await start(holdout=0.5)
    for n in range(16):
        agent = Agent(proxy, model="local", headers={"X-Leadrope-Run": f"r{n}"})
        for _ in range(9):
            await agent.step("bash", "app.js", command="ls")
        await proxy.post(f"/_leadrope/runs/r{n}/outcome", {"solved": False})
        await Agent(proxy, headers={"X-Leadrope-Run": f"s{n}", "X-Leadrope-Mode": "shadow"}).ask()
    found = (await proxy.get("/_leadrope/api/report")).json["proof"]
    assert sum(found["runs"].values()) == 16
    arms = {name: (each["active"], each["holdout"]) for name, each in measures(found).items()}
    assert arms == {
        "tokens": (990, 990),
        "steps": (9, 9),
        "failed": (0, 0),
        "stuck": (1, 1),
        "solved": (0, 0),
    }
