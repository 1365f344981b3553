"""What the agents of a made-up web shop are told, and what their tools return."""

import json
import random

from tests.support.agent import tool

NOUNS = ["invoice", "refund", "parcel", "coupon", "basket", "supplier", "ledger", "tariff"]
FIELDS = ["net", "gross", "weight", "discount", "deposit", "postage", "credit", "duty", "margin"]
TOOLS = [
    tool("read_file", path="string"),
    tool("bash", command="string"),
    tool("fetch", url="string"),
    tool("search", q="string"),
    tool("list_orders", status="string"),
    tool("delegate", task="string"),
]
TASKS = [
    "Fix the rounding of {} totals for orders in Swiss francs",
    "Find out why the nightly {} export is slower since Tuesday",
    "Add an audit trail to every change of a {}",
    "Answer ticket 48{n:02}: a customer cannot find their {}",
    "Move the {} tests off the shared staging database",
    "Review pull request 19{n:02}, which rewrites the {} importer",
    "Check our {} rules against the carrier's new terms",
]
PLAN = (
    "Check the third-quarter revenue on the harbor and north pages, then reconcile it with "
    "invoice INV-20418 in ledger/q3.csv. Refunds above 1,250 EUR need their own line."
)


def task(n):
    return TASKS[n % len(TASKS)].format(NOUNS[n % len(NOUNS)], n=n)


def handbook(rules=40):
    pick = random.Random(0).choice
    lines = (
        f"{n}. Before you change a {pick(NOUNS)}, check its {pick(FIELDS)} and its {pick(FIELDS)}."
        for n in range(1, rules + 1)
    )
    return "You work for a web shop. Follow its handbook.\n" + "\n".join(lines)


def unused_tools():
    """As a server for a help desk would add them."""
    tools = [tool(f"desk_{verb}", ticket="string") for verb in ("merge", "tag", "snooze", "export")]
    for each in tools:
        each["function"]["description"] = handbook(30)
    return tools


def source(noun, functions=40):
    chance, lines = random.Random(noun), [f'"""The sums on a {noun}."""']
    for n in range(functions):
        first, second = chance.sample(FIELDS, 2)
        lines += [
            "",
            f"def {first}_{n}({noun}, rate={chance.randrange(900) / 100}):",
            f"    part_{n} = {noun}.{first} - {noun}.{second} * rate",
            f"    return round(part_{n}, {chance.randrange(4)})",
        ]
    return lines


def read(noun, lines=None):
    numbered = (f"{n:6}\t{line}" for n, line in enumerate(lines or source(noun), 1))
    return "read_file", {"path": f"shop/{noun}.py"}, "\n".join(numbered)


def pytest_run(noun, tests=120):
    lines = [f"tests/test_{noun}.py::test_total[{n}] PASSED" for n in range(tests)]
    lines[tests // 3] = f"tests/test_{noun}.py::test_total_in_francs FAILED"
    lines.append(f"===== 1 failed, {tests - 1} passed in 9.1s =====")
    return "bash", {"command": f"pytest -v tests/test_{noun}.py"}, "\n".join(lines) + "\n"


def orders(seed, rows=30):
    chance = random.Random(seed)
    found = [
        {"id": 70_000 + chance.randrange(9_999), "status": "open", "currency": "EUR"}
        | {field: chance.randrange(20_000) / 100 for field in FIELDS[:4]}
        for _ in range(rows)
    ]
    return "list_orders", {"status": "open"}, json.dumps(found, indent=2)


def fetch(topic):
    links = "".join(f'<li class="nav"><a href="/{each}">{each}</a></li>\n' for each in NOUNS)
    script = "".join(f"var slot{n} = track('{topic}', {n}, consent);\n" for n in range(80))
    page = (
        f"<!DOCTYPE html>\n<html><head><title>{topic}</title>\n<script>\n{script}</script></head>\n"
        f"<body><nav><ul>{links}</ul></nav>\n<main><h1>Report on {topic}</h1>\n"
        "<p>Revenue for the third quarter was 48,200 EUR.</p></main></body></html>"
    )
    return "fetch", {"url": f"https://shop.example/reports/{topic}"}, page


def search(query, result="No results."):
    return "search", {"q": query}, result
