"""How the CPU time and memory of `leadrope replay` grow: with a session's length, and a folder's.

The transcripts are Claude Code's, generated from the sample. Start-up is measured and taken out.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

SAMPLE = Path(__file__).parents[1] / "examples" / "replay" / "session.jsonl.gz"
USUAL = 60  # steps in a session
REPEATS = 10  # sessions of each length, so that the time stands clear of the noise


def session(number: int, steps: int) -> Iterator[dict[str, Any]]:
    """Its ids and its results are its own, so that no cache helps across sessions."""
    task, *sample, _ = gzip.decompress(SAMPLE.read_bytes()).decode().splitlines()
    size = cached = 20_000
    for index, line in enumerate([task, *islice(cycle(sample), 2 * steps)]):
        name = f"{number}-{(index - 1) // len(sample)}"
        message = json.loads(line.replace('"call_', f'"{name}_').replace("quest", f"quest{name}"))
        row = {"type": message["role"], "uuid": f"{number}.{index}", "message": message}
        row["parentUuid"] = f"{number}.{index - 1}" if index else None
        row["timestamp"] = 1_790_000_000 + 1_000 * number + 5 * index
        if message["role"] == "assistant":
            usage = {
                "cache_read_input_tokens": cached,
                "cache_creation_input_tokens": size - cached,
            }
            message |= {"id": f"msg{number}.{index}", "model": "claude-sonnet-4-5", "usage": usage}
            cached = size
        else:
            row["toolUseResult"] = message["content"]  # Claude Code writes each result twice
        size += len(line) // 4
        yield row


def measure(sessions: int, steps: int, start_up: float = 0) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        written = 0
        for number in range(sessions):
            text = "".join(json.dumps(row) + "\n" for row in session(number, steps))
            written += Path(folder, f"{number:06}.jsonl").write_text(text)
        command = [str(Path(sys.executable).with_name("leadrope")), "replay", folder, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            requests = json.load(process.stdout)["requests"]
            used = os.wait4(process.pid, 0)[2]
    return {
        "megabytes": round(written / 1e6, 1),
        "requests": requests,
        "cpu_seconds": round(used.ru_utime + used.ru_stime - start_up, 2),
        "peak_megabytes": round(used.ru_maxrss / 1_024),  # as Linux counts it
    }


def compared(small: dict[str, float], large: dict[str, float]) -> dict[str, Any]:
    ratios = {name: round(large[name] / small[name], 2) for name in large}
    return {"small": small, "large": large, "ratios": ratios}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=300, help="in the large folder")
    sessions, start_up = parser.parse_args().sessions, measure(1, 1)["cpu_seconds"]
    lengths = (measure(REPEATS, steps, start_up) for steps in (200, 1_000))
    folders = (measure(count, USUAL, start_up) for count in (max(1, sessions // 10), sessions))
    found = {"session": compared(*lengths), "folder": compared(*folders)}
    print(json.dumps({"start_up_seconds": start_up} | found, indent=2))


if __name__ == "__main__":
    main()
