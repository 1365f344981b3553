"""Start a command behind a proxy of its own, for `run` and `wrap`."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from ...settings import Settings, revised
from ...support import logs
from ..terminal import tell
from . import child
from .plan import PROXY, SCRATCH, Plan


async def launch(settings: Settings, plan: Plan, *, is_agent: bool) -> int:
    """The command's exit code."""
    from ...server import ForCommand, serving
    from . import summary

    child.check_exists(plan.command.words[0])
    own = {"upstreams": plan.upstreams, "host": "127.0.0.1", "port": 0, "scope": "shared"}
    settings = revised(settings, **own, upstream=plan.upstream or settings.upstream)
    tally = summary.Tally()
    command = ForCommand(lambda _: tally, named_upstreams_only=not plan.upstream)
    async with serving(settings, command) as proxy:
        hosts = [proxy.upstream] * bool(plan.upstream) + list(proxy.routes.named.values())
        places = " or ".join(dict.fromkeys(host.address for host in hosts))
        forwarding = f"forwarding to {places}" if places else "forwarding nothing"
        tell(f"{forwarding}; dashboard at {proxy.url}/_leadrope/")
        for warning in plan.warnings:
            tell(warning)
        quiet = logs.held() if is_agent or sys.stderr.isatty() else contextlib.nullcontext()
        with quiet, tempfile.TemporaryDirectory(prefix="leadrope-") as scratch:
            exit_code = await child.run(*_carried_out(plan, proxy.url, scratch))
    # An agent's screen will have replaced the first telling.
    again = plan.warnings if is_agent and not tally.runs else []
    for line in (*summary.lines(proxy.services.metrics, tally, settings), *again):
        tell(line)
    return exit_code


def _carried_out(plan: Plan, url: str, scratch: str) -> tuple[list[str], dict[str, str]]:
    """Write the plan's files, and return the command with its environment."""

    def filled(text: str) -> str:
        return text.replace(PROXY, url).replace(SCRATCH + "/", scratch + os.sep)

    for name, text in plan.files.items():
        Path(scratch, name).write_text(filled(text))
    environment = plan.environment | {name: filled(text) for name, text in plan.variables.items()}
    environment |= {"LEADROPE_URL": url} | ({"LEADROPE_RUN": plan.run} if plan.run else {})
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        # Or the client would ask that proxy, on another machine, for our loopback port.
        direct = environment.get("no_proxy") or environment.get("NO_PROXY") or "localhost"
        if direct != "*":
            environment["no_proxy"] = environment["NO_PROXY"] = f"{direct},127.0.0.1"
    return [filled(word) for word in plan.command.words], environment
