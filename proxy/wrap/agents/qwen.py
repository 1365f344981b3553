"""Qwen Code looks for a base URL in a flag, a variable, a .env file and then its settings."""

from .. import configs
from ..configs import Config
from ..plan import Plan, Unsupervised

_FLAG = "--openai-base-url", "--openaiBaseUrl"
_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL"}  # by kind of login
_SYSTEM = ("/etc/qwen-code", "/Library/Application Support/QwenCode")


def redirect(plan: Plan) -> None:
    settings = _settings(plan)
    written = configs.table(settings, "env") | _dotenv(plan)
    variables = written | plan.environment | plan.variables
    login = _login(plan, settings, variables)
    _check(plan, settings, variables, login)
    name = _VARIABLES[login]
    url = plan.command.value(*_FLAG)
    if not url and not plan.environment.get(name):
        url = written.get(name) or configs.get(settings, "security", "auth", "baseUrl")
        # In a folder that it does not trust, it passes over the project's files.
        if url and configs.get(_settings(plan, False), "security", "folderTrust", "enabled"):
            raise Unsupervised(
                f"its base URL depends on whether it trusts this folder; export {name}"
            )
    if url:
        plan.command.replace(*_FLAG, value=plan.through(url, "its base URL"))
    elif plan.variable(name):
        plan.variables[name] = plan.through(plan.variable(name), name)
    else:
        raise Unsupervised(f"it was given no base URL; set {name}")


def _login(plan: Plan, settings: Config, variables: Config) -> str:
    login = plan.command.value("--auth-type", "--authType")
    login = login or configs.get(settings, "security", "auth", "selectedType")
    if not login and not variables.get("QWEN_OAUTH"):
        login = next((kind for kind in _VARIABLES if variables.get(f"{kind.upper()}_MODEL")), "")
    if str(login) not in _VARIABLES:
        raise Unsupervised(
            f"only a login by API key takes a base URL, and it has {login or 'none'}"
        )
    return str(login)


def _check(plan: Plan, settings: Config, variables: Config, login: str) -> None:
    model = plan.command.value("-m", "--model") or configs.get(settings, "model", "name")
    model = model or variables.get(f"{login.upper()}_MODEL")
    for entry in configs.get(settings, "modelProviders", login) or ():
        if configs.get(entry, "baseUrl") and model in (None, configs.get(entry, "id")):
            raise Unsupervised(
                "nothing overrides a baseUrl in modelProviders; use `leadrope serve`"
            )
    proxies = [
        variables[name] for name in variables if name.lower() in ("https_proxy", "http_proxy")
    ]
    if any(proxies) or plan.command.has("--proxy") or settings.get("proxy"):
        raise Unsupervised("it would ask its HTTP proxy for this machine's loopback")
    sandbox = variables.get("QWEN_SANDBOX") or configs.get(settings, "tools", "sandbox")
    if plan.command.has("-s", "--sandbox") or sandbox not in (None, False, "0", "false"):
        raise Unsupervised("its sandbox may not reach a proxy on this machine's loopback")


def _settings(plan: Plan, with_project: bool = True) -> Config:
    if plan.command.has("--bare"):
        return {}
    files = [plan.path("QWEN_HOME", plan.home / ".qwen") / "settings.json"]
    files += [plan.folder / ".qwen/settings.json"] * with_project
    files += [plan.path("QWEN_CODE_SYSTEM_SETTINGS_PATH", f"{at}/settings.json") for at in _SYSTEM]
    return configs.read(configs.commented_json, *files)


def _dotenv(plan: Plan) -> Config:
    if plan.command.has("--bare"):
        return {}
    files = []
    for folder in (*configs.upwards(plan.folder), plan.home):
        files += [plan.path("QWEN_HOME", folder / ".qwen") / ".env"] * (folder == plan.home)
        files += [folder / ".qwen/.env", folder / ".env"]
    return configs.read_first(configs.dotenv, files)
