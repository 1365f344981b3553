"""What the demo's agent is asked, and what its tools return. All of it is made up."""

import json
from typing import NamedTuple

TASK = "Refunds are failing in the shop's CI. Find the cause and mend it."
RECALL_QUERY = "test_order_742"


class Move(NamedTuple):
    """One call of the scripted model and its result. Those with a title are shown."""

    tool: str
    argument: str
    result: str
    title: str = ""


def _page() -> str:
    styles = "".join(f".col-{n} {{ width: {n * 5}px; margin: 0 auto; }}\n" for n in range(160))
    script = "".join(f"function show{n}(nav) {{ nav.classList.toggle(on); }}\n" for n in range(90))
    return (
        f"<!DOCTYPE html>\n<html>\n<head>\n<title>Refund API</title>\n<style>\n{styles}</style>\n"
        f"<script>\n{script}</script>\n</head>\n<body>\n<h1>Refund API</h1>\n"
        "<p>Since version 4, <code>amount</code> is a whole number of cents.</p>\n"
        "<table><tr><th>Field</th><th>Type</th></tr><tr><td>amount</td><td>integer</td></tr>"
        "</table>\n</body>\n</html>"
    )


def _log() -> str:
    lines = [f"tests/test_orders.py::test_order_{n} PASSED" for n in range(900)]
    lines[412] = "tests/test_refunds.py::test_partial_refund FAILED"
    failure = "E   AssertionError: the API rejected amount=19.99 (expected an integer)"
    return "\n".join([*lines, failure, "===== 1 failed, 899 passed in 41.2s ====="])


def _refunds() -> str:
    records = [
        {"id": 7000 + n, "amount": round(5.99 + 3.5 * n, 2), "currency": "EUR"}
        | {"status": "rejected" if n % 4 else "pending_review"}
        for n in range(40)
    ]
    return json.dumps({"refunds": records, "total": len(records)}, indent=2)


_DEPLOY = "git push staging main", "remote: the staging branch is locked by release 4.2"
MOVES = (
    Move("fetch", "https://pay.example/docs/refunds", _page(), "A web page becomes Markdown"),
    Move("shell", "pytest -v", _log(), "A log is folded around its failure"),
    Move("fetch", "https://pay.example/api/refunds", _refunds(), "JSON keeps every value"),
    Move("shell", "sed -i 's/=amount/=round(amount * 100)/' shop/refunds.py", "exit code 0"),
    Move("shell", *_DEPLOY),
    Move("shell", *_DEPLOY),
    Move("shell", *_DEPLOY, "The third identical call gets a note"),
)
PARAMETERS = {"fetch": "url", "shell": "command"}
