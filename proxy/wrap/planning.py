"""What `run` and `wrap` each redirect. Nothing here starts a process or opens a socket."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from ..settings import SettingsError, http_url
from . import providers
from .agents import Agent
from .plan import Plan, Unsupervised
from .providers import ANTHROPIC, GEMINI, OLLAMA, OPENAI, PROVIDERS, Provider, server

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
    plan.served = tuple(name for provider in _served(plan) for name in provider.variables)
    plan.variables = {
        name: plan.base + end
        for name, end in _RUN_SETS.items()
        if name in plan.served and server(had.get(name, plan.upstream)) == server(plan.upstream)
    }
    if agent:
        plan = _attempt(plan, agent.redirect, agent.name)
    plan.warnings[:0] = [
        f"{name} names another server, so its requests do not pass through Leadrope"
        for name in _RUN_SETS
        if plan.variable(name) and name not in plan.variables
    ]
    return plan


def _served(plan: Plan) -> Sequence[Provider]:
    """The providers whose clients, and so whose keys, `run` may send to its upstream.

    An upstream belongs to the providers whose clients already use it. One that belongs to none,
    such as a gateway that was given by name or the local Ollama, stands in for all of them.
    """
    host = server(plan.upstream)
    owners = [provider for provider in PROVIDERS if host in _servers(plan, provider)]
    if owners == [OLLAMA] and (plan.upstream_is_given or host == server(OLLAMA.url)):
        return PROVIDERS
    # Under a path of their own hosts, Anthropic and Google also serve OpenAI's clients.
    has_path = urlsplit(plan.upstream).path.strip("/")
    if plan.upstream_is_given and has_path and host in map(server, (ANTHROPIC.url, GEMINI.url)):
        return [*owners, OPENAI]
    return owners or PROVIDERS


def _servers(plan: Plan, provider: Provider) -> set[str]:
    urls = (providers.as_url(name, plan.variable(name)) for name in provider.names)
    return {server(url) for url in (provider.url, *urls)}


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
    elif name := providers.foreign_key(plan, provider):
        raise Unsupervised(
            f"{name} does not look like a key for {server(provider.url)}, so the command may have "
            f"another host for it; to choose, export {provider.variables[0]}"
        )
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
