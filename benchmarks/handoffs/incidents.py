"""Twelve invented incident reports, and the keywords that score an analysis of each."""

import re
from dataclasses import dataclass

FIELDS = ("cause", "component", "fix")
PLAN_LIMIT = 60  # characters of a plan that the pipeline hands on
_LABEL = re.compile(r"(cause|component|fix)\W{0,3}:", re.I)


@dataclass(frozen=True)
class Incident:
    name: str
    report: str
    # Patterns. A field is right if its own text matches.
    cause: str
    component: str
    fix: str

    def score(self, analysis: str) -> int:
        """How many of the three labelled fields are right. Repeating the report earns nothing."""
        given = _fields(analysis)
        return sum(bool(re.search(getattr(self, f), given.get(f, ""), re.I)) for f in FIELDS)

    def mentions(self, notes: str) -> int:
        """How many of the three keywords appear anywhere in free text."""
        return sum(bool(re.search(getattr(self, field), notes, re.I)) for field in FIELDS)


def _fields(analysis: str) -> dict[str, str]:
    """The text from each label's first use to the next label."""
    _, *parts = _LABEL.split(analysis)
    pairs = list(zip(parts[::2], parts[1::2], strict=True))
    return {label.lower(): text for label, text in reversed(pairs)}


INCIDENTS = (
    Incident(
        "certificate",
        "Logins failed from midnight. The database was suspected but was healthy. The auth "
        "gateway was serving an expired certificate. Logins recovered once it was renewed.",
        cause="expir",
        component="gateway",
        fix="renew",
    ),
    Incident(
        "disk",
        "Orders stalled for an hour. Restarting the web tier did nothing. Debug logs had filled "
        "the disk of the message broker. Turning on log rotation cleared the backlog.",
        cause="disk|debug log",
        component="broker",
        fix="rotat",
    ),
    Incident(
        "index",
        "Search took 30 seconds during a sale, though traffic was normal. A migration had dropped "
        "an index in the catalog database. Rebuilding it brought latency back down.",
        cause="migration|dropp|missing",
        component="catalog",
        fix="rebuil|recreat",
    ),
    Incident(
        "leak",
        "The thumbnail worker crashed every two hours. Adding replicas did not help. Version 4.2 "
        "of its image library leaks memory. The crashes ended after a downgrade to 4.1.",
        cause="leak",
        component="thumbnail|image library",
        fix=r"downgrad|4\.1",
    ),
    Incident(
        "clock",
        "Valid tokens were rejected at random. Rotating the keys changed nothing. The clock on "
        "the session server had drifted by six minutes. Enabling NTP stopped the rejections.",
        cause="drift|skew",
        component="session",
        fix="ntp",
    ),
    Incident(
        "pool",
        "Checkout returned 503 at noon. The card provider reported no outage. The payment service "
        "had exhausted its connection pool. Raising the limit from 10 to 50 ended the errors.",
        cause="exhaust|pool",
        component="payment",
        fix="rais|increas|50",
    ),
    Incident(
        "typo",
        "Customers got no receipts on Monday. Spam filters were blamed at first. A typo in the "
        "SMTP hostname had been deployed to the mailer. Reverting that commit restored delivery.",
        cause="typo",
        component="mailer",
        fix="revert",
    ),
    Incident(
        "deadlock",
        "Stock counts froze overnight while CPU stayed idle. Two jobs in the inventory service "
        "were in a deadlock. A restart helped only briefly; taking locks in one order solved it.",
        cause="deadlock",
        component="inventory",
        fix="order",
    ),
    Incident(
        "stampede",
        "The home page timed out every hour. An attack was ruled out. All keys in the Redis cache "
        "expired at the same moment. Adding jitter to their lifetimes removed the spikes.",
        cause="expir|stampede",
        component="redis|cache",
        fix="jitter",
    ),
    Incident(
        "timezone",
        "Some customers were charged twice on Sunday. The bank found no fault. A daylight saving "
        "change made the billing scheduler run twice. It now runs on UTC, with no repeats.",
        cause="daylight|dst",
        component="scheduler",
        fix="utc",
    ),
    Incident(
        "firewall",
        "Dashboards went blank at 14:00, and reloading Grafana did not help. A new firewall rule "
        "blocked the metrics collector. Data returned after port 9100 was opened.",
        cause="firewall",
        component="collector",
        fix="open|9100",
    ),
    Incident(
        "encoding",
        "Nightly imports lost 300 rows. Storage checks found no damage. The CSV parser choked on "
        "accented names because it assumed ASCII. Switching it to UTF-8 recovered the rows.",
        cause="ascii|accent|encoding",
        component="parser",
        fix="utf",
    ),
)
