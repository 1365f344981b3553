"""`leadrope run` and `leadrope wrap`, which differ in where they send a command's requests."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import Annotated

import typer

from ..settings import Settings
from . import process
from .launch import agents, launch, planning
from .launch.plan import Plan
from .options import all_but, with_settings
from .terminal import CommandError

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
    raise typer.Exit(process.run_loop(launch(settings, plan, is_agent=bool(agent))))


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
    raise typer.Exit(process.run_loop(launch(settings, plan, is_agent=bool(agent))))


def _new_id() -> str:
    return f"{time.strftime('%m%d-%H%M')}-{os.urandom(3).hex()}"


def _checked(run: str) -> str:
    if run and not re.fullmatch(r"\w[ -~]{0,127}", run, re.ASCII):
        raise CommandError("--run: up to 128 ASCII characters, the first a letter or a digit")
    return run
