"""Every page in both themes and two widths. The screenshots stay in pytest's temporary folder.

The manual's two pictures are among them. They were made with DASHBOARD_RUNS=90 and the font Inter.
"""

import os
import re

from playwright.async_api import expect

from tests.browser.pages import CLIPPED, at, region
from tests.browser.scenes import week

BACKGROUND = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
RUNS = int(os.environ.get("DASHBOARD_RUNS", "6"))  # more make a fuller picture


async def test_nothing_is_clipped_and_the_theme_is_followed(
    start, model, visit, monkeypatch, tmp_path
):
    proxy = await week(start, model, monkeypatch, RUNS)
    page = await visit(proxy)

    async def look(name, heading):
        await expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
        await expect(page.locator("[aria-busy]:visible")).to_have_count(0)
        await expect(page.locator("main")).not_to_contain_text(re.compile("NaN|undefined|null"))
        for theme, width in (("dark", 360), ("light", 1280)):
            await page.emulate_media(color_scheme=theme)
            await page.set_viewport_size({"width": width, "height": 900})
            await page.screenshot(path=tmp_path / f"{name}-{theme}.png", full_page=True)
            assert await page.evaluate(CLIPPED) == [], (name, width)
            assert (max(await page.evaluate(BACKGROUND)) < 128) == (theme == "dark")

    async def picture(name, last):
        await page.evaluate("scrollTo(0, 0)")
        box = await region(page, last).bounding_box()
        clip = {"x": 0, "y": 0, "width": 1280, "height": box["y"] + box["height"] + 12}
        await page.screenshot(path=tmp_path / name, full_page=True, clip=clip)

    await look("overview", "Overview")
    await picture("dashboard.png", "Latest runs")
    await page.goto(f"{proxy.url}/_leadrope/#view=runs")
    await look("runs", "Runs")
    await page.goto(f"{proxy.url}/_leadrope/{at('q3-revenue')}")
    await page.get_by_role("button", name="Step 11,").click()
    await expect(page.locator(".step .diff")).to_be_visible()
    await page.mouse.move(0, 0)
    await look("run", "Reconcile")
    await picture("dashboard-run.png", "Timeline")
