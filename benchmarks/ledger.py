"""How much longer the ledger takes to answer with a million calls than with ten thousand.

python -m benchmarks.ledger
"""

import asyncio
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.launch import serve
from leadrope.proxy.ledger import books
from leadrope.proxy.store import Limits, Writes, make_store
from leadrope.proxy.store.records import Exchange
from leadrope.proxy.support.usage import Usage

SIZES = 10_000, 1_000_000
DAYS, CALLS_IN_A_RUN = 30, 20
TEAMS, MODELS, AGENTS = ("search", "support", "data"), ("gpt-5", "claude-sonnet-4-5"), "abcd"


def call(number: int, at: float, random: Random) -> Exchange:
    run, size = number // CALLS_IN_A_RUN, random.randrange(1_000, 50_000)
    who = f"run-{run}", "owner", f"thread-{run}", "", AGENTS[run % len(AGENTS)]
    how = MODELS[run // 4 % len(MODELS)], "chat", "active"
    return Exchange(
        *(at, *who, *how, 200, 1.5),
        team=TEAMS[run % len(TEAMS)],
        received=size,
        forwarded=size - 100,
        usage=Usage(size, 200),
        reported=True,
        cost=size / 1e6,
        dollars_saved=1e-4,
    )


async def fill(state: str, calls: int) -> None:
    """The sums of so many calls, spread evenly over the last days."""
    store, random, now = make_store(state, Limits()), Random(0), time.time()
    for start in range(0, calls, 5_000):
        writes = Writes()
        for number in range(start, start + 5_000):
            at = now - DAYS * 86_400 * (1 - number / calls)
            books.enter(writes.add, call(number, at, random))
        await store.write(writes)
    await store.close()


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(calls: int) -> dict[str, float]:
    command = Path(sysconfig.get_path("scripts"), "leadrope")
    with tempfile.TemporaryDirectory() as state:
        asyncio.run(fill(state, calls))
        found = {}
        for key in ("day", "model", "team", "agent", "run"):
            line = [str(command), "report", "--state", state, "--by", key, "--csv"]
            report = partial(subprocess.run, line, stdout=subprocess.DEVNULL, check=True)
            found[f"report --by {key}"] = seconds(report)
        with serve("--state", state) as proxy:
            found["the dashboard's overview"] = seconds(
                lambda: proxy.get("/_leadrope/api/overview")
            )
    return found


def main() -> None:
    few, many = map(measure, SIZES)
    print(f"{'Seconds':28}{SIZES[0]:>12,}{SIZES[1]:>12,}{'Ratio':>8}")
    for name in few:
        print(f"{name:28}{few[name]:12.3f}{many[name]:12.3f}{many[name] / few[name]:8.2f}")


if __name__ == "__main__":
    main()
