"""Turn a plan into the command line and the environment with which a command starts."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .plan import FILES, PROXY, Plan


@contextmanager
def carried_out(
    plan: Plan, url: str, lasting_folder: Path | None = None
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """`url` is the way to the plan's upstreams.

    The plan's files may hold a key, so they outlast the command only if its session can.
    """
    with tempfile.TemporaryDirectory(prefix="leadrope-") as scratch:
        folder = lasting_folder if lasting_folder and plan.may_detach else Path(scratch)
        yield _fill_in(plan, url, folder)


def _fill_in(plan: Plan, url: str, folder: Path) -> tuple[list[str], dict[str, str]]:
    def filled(text: str) -> str:
        return text.replace(PROXY, url).replace(f"{FILES}/", f"{folder}{os.sep}")

    for name, text in plan.files.items():
        write_private(folder / name, filled(text))
    environment = plan.environment | {name: filled(text) for name, text in plan.variables.items()}
    environment["LEADROPE_URL"] = url.partition("/wrap/")[0]
    if plan.run:
        environment["LEADROPE_RUN"] = plan.run
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        # Or the client would ask that proxy, on another machine, for our loopback port.
        direct = environment.get("no_proxy") or environment.get("NO_PROXY") or "localhost"
        if direct != "*":
            environment["no_proxy"] = environment["NO_PROXY"] = f"{direct},127.0.0.1"
    return [filled(word) for word in plan.command.words], environment


def write_private(path: Path, text: str) -> None:
    """Only this user can read the file, and nobody finds it half written."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    os.replace(file.name, path)
