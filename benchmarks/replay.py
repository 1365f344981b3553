"""Time `leadrope replay` on generated Claude Code transcripts, and measure its peak memory.

A tenth of the size is replayed too, so that the ratios show how both grow.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SAMPLE = Path(__file__).parents[1] / "examples" / "replay" / "session.jsonl.gz"
LAPS = 4  # through the sample, for a session of about 60 requests and 100,000 tokens


def session(number: int, sample: list[str]) -> Iterator[dict[str, Any]]:
    """Its ids and its results are its own, so that no cache helps across sessions."""
    size = cached = 20_000
    for index, line in enumerate(sample * LAPS):
        name = f"{number}-{index // len(sample)}"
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


def measure(megabytes: float) -> dict[str, float]:
    sample = gzip.decompress(SAMPLE.read_bytes()).decode().splitlines()
    with tempfile.TemporaryDirectory() as folder:
        number = written = 0
        while written < megabytes * 1e6:
            text = "".join(json.dumps(row) + "\n" for row in session(number, sample))
            written += Path(folder, f"{number:06}.jsonl").write_text(text)
            number += 1
        command = [str(Path(sys.executable).with_name("leadrope")), "replay", folder, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            requests = json.load(process.stdout)["requests"]
            used = os.wait4(process.pid, 0)[2]
    return {
        "megabytes": round(written / 1e6),
        "requests": requests,
        "cpu_seconds": round(used.ru_utime + used.ru_stime, 1),
        "peak_megabytes": round(used.ru_maxrss / 1_024),  # as Linux counts it
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=200)
    size = parser.parse_args().megabytes
    small, large = measure(size / 10), measure(size)
    ratios = {name: round(large[name] / small[name], 2) for name in large}
    print(json.dumps({"small": small, "large": large, "ratios": ratios}, indent=2))


if __name__ == "__main__":
    main()
