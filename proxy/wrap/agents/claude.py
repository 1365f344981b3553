"""Claude Code reads ANTHROPIC_BASE_URL, and the `env` block of any settings file wins over that."""

from __future__ import annotations

import json
from pathlib import Path

from .. import configs, providers
from ..configs import Config
from ..plan import FILES, Plan, Unsupervised
from ..providers import ANTHROPIC

_VARIABLE = "ANTHROPIC_BASE_URL"
_CLOUDS = ("BEDROCK", "MANTLE", "ANTHROPIC_AWS", "VERTEX", "FOUNDRY", "GATEWAY")
_OTHER_WAYS = (
    *(f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS),
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_CLIENT_CERT",
)
_OFF = ("", "0", "false", "no", "off")
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def redirect(plan: Plan) -> None:
    flag, managed = _settings_flag(plan), _managed(plan)
    written = configs.table(configs.merged([_settings(plan), flag, managed]), "env")
    _check(plan, written, managed)
    if _VARIABLE in written:
        url = plan.through(written[_VARIABLE] or ANTHROPIC.url, f"{_VARIABLE} in its settings")
        plan.variables[_VARIABLE] = url
        # Only the last --settings counts. The user's may hold a key, so this goes into a file.
        settings = configs.merged([flag, {"env": {_VARIABLE: url}}])
        plan.files["settings.json"] = json.dumps(settings)
        plan.command.replace("--settings", value=f"{FILES}/settings.json")
    elif plan.variable(_VARIABLE):
        providers.follow(plan, _VARIABLE)
    else:
        providers.introduce(plan, ANTHROPIC)
    # Behind any other URL, some versions send every MCP tool in full with every request.
    is_direct = plan.destination(plan.variable(_VARIABLE)).startswith(ANTHROPIC.url)
    if is_direct and not plan.variable("ENABLE_TOOL_SEARCH"):
        plan.variables["ENABLE_TOOL_SEARCH"] = "true"


def _check(plan: Plan, written: Config, managed: Config) -> None:
    for name in _OTHER_WAYS:
        if str(written.get(name, plan.variable(name))).lower() not in _OFF:
            raise Unsupervised(f"{name} is set, and Leadrope cannot carry such requests")
    if _VARIABLE in configs.table(managed, "env"):
        raise Unsupervised(f"managed settings fix {_VARIABLE}")
    if any(name.lower() in ("https_proxy", "http_proxy") and written[name] for name in written):
        raise Unsupervised("its settings name an HTTP proxy; export that variable instead")
    if plan.command.has("--bg", "--background"):
        raise Unsupervised("a background session would outlive the proxy; use `leadrope serve`")


def _settings(plan: Plan) -> Config:
    root = configs.main_checkout(plan.folder) or plan.folder
    sources = {
        "user": [plan.path("CLAUDE_CONFIG_DIR", plan.home / ".claude") / "settings.json"],
        "project": [plan.folder / ".claude/settings.json"],
        "local": [folder / ".claude/settings.local.json" for folder in (plan.folder, root)],
    }
    if plan.command.has("--setting-sources", "--restricted"):
        chosen = plan.command.value("--setting-sources")
        sources = {name: files for name, files in sources.items() if name in chosen}
    state = plan.path("CLAUDE_CONFIG_DIR", plan.home) / ".claude.json"
    return configs.read(configs.strict_json, state, *(f for fs in sources.values() for f in fs))


def _settings_flag(plan: Plan) -> Config:
    value = plan.command.value("--settings").strip()
    if not value or value.startswith("{"):
        return configs.parsed(value, configs.strict_json, "--settings")
    if not (plan.folder / value).is_file():  # a pipe can be read only once
        raise Unsupervised("--settings names no regular file")
    return configs.read(configs.strict_json, plan.folder / value)


def _managed(plan: Plan) -> Config:
    files = [plan.path("CLAUDE_CONFIG_DIR", plan.home / ".claude") / "remote-settings.json"]
    for folder in map(Path, _MANAGED):
        files += [folder / "managed-settings.json", *folder.glob("managed-settings.d/*.json")]
    return configs.read(configs.strict_json, *files)
