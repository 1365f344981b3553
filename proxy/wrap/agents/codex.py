"""Codex takes its base URL from config.toml, which `-c` overrides. It ignores OPENAI_BASE_URL."""

import json
from contextlib import suppress
from pathlib import Path

from .. import configs
from ..configs import Config
from ..plan import Plan, Unsupervised
from ..providers import OPENAI

_CHATGPT = "https://chatgpt.com/backend-api/codex"
_LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
_OVERRIDE = "-c", "--config"


def redirect(plan: Plan) -> None:
    if plan.command.has("--remote", "--cloud"):
        raise Unsupervised("a remote session calls its model from another machine")
    config, program = _config(plan), plan.command.words[: plan.command.start]
    plan.resume = [*program, *["exec"] * plan.command.has("exec", "e"), "resume", "--last"]
    provider = str(config.get("model_provider", "openai"))
    if plan.command.has("--oss"):
        provider = plan.command.value("--local-provider") or str(config.get("oss_provider", ""))
    if provider in _LOCAL_PORTS:
        port = plan.variable("CODEX_OSS_PORT") or _LOCAL_PORTS[provider]
        url = plan.variable("CODEX_OSS_BASE_URL") or plan.given("OPENAI_BASE_URL", "/v1")
        url = plan.through(url or f"http://localhost:{port}/v1", "CODEX_OSS_BASE_URL")
        plan.variables["CODEX_OSS_BASE_URL"] = url
        return
    if provider == "openai":
        key, url = "openai_base_url", config.get("openai_base_url") or _by_login(plan, config)
    else:
        key = f"model_providers.{provider}.base_url"
        url = configs.get(config, *key.split("."))
        if not url or "bedrock" in provider:  # whose signature covers the host and the body
            raise Unsupervised(f"its provider {provider!r} has no base_url that can be changed")
    plan.command.add(*_OVERRIDE, value=f"{key}={json.dumps(plan.through(url, key))}")


def _by_login(plan: Plan, config: Config) -> str:
    """A ChatGPT login and an API key are served by different hosts."""
    login = {}
    if config.get("cli_auth_credentials_store", "file") == "file":
        login = configs.read(configs.strict_json, _home(plan) / "auth.json")
    mode = login.get("auth_mode") or ("apikey" if login.get("OPENAI_API_KEY") else None)
    if plan.variable("CODEX_API_KEY") and plan.command.has("exec", "e", "review"):
        mode = "apikey"  # only these commands read that variable
    if mode == "chatgpt" or (not mode and login.get("tokens")):
        if "chatgpt_base_url" in config:
            raise Unsupervised("chatgpt_base_url is set; set openai_base_url too")
        return _CHATGPT
    given = plan.given("OPENAI_BASE_URL", "/v1")
    if mode != "apikey" and not given:
        raise Unsupervised(
            "its host depends on its login, and auth.json shows neither ChatGPT nor an API key; "
            "run `codex login`, or set openai_base_url"
        )
    return given or OPENAI.url


def _home(plan: Plan) -> Path:
    return plan.path("CODEX_HOME", plan.home / ".codex")


def _config(plan: Plan) -> Config:
    """A project's own config.toml may not choose the provider, so it is not read."""
    files = [Path("/etc/codex/config.toml")]
    if not plan.command.has("--ignore-user-config"):
        files.append(_home(plan) / "config.toml")
    config = configs.read(configs.toml, *files)
    flags = configs.merged(map(_override, plan.command.values(*_OVERRIDE)))
    layers = [config]
    if name := plan.command.value("-p", "--profile") or (config | flags).get("profile"):
        layers.append(configs.table(config, "profiles", name))  # where older versions keep it
        layers.append(configs.read(configs.toml, _home(plan) / f"{name}.config.toml"))
    managed = configs.read(configs.toml, Path("/etc/codex/managed_config.toml"))
    if managed.keys() & {"openai_base_url", "model_providers"}:
        raise Unsupervised("managed_config.toml fixes its base URL")
    return configs.merged([*layers, flags, managed])


def _override(flag: str) -> Config:
    path, _, text = flag.partition("=")
    value = text.strip().strip("\"'")
    with suppress(ValueError):  # what is not TOML is a string
        value = configs.toml(f"value = {text}")["value"]
    *parents, key = path.strip().split(".")
    config: Config = {key: value}
    for parent in reversed(parents):
        config = {parent: config}
    return config
