"""Both pages in both themes and two widths. The screenshots stay in pytest's temporary folder."""

import pytest
from playwright.async_api import expect

from tests.browser.scenes import fetch, team, work

OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
BACKGROUND = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"


@pytest.mark.parametrize("width", [1200, 380])
@pytest.mark.parametrize("theme", ["light", "dark"])
async def test_the_pages_fit_the_window_and_follow_the_theme(start, visit, tmp_path, theme, width):
    proxy = await start(holdout=1)
    await work(proxy, "control", "analyst", "Summarise the south report", [fetch("south")])
    await proxy.restart(holdout=0, radio=True)
    shadow = {"X-Leadrope-Mode": "shadow"}
    await work(proxy, "trial", "analyst", "Summarise the east report", [fetch("e")], headers=shadow)
    await team(proxy)
    page = await visit(proxy, color_scheme=theme, viewport={"width": width, "height": 900})

    await expect(page.get_by_role("region", name="Net savings")).to_be_visible()
    await page.screenshot(path=tmp_path / "overview.png", full_page=True)
    assert await page.evaluate(OVERFLOW) == 0

    await page.get_by_role("link", name="q3-revenue").click()
    await page.locator(".intervention > summary").first.click()
    await expect(page.locator(".diff")).to_be_visible()
    await page.mouse.move(0, 0)
    await page.screenshot(path=tmp_path / "run.png", full_page=True)
    assert await page.evaluate(OVERFLOW) == 0
    assert (max(await page.evaluate(BACKGROUND)) < 128) == (theme == "dark")
