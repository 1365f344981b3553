"""Record a session to try `leadrope replay` on: python -m examples.replay.record

Steps and times are scripted, but each result is what its tool really returned in this repository.
"""

import gzip
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
SAMPLE = Path(__file__).with_name("session.jsonl.gz")
TASK = "When does Leadrope compact a history, and do the tests cover it?"
START = datetime(2026, 12, 1, 9, tzinfo=UTC)
PACE = timedelta(seconds=8)  # from one message to the next
WAIT = timedelta(minutes=10)  # for a person to allow a test run
STEPS = [
    ("Bash", "git ls-files proxy policies"),
    ("Bash", "git grep -n -i compact -- proxy policies docs"),
    ("Read", "docs/architecture.md"),
    ("Read", "proxy/features/compaction.py"),
    ("Read", "policies/compaction.py"),
    ("Bash", "git grep -n -i retire -- proxy policies"),
    ("Read", "proxy/seam.py"),
    ("Read", "proxy/pipeline/decide.py"),
    ("Read", "tests/proxy/features/test_compaction.py"),
    ("Bash", "python -m pytest -v --no-header tests/proxy/features/test_compaction.py"),
    ("Read", "policies/compaction.py"),
    ("Bash", "python -m pytest -v --no-header tests/policies/rules"),
    ("Read", "docs/supervision.md"),
]


def run(tool: str, argument: str) -> str:
    if tool == "Read":
        lines = (ROOT / argument).read_text().splitlines()
        return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
    words = [sys.executable if word == "python" else word for word in argument.split()]
    return subprocess.check_output(words, cwd=ROOT, text=True)


def messages() -> Iterator[dict[str, Any]]:
    yield {"role": "user", "content": TASK}
    for number, (tool, argument) in enumerate(STEPS):
        name, given = f"call_{number}", {"file_path" if tool == "Read" else "command": argument}
        call = {"type": "tool_use", "id": name, "name": tool, "input": given}
        result = {"type": "tool_result", "tool_use_id": name, "content": run(tool, argument)}
        yield {"role": "assistant", "content": [call]}
        yield {"role": "user", "content": [result]}
    yield {"role": "assistant", "content": "Only when it pays, or to fit. The tests pass."}


def with_times(session: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    at = START
    for message in session:
        yield {"timestamp": at.isoformat()} | message
        runs_tests = message["role"] == "assistant" and "-m pytest" in json.dumps(message)
        at += WAIT if runs_tests else PACE


if __name__ == "__main__":
    text = "".join(json.dumps(message) + "\n" for message in with_times(messages()))
    SAMPLE.write_bytes(gzip.compress(text.encode(), mtime=0))
