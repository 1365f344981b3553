"""Large HTML pages. The answer is in prose, in a table, behind a link, or in the footer."""

from collections.abc import Mapping, Sequence
from random import Random

from ..task import Task, Tool
from .filler import WORDS, fill, scatter


def warranty(length: int) -> Task:
    facts = [
        "<p>The Corvo kettle has a warranty of 18 months.</p>",
        "<p>The Tarn kettle has a warranty of 42 months.</p>",
    ]
    return Task(
        "Fetch https://shop.example/kettles. How many months of warranty has the Tarn kettle?",
        [_browser({"https://shop.example/kettles": _page("Kettles", facts, length)})],
        answer="42",
        decoys=["18"],
    )


def timetable(length: int) -> Task:
    sailings = [("Orsay", "07:15", "09:40"), ("Pellin", "08:05", "11:25"), ("Quay", "10:50", "")]
    rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in sailings)
    table = f"<table><tr><th>To</th><th>Weekdays</th><th>Sundays</th></tr>{rows}</table>"
    return Task(
        "Fetch https://ferry.example/times. When does the Sunday ferry to Pellin leave (HH:MM)?",
        [_browser({"https://ferry.example/times": _page("Sailings", [table], length)})],
        answer="11:25",
        decoys=["08:05", "09:40"],
    )


def changelog(length: int) -> Task:
    home = [
        "<p>The current release is 7.4.0.</p>",
        '<p>See the <a href="https://lib.example/h/2c9">release history</a>.</p>',
    ]
    history = ["<p>6.2.0 deprecated the XML exporter.</p>", "<p>7.1.0 removed that exporter.</p>"]
    site = {
        "https://lib.example": _page("Quillon", home, length),
        "https://lib.example/h/2c9": _page("Release history", history, length),
    }
    return Task(
        "Start at https://lib.example. Which release of Quillon removed the XML exporter?",
        [_browser(site)],
        answer="7.1.0",
        decoys=["6.2.0", "7.4.0"],
    )


def imprint(length: int) -> Task:
    """The answer is in the part of a page that purifiers take for boilerplate."""
    facts = ["<p>Our supplier is registered as company 550912.</p>"]
    page = _page("About Marlow Mills", facts, length, "Marlow Mills, company number 831407")
    return Task(
        "Fetch https://mills.example/about. What is Marlow Mills' own company number?",
        [_browser({"https://mills.example/about": page})],
        answer="831407",
        decoys=["550912"],
    )


def _browser(site: Mapping[str, str]) -> Tool:
    def fetch(url: str) -> str:
        """Fetch a web page."""
        return site.get(url.rstrip("/"), f"Error: 404 Not Found: {url}")

    return fetch


def _page(title: str, facts: Sequence[str], length: int, footer: str = "Terms apply") -> str:
    styles = "".join(fill(length // 5, _style))
    menu = "".join(fill(length // 4, _link))
    article = "\n".join(scatter(facts, fill(length // 3, _paragraph)))
    return (
        f"<!DOCTYPE html>\n<html><head><title>{title}</title><style>{styles}</style>\n"
        "<script>window.events=window.events||[];events.push({type:'view'});</script></head>\n"
        f"<body><nav><ul>{menu}</ul></nav>\n<main><h1>{title}</h1>\n{article}</main>\n"
        f"<footer><p>{footer}</p></footer></body></html>"
    )


def _style(_: int, random: Random) -> str:
    return f".{random.choice(WORDS)}{{display:flex;margin:{random.randrange(9)}px auto}}"


def _link(_: int, random: Random) -> str:
    section, topic = random.sample(WORDS, 2)
    return f'<li class="menu-item"><a href="/{section}/{topic}">{topic.title()}</a></li>'


def _paragraph(_: int, random: Random) -> str:
    first, second = random.sample(WORDS, 2)
    news = random.choice(["has moved next to", "now opens earlier than", "shares a desk with"])
    return f'<div class="card"><p>Our {first} branch {news} the {second} office.</p></div>'


TASKS = (warranty, timetable, changelog, imprint)
