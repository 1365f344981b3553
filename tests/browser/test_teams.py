"""What a team spent and saved in a period, and whether Leadrope did harm."""

import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from tests.browser.pages import figure, region
from tests.browser.scenes import SHADOW, Worker, work
from tests.browser.shop import fetch
from tests.support.model import Say


async def spend(proxy, monkeypatch, when, run, team, dollars):
    """One call at a given time. A million tokens of this model cost a dollar."""
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", when.timestamp)
        worker = Worker(proxy, run, "a", f"Task of {run}", headers={"X-Leadrope-Team": team})
        await worker.ask(Say("Done.", input_tokens=dollars * 1_000_000))
        await proxy.server.settled()


@pytest.fixture
async def proxy(start):
    return await start(prices={"gpt-5": {"input": 1, "output": 0}})


async def test_what_one_team_spent_last_month(proxy, visit, monkeypatch):
    now = datetime.now(UTC)
    midnight = now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    before = midnight - timedelta(seconds=1)
    await spend(proxy, monkeypatch, before - timedelta(days=31), "early", "search", 1)
    await spend(proxy, monkeypatch, before, "wanted", "search", 2)
    await spend(proxy, monkeypatch, before, "theirs", "billing", 4)
    await spend(proxy, monkeypatch, midnight, "late", "search", 8)
    page = await visit(proxy, timezone_id="Pacific/Auckland")
    cost, period = figure(page, "Cost").locator(".value"), page.get_by_label("Period")
    await period.select_option("All time")
    await expect(cost).to_have_text("$15.00")
    await period.select_option("Last month")
    teams = region(page, "By team").locator("tbody tr")
    await expect(teams).to_contain_text([re.compile(r"billing.*\$4\.00"), "$2.00"])
    await teams.get_by_role("link", name="search").click()
    await expect(cost).to_have_text("$2.00")
    await page.reload()
    await expect(period).to_have_value("Last month")
    await page.get_by_role("link", name="Runs", exact=True).click()
    await expect(page.locator("tbody tr")).to_contain_text(["wanted"])
    await page.get_by_label("Team").select_option("All teams")
    await expect(page.locator("tbody tr")).to_have_count(2)


@pytest.mark.parametrize(("days", "unit"), [(0.1, "hour"), (20, "day"), (300, "5 days")])
async def test_the_chart_holds_every_call_of_any_period(proxy, visit, monkeypatch, days, unit):
    now = datetime.now(UTC)
    await spend(proxy, monkeypatch, now - timedelta(days=days), "first", "", 1)
    await spend(proxy, monkeypatch, now, "last", "", 2)
    chart = region(await visit(proxy, "#since="), "Spend over time")
    await expect(chart).to_contain_text(f"Dollars in each {unit}.")
    await expect(chart.locator('td[data-title="Paid"]')).to_have_text(["$1.00", "$2.00"])


async def test_a_period_that_is_empty_or_backwards_says_so_and_can_be_mended(proxy, visit):
    await work(proxy, "r", "a", "A task")
    page = await visit(proxy, "#since=2020-01-01&until=2020-01-31")
    await expect(page.get_by_text("No calls in this period")).to_be_visible()
    await page.get_by_label("First day").fill("2020-02-01")
    await expect(page.get_by_text("ends on 2020-01-31, before it starts")).to_be_visible()
    await page.get_by_label("Last day").focus()
    await page.go_back()
    await expect(page.get_by_label("First day")).to_have_value("2020-01-01")
    await page.get_by_label("Period").select_option("Last 7 days")
    await expect(page.get_by_role("link", name="A task")).to_be_visible()


async def test_a_shadowed_team_has_saved_nothing(proxy, visit):
    await work(proxy, "r", "a", "Read", [fetch("a")], headers={"X-Leadrope-Team": "live"})
    await work(proxy, "s", "a", "Read", [fetch("a")], headers={"X-Leadrope-Team": "trial"} | SHADOW)
    teams = region(await visit(proxy), "By team")
    for team, (real, unapplied) in {"live": "$–", "trial": "–$"}.items():
        row = teams.get_by_role("row", name=team)
        await expect(row.locator('[data-title="Saved"]')).to_contain_text(real)
        await expect(row.locator('[data-title="Would save"]')).to_contain_text(unapplied)


async def test_the_proof_is_of_the_chosen_team_and_agrees_with_report(start, visit):
    proxy = await start(holdout=0.5)
    for n in range(60):
        team = ("harmed", "helped")[n % 2]
        worker = Worker(proxy, f"job-{n}", "a", f"Task {n}", headers={"X-Leadrope-Team": team})
        await worker.take([fetch("harbor")])
        await worker.say("Done.")
        is_solved = team == "helped" or not worker.reply.actions
        await proxy.post(f"/_leadrope/runs/job-{n}/outcome", {"solved": is_solved})
    page = await visit(proxy, token=None)
    proof = region(page, "Against held-out runs")
    for team, verdict in {"harmed": "harms", "helped": "saves"}.items():
        await page.get_by_label("Team", exact=True).select_option(team)
        expected = (await proxy.get(f"/_leadrope/api/report?team={team}")).json["proof"]
        assert expected["verdict"] == verdict, expected["sentence"]
        await expect(proof.locator(".verdict")).to_have_text(expected["sentence"])
        intervals = [measure["shown"]["interval"] for measure in expected["measures"]]
        await expect(proof.locator('[data-title="95% interval"]')).to_have_text(intervals)


async def test_with_no_run_held_out_it_says_that_there_is_no_proof(proxy, visit):
    await work(proxy, "r", "a", "A task")
    await expect(region(await visit(proxy), "Against held-out runs")).to_contain_text("Set holdout")
