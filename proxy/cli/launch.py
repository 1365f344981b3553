"""Run a command behind a proxy, and tell its user what became of it."""

import asyncio
import contextlib
import os
import re
import shlex
import sys
import time
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from yarl import URL

from ..settings import Settings
from ..settings.loading import revised
from ..support import logs
from ..web import login
from ..wrap import agents, child, handover, keys, lasting, planning
from ..wrap.agents import Agent
from ..wrap.home import Home
from ..wrap.plan import Plan
from ..wrap.session import Session
from ..wrap.tally import Counting, Tally
from . import closing, process
from .dashboard import shown_address
from .terminal import CommandError, tell

_SUBSCRIPTION = (
    "this looks like a Claude subscription. Anthropic's terms restrict passing its login through "
    "other software, and may not allow a local proxy; an API key avoids the question"
)


def launch(settings: Settings, command: list[str], run: str, *, wraps: bool) -> int:
    """Our own exit code."""
    agent, arguments = agents.recognise(command)
    # Under `wrap`, an agent's own sessions are its runs, unless a radio needs an id to be told.
    if not (run or (wraps and agent and not settings.radio)):
        run = f"{time.strftime('%m%d-%H%M')}-{os.urandom(3).hex()}"
    plan = Plan(
        arguments, _environment(settings), Path.cwd(), run, aws_signing=settings.aws_signing
    )
    try:
        child.check_exists(command[0])
        return child.end_like(process.run_loop((_wrap if wraps else _run)(settings, plan, agent)))
    except child.CannotRun as error:
        raise CommandError(str(error), error.exit_code) from None


async def _run(settings: Settings, plan: Plan, agent: Agent | None) -> int:
    plan.upstream, plan.upstreams = settings.upstream, dict(settings.upstreams)
    plan.upstream_is_given = "upstream" in settings.model_fields_set
    return await _behind_own_proxy(settings, planning.for_run(plan, agent), agent)


async def _wrap(settings: Settings, blank: Plan, agent: Agent | None) -> int:
    if {"upstream", "upstreams"} & settings.model_fields_set:
        blank.warnings.append("wrap passes over the upstream settings; `leadrope run` uses them")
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
    tell(_opening(plan, url, settings), *notices, *plan.warnings)
    watching = asyncio.create_task(visit.watch())
    with handover.carried_out(plan, f"{url}/wrap/{visit.name}", home.folder / visit.name) as line:
        status = await child.start(*line)
    watching.cancel()
    tally = await visit.end()
    if agent and sys.stderr.isatty():  # its screen has hidden the opening lines
        tell(*notices, _dashboard(url, settings))
    _close(tally, settings, plan, agent)
    return status


async def _behind_own_proxy(settings: Settings, plan: Plan, agent: Agent | None) -> int:
    from ..server import ForCommand, serving

    counting = Counting(Tally())
    check = keys.refuse_foreign if plan.upstream else keys.refuse_unnamed
    command = ForCommand(lambda _: counting, check)
    async with serving(_for_command(settings, plan), command) as proxy:
        tell(_opening(plan, proxy.url, settings), *plan.warnings)
        quiet = logs.held() if agent or sys.stderr.isatty() else contextlib.nullcontext()
        with quiet, handover.carried_out(plan, proxy.url) as line:
            ended = child.start(*line)
            process.tune()  # only now, so that the child has the limits that it would have had
            status = await ended
    _close(counting.tally, settings, plan, agent)
    return status


def _close(tally: Tally | None, settings: Settings, plan: Plan, agent: Agent | None) -> None:
    has_prompted = bool(tally and tally.runs)
    if plan.resume and has_prompted:
        # With Leadrope's own flags, less any password in a URL.
        flags = sys.argv[1 : -plan.command.original_length]
        ours = [re.sub("://[^/]*@", "://", word) for word in flags]
        tell(f"to resume under Leadrope: {shlex.join(['leadrope', *ours, *plan.resume])}")
    tell(*closing.lines(tally, settings))
    if agent and not has_prompted:
        tell(*plan.warnings)  # they may be the cause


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
    return f"dashboard at {shown_address(url, login.token(settings), sys.stderr)}"
