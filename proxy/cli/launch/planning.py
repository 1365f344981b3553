"""What `run` and `wrap` each redirect. Nothing here starts a process or opens a socket."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ...settings import SettingsError, http_url
from . import providers
from .agents import Agent
from .plan import Plan, Unsupervised
from .providers import PROVIDERS, Provider, server

# Each variable that `run` sets, and what its clients expect at the end of a base URL.
_RUN_SETS = {
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",
    "ANTHROPIC_BASE_URL": "",
    "OLLAMA_HOST": "",
}


def for_run(plan: Plan, agent: Agent | None) -> Plan:
    """One upstream: the one that was given, or else the first that a variable names."""
    had = {} if plan.upstream_is_given else _base_urls(plan)
    plan.upstream = next(iter(had.values()), plan.upstream)
    # A key that is meant for one provider must not be sent to another.
    elsewhere = [name for name, url in had.items() if server(url) != server(plan.upstream)]
    plan.variables = {n: plan.base + end for n, end in _RUN_SETS.items() if n not in elsewhere}
    if agent:
        plan = _attempt(plan, agent.redirect, agent.name)
    plan.warnings[:0] = [
        f"{name} names another server, so its requests do not pass through Leadrope"
        for name in elsewhere
        if name not in plan.variables
    ]
    return plan


def for_wrap(plan: Plan, agent: Agent | None) -> Plan:
    """Each provider's requests go where they would have gone."""
    if agent:
        return _attempt(plan, partial(_wrap_agent, agent), agent.name)
    for provider in PROVIDERS:
        plan = _attempt(plan, partial(_wrap_provider, provider), provider.variables[0])
    return plan


def _wrap_agent(agent: Agent, plan: Plan) -> None:
    # A variable that is unset stays so, unless the agent needs it. The agent may start any
    # script, and that script may have another host for the variable, with that host's key.
    for name in (name for provider in PROVIDERS for name in provider.names):
        with suppress(Unsupervised):  # it is unset, or holds no URL
            providers.follow(plan, name)
    agent.redirect(plan)


def _wrap_provider(provider: Provider, plan: Plan) -> None:
    if names := list(filter(plan.variable, provider.names)):
        for name in names:
            providers.follow(plan, name)
    else:
        providers.introduce(plan, provider)


def _attempt(plan: Plan, change: Callable[[Plan], None], subject: str) -> Plan:
    """All of the change, or else none of it and a warning."""
    changed = copy.deepcopy(plan)
    try:
        change(changed)
    except Unsupervised as reason:
        plan.warnings.append(f"{subject} is not redirected: {reason}")
        return plan
    return changed


def _base_urls(plan: Plan) -> dict[str, str]:
    found = {}
    for name in filter(plan.variable, _RUN_SETS):
        try:
            found[name] = http_url(providers.as_url(name, plan.variable(name)))
        except ValueError as error:
            raise SettingsError(f"{name}: {error}") from None
    return found
