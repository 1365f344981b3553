"""A run that saved nothing gives the reason that was recorded, and advice that fits it."""

from aiohttp import web
from playwright.async_api import expect

from tests.browser import scenes, shop
from tests.browser.pages import at, region
from tests.browser.scenes import SHADOW, Worker, work
from tests.browser.shop import fetch, read, search
from tests.support.model import Say

SMALL = [search("ticket 4803", "Closed on Monday.")]


async def check(visit, proxy, expected):
    """`expected` has, for each run, words of its reason and words of its advice."""
    await proxy.server.settled()
    page = await visit(proxy)
    for run, words in expected.items():
        await page.goto(f"{proxy.url}/_leadrope/{at(run)}")
        await expect(page.locator(".about")).to_contain_text(run)
        why = region(page, "Why shortening saved nothing")
        await expect(why.locator("p")).to_contain_text(words)


async def test_an_exempt_tool_is_the_reason_whatever_the_size_of_its_results(start, visit):
    proxy = await start(exempt_tools=["fetch", "list_orders"])
    await work(proxy, "large", "a", "Read it", [fetch("harbor")])
    await work(proxy, "medium", "a", "List them", [shop.orders(1, rows=10)])
    twice = [await scenes.react(proxy, "Read it as text", [fetch("north")]) for _ in range(2)]
    words = ["because the tool is named in exempt_tools", "Take it off that list"]
    await check(visit, proxy, dict.fromkeys(("large", "medium", *twice), words))


async def test_a_page_below_the_size_for_cuts_points_at_that_setting(start, visit):
    proxy = await start(cut_above=10_000)
    await work(proxy, "r", "a", "Read it", [fetch("harbor")])
    await check(visit, proxy, {"r": ["Results were left whole", "cut_above"]})


async def test_only_what_was_really_added_is_blamed(start, visit):
    proxy = await start()
    await work(proxy, "recall", "a", "Look it up", SMALL)
    await proxy.restart(recall=False, radio=True)
    await work(proxy, "radio", "a", "Look it up", SMALL)
    await proxy.restart(radio=False)
    await work(proxy, "nothing", "a", "Look it up", SMALL)
    await scenes.stuck(proxy, "notes", "Look it up", times=4)
    expected = {
        "recall": ["below zero because of the recall tool", "with --no-recall"],
        "radio": ["below zero because of the radio's tools", "without --radio"],
        "nothing": ["The results were small", "Nothing needs to change"],
        "notes": ["because of Leadrope's notes", "Read them"],
    }
    await check(visit, proxy, expected)


async def test_each_other_reason_is_told_apart(proxy, model, visit):
    await work(proxy, "chat", "a", "Say hello")
    await scenes.failing(proxy, "down", "Say hello")
    await scenes.failing(proxy, "late", "Read it", [fetch("harbor")])
    await work(proxy, "trial", "a", "Read it", [fetch("harbor")], headers=SHADOW)
    tool, arguments, _ = read("invoice")
    await work(proxy, "file", "a", "Fix it", [(tool, arguments, "\n".join(shop.source("x")))])

    recaller = Worker(proxy, "rounds", "a", "Read it")
    await recaller.take([fetch("harbor")])
    await recaller.ask(*[Say(calls=[("leadrope_recall", {"ref": "none"})], input_tokens=9_000)] * 2)

    def strict(_, body):
        has_been_changed = "<script>" not in str(body)
        return web.json_response({}, status=400) if has_been_changed else Say("Done.")

    refused = Worker(proxy, "refused", "a", "Read it")
    await refused.take([fetch("harbor")])
    model.default = strict
    await refused.ask()
    expected = {
        "chat": ["No tool results were seen", "markers setting"],
        "down": ["One got status 529", "upstream's address"],
        "late": ["The changes came too late", "why those calls failed"],
        "trial": ["Shadow mode", "set mode to active"],
        "file": ["edits files by exact match", "read less"],
        "rounds": ["but hidden rounds took more", "exempt_tools"],
        "refused": ["The upstream refused", "in the log"],
    }
    await check(visit, proxy, expected)
