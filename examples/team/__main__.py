"""Run the team in each mode, and print what it cost and what it found.

pip install openai-agents
python -m examples.team --url http://127.0.0.1:11434/v1 --model qwen3:8b
"""

import argparse
import asyncio
import os

from openai import APIError

from . import case
from .channels import BRIEFINGS, Endpoint, Outcome, run


def report(mode: str, outcome: Outcome) -> str:
    totals = outcome.totals
    cost = "no known price" if totals["cost"] is None else f"${totals['cost']:.4f}"
    return (
        f"{mode}: {case.score(outcome.answer)} of {len(case.FACTS)} facts, "
        f"{outcome.messages} messages, {totals['calls']} requests, "
        f"{totals['input_tokens'] + totals['output_tokens']:,} tokens, {cost}, "
        f"{outcome.seconds:.1f} s\n  {outcome.failure or outcome.answer}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="The key, if one is needed, is OPENAI_API_KEY.")
    parser.add_argument("--url", required=True, help="base URL of an OpenAI-compatible endpoint")
    parser.add_argument("--model", required=True, help="a model that can call tools")
    parser.add_argument("--modes", nargs="+", choices=BRIEFINGS, default=list(BRIEFINGS))
    given = parser.parse_args()
    endpoint = Endpoint(given.url, given.model, os.environ.get("OPENAI_API_KEY") or "none")
    for mode in given.modes:
        try:
            print(report(mode, asyncio.run(run(mode, endpoint))), flush=True)
        except APIError as error:
            parser.exit(1, f"The endpoint failed: {error}\n")


if __name__ == "__main__":
    main()
