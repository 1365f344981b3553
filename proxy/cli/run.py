"""`leadrope run` and `leadrope wrap`, which differ in where they send a command's requests."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from ..settings import Settings, revised
from ..support import logs
from ..wrap import agents, child, handover, planning
from ..wrap.plan import Plan
from . import process
from .options import all_but, with_settings
from .terminal import CommandError, tell

Command = Annotated[list[str], typer.Argument(metavar="COMMAND [ARGS]", show_default=False)]
Run = Annotated[
    str, typer.Option(metavar="ID", help="The run's id. [default: automatic]", show_default=False)
]


@with_settings(*all_but("host", "port", "scope"))
def run(settings: Settings, command: Command, run: Run = "") -> None:
    """Run a command behind a proxy of its own, with one upstream, and print what was saved.

    Without --upstream, requests go to the base URL that the environment already has.
    """
    agent, arguments = agents.recognise(command)
    plan = Plan(
        arguments,
        dict(os.environ),
        Path.cwd(),
        _checked(run) or _new_id(),
        upstream=settings.upstream,
        upstream_is_given="upstream" in settings.model_fields_set,
        upstreams=dict(settings.upstreams),
    )
    plan = planning.for_run(plan, agent)
    _launch(settings, plan, is_agent=bool(agent))


@with_settings(*all_but("upstream", "host", "port", "scope"))
def wrap(settings: Settings, command: Command, run: Run = "") -> None:
    """Run a coding agent, or any command, with each provider's requests supervised.

    They go where they would have gone anyway. For example: leadrope wrap claude
    """
    agent, arguments = agents.recognise(command)
    # An agent's own sessions are its runs. A radio needs an id that its users can be told.
    run = _checked(run) or ("" if agent and not settings.radio else _new_id())
    plan = planning.for_wrap(Plan(arguments, dict(os.environ), Path.cwd(), run), agent)
    if {"upstream", "upstreams"} & settings.model_fields_set:
        plan.warnings.insert(0, "wrap passes over the upstream settings; `leadrope run` uses them")
    _launch(settings, plan, is_agent=bool(agent))


def _launch(settings: Settings, plan: Plan, *, is_agent: bool) -> None:
    try:
        child.check_exists(plan.command.words[0])
        status = process.run_loop(_behind_own_proxy(settings, plan, is_agent))
    except child.CannotRun as error:
        raise CommandError(str(error), error.exit_code) from None
    raise typer.Exit(child.end_like(status))


async def _behind_own_proxy(settings: Settings, plan: Plan, is_agent: bool) -> int:
    from ..server import ForCommand, serving
    from . import closing

    own = {"upstreams": plan.upstreams, "host": "127.0.0.1", "port": 0, "scope": "shared"}
    settings = revised(settings, **own, upstream=plan.upstream or settings.upstream)
    tally = closing.Tally()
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
            ended = child.start(*handover.carry_out(plan, proxy.url, Path(scratch)))
            process.tune()  # only now, so that the child has the limits that it would have had
            status = await ended
    # An agent's screen will have replaced the first telling.
    again = plan.warnings if is_agent and not tally.runs else []
    for line in (*closing.lines(proxy.services.metrics, tally, settings), *again):
        tell(line)
    return status


def _new_id() -> str:
    return f"{time.strftime('%m%d-%H%M')}-{os.urandom(3).hex()}"


def _checked(run: str) -> str:
    if run and not re.fullmatch(r"\w[ -~]{0,127}", run, re.ASCII):
        raise CommandError("--run: up to 128 ASCII characters, the first a letter or a digit")
    return run
