"""Real Chromium on a real proxy. A script error, a CSP violation or an outside request fails."""

import shutil
from urllib.parse import quote

import pytest
from playwright.async_api import async_playwright, expect

from tests.browser.scenes import token_of

# Only a failure waits this long. After a slow update, the page rests 20 times as long as that took.
expect.set_options(timeout=90_000)

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
async def visit():
    """Open a proxy's dashboard in a new page, with Playwright's options for one.

    It is logged in, unless `token` says otherwise.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.fail("these tests need chromium on PATH")
    problems = []

    async def open_page(proxy, place="", token=True, **options):
        def logged(message):
            # The browser logs each refusal and outage too, and those are the page's to handle.
            if message.type == "error" and "Failed to load resource" not in message.text:
                problems.append(message.text)

        def requested(request):
            if not request.url.startswith(f"{proxy.url}/_leadrope/"):
                problems.append(request.url)

        page = await browser.new_page(**options)
        page.on("console", logged)
        page.on("request", requested)
        page.on("pageerror", lambda error: problems.append(error))
        if token := token_of(proxy) if token is True else token:
            place = f"#token={quote(token)}&{place.removeprefix('#')}"
        await page.goto(f"{proxy.url}/_leadrope/{place}")
        return page

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield open_page
        await browser.close()
    assert problems == []
