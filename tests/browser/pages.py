"""Find the parts of a page, and use them by keyboard."""

# The elements that reach past the window or their card, or that hide some of their own width.
CLIPPED = """() => [...document.querySelectorAll('body *')].filter((node) => {
    const box = node.getBoundingClientRect();
    const room = (node.parentElement.closest('.card') ?? document.body).getBoundingClientRect();
    const hides = getComputedStyle(node).overflowX !== 'visible' && !node.matches('input');
    const out = box.left < room.left - 1 || box.right > Math.min(room.right, innerWidth) + 1;
    return node.checkVisibility() && (out || (hides && node.scrollWidth > node.clientWidth + 1));
}).map((node) => node.outerHTML.slice(0, 100))"""


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def figure(page, label):
    return page.locator(".figures > div", has=page.get_by_text(label, exact=True))


def at(run):
    return f"#run={run}"


async def tab_to(page, target, key="Tab"):
    node = await target.element_handle()
    for _ in range(60):
        if await node.evaluate("node => node === document.activeElement"):
            return
        await page.keyboard.press(key)
    raise AssertionError(f"{key} does not reach {target}")


async def press(page, target, key="Tab"):
    await tab_to(page, target, key)
    await page.keyboard.press("Enter")
