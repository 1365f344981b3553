"""Run the task benchmark, or what is left of it, and print its tables."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from .agent import Limits
from .arms import ARMS, Bench
from .endpoint import Endpoint
from .logbook import Logbook
from .report import report
from .suite import KINDS, select


@dataclass(frozen=True)
class Size:
    tasks_per_kind: int | None
    result_length: int  # characters, roughly, in a large tool result
    limits: Limits


SIZES = {
    "full": Size(None, 30_000, Limits(steps=12)),
    "small": Size(1, 2_400, Limits(steps=4, max_tokens=64)),
}


def main() -> None:
    options = _options()
    size, supervisor = SIZES[options.size], options.supervisor_model or options.model
    endpoint = Endpoint(options.base_url, options.model)
    bench = Bench(endpoint, size.limits, supervisor, options.supervisor_timeout)
    setup = {"model": options.model, "supervisor": supervisor, "size": options.size}
    logbook = Logbook(options.results, setup)
    tasks = select(size.tasks_per_kind, options.kinds)
    # Arm by arm: a task run twice in a row would find its prompt in a local server's cache.
    for arm in options.arms:
        for name, build in tasks.items():
            if not logbook.has(arm, name):
                logbook.add(arm, name, bench.attempt(build(size.result_length), arm))
                print(f"{arm}: {name}", file=sys.stderr)
    print(report(logbook.rows))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.tasks", description=__doc__)
    parser.add_argument("--base-url", required=True, help="the key is read from OPENAI_API_KEY")
    parser.add_argument("--model", required=True)
    parser.add_argument("--supervisor-model", help="by default, the agent's model")
    parser.add_argument("--supervisor-timeout", type=float, default=300, metavar="SECONDS")
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=ARMS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--results", type=Path, default=Path("build/tasks.jsonl"))
    return parser.parse_args()


if __name__ == "__main__":
    main()
