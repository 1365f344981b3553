"""Run the handoff study, or what is left of it, and print its tables."""

import argparse
from pathlib import Path

from benchmarks.tasks.endpoint import Endpoint
from benchmarks.tasks.logbook import Logbook

from .report import report
from .study import ARMS, run_arm


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.handoffs", description=__doc__)
    parser.add_argument("--base-url", required=True, help="the key is read from OPENAI_API_KEY")
    parser.add_argument("--model", required=True)
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=list(ARMS))
    parser.add_argument("--results", type=Path, default=Path("build/handoffs.jsonl"))
    options = parser.parse_args()

    logbook = Logbook(options.results, {"model": options.model})
    for arm in options.arms:
        run_arm(arm, Endpoint(options.base_url, options.model), logbook)
    print(report(logbook.rows))


if __name__ == "__main__":
    main()
