"""OpenCode has a base URL for each provider, and OPENCODE_CONFIG_CONTENT wins over its files."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from .. import configs
from ..configs import Config
from ..plan import Plan, Unsupervised
from ..providers import ANTHROPIC, GEMINI, OPENAI


class _BuiltIn(NamedTuple):
    url: str
    keys: tuple[str, ...]
    variable: str = ""


_BUILT_IN = {
    "anthropic": _BuiltIn(f"{ANTHROPIC.url}/v1", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "openai": _BuiltIn(OPENAI.url, ("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "google": _BuiltIn(
        f"{GEMINI.url}/v1beta", ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
    ),
    "openrouter": _BuiltIn("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
}
_INLINE = "OPENCODE_CONFIG_CONTENT"
_NAMES = "opencode.json", "opencode.jsonc"


def redirect(plan: Plan) -> None:
    if plan.command.has("attach", "--attach"):
        raise Unsupervised("it attaches to a server that is already running; wrap that instead")
    data = plan.path("XDG_DATA_HOME", plan.home / ".local/share")
    logins = configs.read(configs.strict_json, data / "opencode/auth.json")
    if any(configs.get(login, "type") == "wellknown" for login in logins.values()):
        raise Unsupervised("it fetches part of its config from your organization")
    inline = configs.parsed(plan.variable(_INLINE), configs.commented_json, _INLINE)
    config = configs.merged([configs.read(configs.commented_json, *_files(plan)), inline])
    chosen = str(plan.command.value("-m", "--model") or config.get("model", "")).partition("/")[0]
    # To name a provider in the config enables it, so only those that are in use are named.
    with_key = [name for name, known in _BUILT_IN.items() if any(map(plan.variable, known.keys))]
    in_use = [*configs.table(config, "provider"), *logins, *with_key, chosen]
    routes = {}
    for name in dict.fromkeys(filter(None, in_use)):
        try:
            if configs.get(logins, name, "type") == "oauth" or "bedrock" in name:
                raise Unsupervised("its login is tied to its host")
            url = _base_url(plan, name, configs.table(config, "provider", name))
            routes[name] = {"options": {"baseURL": plan.through(url, "its baseURL")}}
        except Unsupervised as reason:
            plan.warnings.append(f"OpenCode's provider {name} is not supervised: {reason}")
    if not routes and not plan.warnings:
        raise Unsupervised("none of its providers has a key or a baseURL")
    if routes:
        plan.variables[_INLINE] = json.dumps(configs.merged([inline, {"provider": routes}]))


def _base_url(plan: Plan, name: str, provider: Config) -> str:
    written = configs.get(provider, "options", "baseURL")
    if not written and any(
        configs.get(model, "provider", "api")
        for model in configs.table(provider, "models").values()
    ):
        raise Unsupervised("its models have base URLs of their own")
    if written := written or provider.get("api"):
        variable = r"\{env:(\w+)\}|\$\{(\w+)\}"
        url = re.sub(variable, lambda m: plan.environment.get(m[1] or m[2], ""), str(written))
        if "{" in url:
            raise Unsupervised("its baseURL is filled in from elsewhere")
        if url:
            return url
    if name not in _BUILT_IN or "npm" in provider:
        raise Unsupervised(f"its host is not known; set provider.{name}.options.baseURL")
    known = _BUILT_IN[name]
    if plan.variable(known.variable) == plan.base:  # from `run`, and without the /v1 that it needs
        return f"{plan.base}/v1"
    if plan.environment.get(known.variable, "").rstrip("/") == ANTHROPIC.url:
        return f"{ANTHROPIC.url}/v1"  # the one case in which it adds that itself
    return plan.variable(known.variable) or known.url


def _files(plan: Plan) -> list[Path]:
    """From the weakest to the strongest."""
    user = plan.path("XDG_CONFIG_HOME", plan.home / ".config") / "opencode"
    files = [user / name for name in ("config.json", *_NAMES)]
    if plan.variable("OPENCODE_CONFIG"):
        files.append(plan.path("OPENCODE_CONFIG", ""))
    project = _project(plan)
    folders = [*reversed(project), *(each / ".opencode" for each in (*project, plan.home))]
    if plan.variable("OPENCODE_CONFIG_DIR"):
        folders.append(plan.path("OPENCODE_CONFIG_DIR", ""))
    return [*files, *(folder / name for folder in folders for name in _NAMES)]


def _project(plan: Plan) -> list[Path]:
    """The folder that it works in, and those above it within the repository."""
    if plan.variable("OPENCODE_DISABLE_PROJECT_CONFIG").lower() in ("1", "true"):
        return []
    given = plan.command.values("--dir") if plan.command.has("run") else plan.command.options
    folders = (plan.folder / word for word in given)
    folder = next(filter(os.path.isdir, folders), plan.folder).resolve()
    above, root = configs.upwards(folder), configs.repository(folder)
    return above[: above.index(root) + 1] if root else above
