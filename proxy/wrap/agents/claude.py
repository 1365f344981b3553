"""Claude Code reads ANTHROPIC_BASE_URL, and the `env` block of any settings file wins over that."""

import json
import os
import re
from pathlib import Path

from .. import configs, providers
from ..configs import Config
from ..plan import OVERLAY, Overlay, Plan, Unsupervised, fingerprint
from ..providers import ANTHROPIC, PROVIDERS
from . import claude_clouds

_VARIABLE = "ANTHROPIC_BASE_URL"
_BEDROCK, _VERTEX = "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"
_OTHER_WAYS = (
    *(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("MANTLE", "ANTHROPIC_AWS", "FOUNDRY", "GATEWAY")),
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_CLIENT_CERT",
)
_UNSIGNED = ("AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH")
_OTHER_KEYS = ("ANTHROPIC_CUSTOM_HEADERS", "AWS_BEARER_TOKEN_BEDROCK")
_OFF = ("", "0", "false", "no", "off")
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
# After --settings, it would take one of these words for a prompt.
_SUBCOMMANDS = re.compile(
    "accept-program|attach|auth|auto-mode|daemon|doctor|gateway|import|install|kill|logs|mcp"
    "|plugins?|purge|rc|remote-control|respawn|rm|setup-token|stop|ultrareview|update|upgrade"
)


def redirect(plan: Plan) -> None:
    first = "".join(plan.command.options[:1])
    if _SUBCOMMANDS.fullmatch(first):
        _keep_variables(plan)
        return
    flag, managed = _settings_flag(plan), _managed(plan)
    settings = configs.merged([_settings(plan), flag, managed])
    written = {name: str(value or "") for name, value in configs.table(settings, "env").items()}
    variables = plan.environment | plan.variables | written
    _check(plan, written, variables)
    name, url = _base_url(plan, settings, variables)
    if name in configs.table(managed, "env"):
        raise Unsupervised(f"managed settings fix {name}")
    added = {name: url}
    if plan.destination(url).startswith(ANTHROPIC.url) and not variables.get("ENABLE_TOOL_SEARCH"):
        # Behind any other URL, some versions send every MCP tool in full with every request.
        added["ENABLE_TOOL_SEARCH"] = "true"
    plan.has_subscription = name == _VARIABLE and _has_subscription(plan, settings, variables)
    plan.may_detach = plan.proxy_lasts and not plan.command.has("-p", "--print")
    if plan.may_detach:
        added = {key: text for key, text in plan.variables.items() if key not in written} | added
        _keep_variables(plan)
    else:
        plan.variables |= added
    if plan.may_detach or name in written:
        plan.command.start += first == "agents"
        exported = {each for each in added if each not in written and plan.environment.get(each)}
        keys = [key for key in _keys_for(exported, name) if key not in written]
        _give_settings(plan, flag, {"env": added}, keys)


def _keys_for(base_urls: set[str], own: str) -> list[str]:
    """In the background, these would otherwise get the keys of the service's first session."""
    users = (provider for provider in PROVIDERS if base_urls.intersection(provider.names))
    keys = [key for provider in users for key in provider.key_variables]
    return [*keys, *_OTHER_KEYS] if own in base_urls else keys


def _keep_variables(plan: Plan) -> None:
    """For a command that may start the one service which all background sessions share.

    That service keeps its first variables, and refuses a session that has another gateway in them.
    Each session does keep its own --settings.
    """
    if plan.proxy_lasts:
        plan.variables.clear()


def _give_settings(plan: Plan, own: Config, added: Config, keys: list[str]) -> None:
    """Only the last --settings counts, so ours must repeat the user's, which may hold a key.

    What came from a file goes to a file, since every user can read a command line.
    """
    value = plan.command.value("--settings").strip()
    if value.startswith("{"):
        if keys:
            raise Unsupervised("a gateway's key cannot join --settings; put those in a file")
        plan.command.replace("--settings", value=json.dumps(configs.merged([own, added])))
        return
    original = str(plan.folder / value) if value else ""
    marks = {key: fingerprint(plan.environment.get(key, "")) for key in keys}
    plan.overlay = Overlay(added, original, os.path.getmtime(original) if value else 0, marks)
    plan.command.replace("--settings", value=OVERLAY)


def _base_url(plan: Plan, settings: Config, variables: dict[str, str]) -> tuple[str, str]:
    """The variable that counts, and its new value."""
    if _is_on(variables, "CLAUDE_CODE_USE_BEDROCK"):
        url = variables.get(_BEDROCK) or claude_clouds.bedrock(plan, variables)
        if any(_is_on(variables, name) for name in _UNSIGNED):
            return _BEDROCK, plan.through(url, _BEDROCK)
        _check_can_sign(plan, settings, variables)
        return _BEDROCK, plan.through(url, _BEDROCK, name="bedrock")  # the name that gets signed
    if _is_on(variables, "CLAUDE_CODE_USE_VERTEX"):
        url = variables.get(_VERTEX) or claude_clouds.vertex(variables)
        return _VERTEX, plan.through(url, _VERTEX)
    if not variables.get(_VARIABLE, "").strip() and _VARIABLE not in configs.table(settings, "env"):
        providers.introduce(plan, ANTHROPIC)
    return _VARIABLE, plan.through(variables.get(_VARIABLE, "").strip() or ANTHROPIC.url, _VARIABLE)


def _check_can_sign(plan: Plan, settings: Config, variables: dict[str, str]) -> None:
    if not plan.aws_signing:
        raise Unsupervised("its signature for Bedrock cannot pass a proxy; add --aws-signing")
    identity = "AWS_PROFILE", "AWS_ACCESS_KEY_ID"
    differs = any(variables.get(name) != plan.environment.get(name) for name in identity)
    if differs or "awsCredentialExport" in settings:
        raise Unsupervised("its settings hold the AWS login; export it, so that Leadrope can sign")


def _check(plan: Plan, written: Config, variables: dict[str, str]) -> None:
    for name in _OTHER_WAYS:
        if _is_on(variables, name):
            raise Unsupervised(f"{name} is set, and Leadrope cannot carry such requests")
    if any(name.lower() in ("https_proxy", "http_proxy") and written[name] for name in written):
        raise Unsupervised("its settings name an HTTP proxy; export that variable instead")
    if plan.command.has("--bg", "--background") and not plan.proxy_lasts:
        raise Unsupervised("a background session would outlive this proxy, unlike that of `wrap`")


def _is_on(variables: dict[str, str], name: str) -> bool:
    return variables.get(name, "").strip().lower() not in _OFF


def _has_subscription(plan: Plan, settings: Config, variables: dict[str, str]) -> bool:
    keys = variables.get("ANTHROPIC_API_KEY"), variables.get("ANTHROPIC_AUTH_TOKEN")
    if any(keys) or settings.keys() & {"apiKeyHelper", "primaryApiKey"}:
        return False
    saved = _home(plan) / ".credentials.json"
    return "CLAUDE_CODE_OAUTH_TOKEN" in variables or "oauthAccount" in settings or saved.exists()


def _home(plan: Plan) -> Path:
    return plan.path("CLAUDE_CONFIG_DIR", plan.home / ".claude")


def _settings(plan: Plan) -> Config:
    root = configs.main_checkout(plan.folder) or plan.folder
    sources = {
        "user": [_home(plan) / "settings.json"],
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
    files = [_home(plan) / "remote-settings.json"]
    for folder in map(Path, _MANAGED):
        files += [folder / "managed-settings.json", *folder.glob("managed-settings.d/*.json")]
    return configs.read(configs.strict_json, *files)
