"""Long logs. The answer is in a failure, in an ordinary-looking line, or spread over two logs."""

from collections.abc import Callable, Mapping, Sequence
from random import Random

from ..task import Task, Tool
from .filler import WORDS, fill, scatter


def crash(length: int) -> Task:
    events = ["WARN table coupons is slow to answer", "ERROR write failed: table refunds is locked"]
    return Task(
        "Read the log of the service named billing. Which table was locked?",
        [_reader({"billing": _log(events, length, _request)})],
        answer="refunds",
        decoys=["coupons"],
    )


def failing_test(length: int) -> Task:
    events = [
        "tests/test_tax.py::test_exempt SKIPPED (no network)",
        "tests/test_tax.py::test_rounding FAILED\nE   AssertionError: expected 1999, got 2004",
    ]
    return Task(
        "Read the log of the service named ci. What value did the failing test actually get?",
        [_reader({"ci": _log(events, length, _passing_test)})],
        answer="2004",
        decoys=["1999"],
    )


def quiet_line(length: int) -> Task:
    """The answer is in a line that looks like the ones that purifiers fold away."""
    events = ["INFO GET /orders/7731 served in 612 ms", "INFO GET /orders/7713 served in 845 ms"]
    return Task(
        "Read the log of the service named web. How many ms did /orders/7713 take?",
        [_reader({"web": _log(events, length, _request)})],
        answer="845",
        decoys=["612"],
    )


def two_services(length: int) -> Task:
    gateway = ["WARN request r-5be1 was retried", "ERROR request r-90cf ended with status 502"]
    worker = ["INFO request r-90cf is for tenant halden", "INFO request r-5be1 is for tenant osk"]
    logs = {"gateway": _log(gateway, length, _request), "worker": _log(worker, length, _request)}
    return Task(
        "Use the logs of the services gateway and worker. Which tenant's request ended with a 502?",
        [_reader(logs)],
        answer="halden",
        decoys=["osk"],
    )


def _reader(logs: Mapping[str, str]) -> Tool:
    def read_log(service: str) -> str:
        """Read a service's log."""
        return logs.get(service.lower(), f"Error: no service is named {service}")

    return read_log


def _log(events: Sequence[str], length: int, routine: Callable[[int, Random], str]) -> str:
    lines = scatter(events, fill(length * 5 // 6, routine))  # the timestamps make up the rest
    return "\n".join(f"09:{i // 60 % 60:02}:{i % 60:02} {line}" for i, line in enumerate(lines))


def _request(_: int, random: Random) -> str:
    if random.random() < 0.5:
        return f"INFO health check of worker {random.choice(WORDS)} passed, queue is empty"
    return f"INFO GET /orders/{random.randrange(999)} served in {random.randrange(5, 99)} ms"


def _passing_test(index: int, random: Random) -> str:
    return f"tests/test_{random.choice(WORDS)}.py::test_case_{index} PASSED"


TASKS = (crash, failing_test, quiet_line, two_services)
