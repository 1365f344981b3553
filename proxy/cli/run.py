"""`leadrope wrap`, whose proxy lasts until `leadrope stop`, and `run`, whose proxy does not."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Coroutine
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from yarl import URL

from ..settings import Settings
from ..settings.loading import revised
from ..support import logs
from ..web import login
from ..wrap import agents, child, handover, keys, planning
from ..wrap.agents import Agent
from ..wrap.plan import Plan
from ..wrap.session import Session
from . import process
from .options import all_but, with_settings
from .terminal import CommandError, say, tell

if TYPE_CHECKING:
    from ..wrap.tally import Tally

Command = Annotated[list[str], typer.Argument(metavar="COMMAND [ARGS]", show_default=False)]
Run = Annotated[
    str, typer.Option(metavar="ID", help="The run's id. [default: automatic]", show_default=False)
]
_SUBSCRIPTION = (
    "this looks like a Claude subscription. Anthropic's terms restrict passing its login through "
    "other software, and may not allow a local proxy; an API key avoids the question"
)


@with_settings(*all_but("host", "port", "scope"))
def run(settings: Settings, command: Command, run: Run = "") -> None:
    """Run a command behind a proxy of its own, with one upstream, and print what was saved.

    Without --upstream, requests go to the base URL that the environment already has.
    """
    agent, arguments = agents.recognise(command)
    plan = Plan(
        arguments,
        _environment(settings),
        Path.cwd(),
        _checked(run) or _new_id(),
        upstream=settings.upstream,
        upstream_is_given="upstream" in settings.model_fields_set,
        upstreams=dict(settings.upstreams),
        aws_signing=settings.aws_signing,
    )
    _exit_like(_behind_own_proxy(settings, planning.for_run(plan, agent), agent))


@with_settings(*all_but("upstream", "host", "port", "scope"))
def wrap(settings: Settings, command: Command, run: Run = "") -> None:
    """Run a coding agent, or any command, with each provider's requests supervised.

    They go where they would have gone anyway. For example: leadrope wrap claude
    """
    agent, arguments = agents.recognise(command)
    # An agent's own sessions are its runs. A radio needs an id that its users can be told.
    run = _checked(run) or ("" if agent and not settings.radio else _new_id())
    plan = Plan(
        arguments, _environment(settings), Path.cwd(), run, aws_signing=settings.aws_signing
    )
    if {"upstream", "upstreams"} & settings.model_fields_set:
        plan.warnings.append("wrap passes over the upstream settings; `leadrope run` uses them")
    _exit_like(_behind_lasting_proxy(settings, plan, agent))


@with_settings("state")
def stop(settings: Settings) -> None:
    """Stop the proxy that `wrap` started. The next `wrap` starts it at the same address."""
    from ..wrap import lasting
    from ..wrap.home import Home

    home = Home(settings)
    if not home.is_occupied():
        say("No proxy of `wrap` is running.")
        return
    try:
        users = process.run_loop(lasting.stop(home))
    except OSError as error:
        raise CommandError(f"cannot stop the proxy: {error}") from None
    say("Stopped the proxy.")
    if users:
        named = users[0] + (f" and {len(users) - 1} more" if users[1:] else "")
        say(f"It keeps its port from other programs while {named} may still send a key there.")


def lasting_proxy() -> None:
    """Serve every `wrap`. The one that starts this process writes its session to standard input."""
    from ..wrap import daemon

    logs.configure("text")
    process.run_loop(daemon.serve(Session.of(json.load(sys.stdin)), process.tune))


def _exit_like(command: Coroutine[None, None, int]) -> None:
    try:
        raise typer.Exit(child.end_like(process.run_loop(command)))
    except child.CannotRun as error:
        raise CommandError(str(error), error.exit_code) from None


async def _behind_lasting_proxy(settings: Settings, blank: Plan, agent: Agent | None) -> int:
    from ..wrap import lasting
    from ..wrap.home import Home

    child.check_exists(blank.command.words[0])
    plan = planning.for_wrap(replace(deepcopy(blank), proxy_lasts=True), agent)
    home = Home(settings)
    overlay = plan.overlay if plan.may_detach else None
    visit = lasting.Visit(home, Session.here(_for_command(settings, plan), overlay))
    try:
        url, notices = await visit.begin()
    except OSError as reason:
        blank.warnings.append(
            f"the lasting proxy failed, so this one ends with the command: {reason}"
        )
        return await _behind_own_proxy(settings, planning.for_wrap(blank, agent), agent)
    if plan.has_subscription and home.is_first_time("subscription"):
        notices.append(_SUBSCRIPTION)
    _tell_all(_opening(plan, url, settings), *notices, *plan.warnings)
    watching = asyncio.create_task(visit.watch())
    with handover.carried_out(plan, f"{url}/wrap/{visit.name}", home.folder / visit.name) as launch:
        status = await child.start(*launch)
    watching.cancel()
    tally = await visit.end()
    if agent and sys.stderr.isatty():  # its screen has hidden the opening lines
        _tell_all(*notices, _dashboard(url, settings))
    _close(tally, settings, plan, agent)
    return status


async def _behind_own_proxy(settings: Settings, plan: Plan, agent: Agent | None) -> int:
    from ..server import ForCommand, serving
    from ..wrap.tally import Counting, Tally

    child.check_exists(plan.command.words[0])
    counting = Counting(Tally())
    command = ForCommand(
        lambda _: counting, keys.refuse_foreign if plan.upstream else keys.refuse_unnamed
    )
    async with serving(_for_command(settings, plan), command) as proxy:
        _tell_all(_opening(plan, proxy.url, settings), *plan.warnings)
        quiet = logs.held() if agent or sys.stderr.isatty() else contextlib.nullcontext()
        with quiet, handover.carried_out(plan, proxy.url) as launch:
            ended = child.start(*launch)
            process.tune()  # only now, so that the child has the limits that it would have had
            status = await ended
    _close(counting.tally, settings, plan, agent)
    return status


def _close(tally: Tally | None, settings: Settings, plan: Plan, agent: Agent | None) -> None:
    from . import closing

    has_prompted = bool(tally and tally.runs)
    if plan.resume and has_prompted:
        # With Leadrope's own flags, less any password in a URL.
        flags = sys.argv[1 : -plan.command.original_length]
        ours = [re.sub("://[^/]*@", "://", word) for word in flags]
        tell(f"to resume under Leadrope: {shlex.join(['leadrope', *ours, *plan.resume])}")
    _tell_all(*closing.lines(tally, settings))
    if agent and not has_prompted:
        _tell_all(*plan.warnings)  # they may be the cause


def _environment(settings: Settings) -> dict[str, str]:
    """`leadrope radio` and `report`, if the command calls them, need the same state folder."""
    folder = settings.state_folder if "state" in settings.model_fields_set else None
    return os.environ | ({"LEADROPE_STATE": str(folder.absolute())} if folder else {})


def _for_command(settings: Settings, plan: Plan) -> Settings:
    default = {"upstream": plan.upstream} if plan.upstream else {}
    own = {"upstreams": plan.upstreams, "host": "127.0.0.1", "port": 0, "scope": "shared"}
    return revised(settings, **own, **default)


def _opening(plan: Plan, url: str, settings: Settings) -> str:
    hosts = (URL(each) for each in (plan.upstream, *plan.upstreams.values()) if each)
    places = " or ".join(dict.fromkeys(str(h.with_user(None).with_query(None)) for h in hosts))
    return (f"forwarding to {places}; " if places else "") + _dashboard(url, settings)


def _dashboard(url: str, settings: Settings) -> str:
    """The address logs in only on a terminal, since other output may end up in a log."""
    token = login.token(settings) if sys.stderr.isatty() else ""
    return f"dashboard at {login.dashboard(url, token)}"


def _tell_all(*lines: str) -> None:
    for line in lines:
        tell(line)


def _new_id() -> str:
    return f"{time.strftime('%m%d-%H%M')}-{os.urandom(3).hex()}"


def _checked(run: str) -> str:
    if run and not re.fullmatch(r"\w[ -~]{0,127}", run, re.ASCII):
        raise CommandError("--run: up to 128 ASCII characters, the first a letter or a digit")
    return run
