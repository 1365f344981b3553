"""Gemini CLI reads GOOGLE_GEMINI_BASE_URL, or else finds it in the nearest .env file."""

from pathlib import Path

from .. import configs, providers
from ..configs import Config
from ..plan import Plan, Unsupervised
from ..providers import GEMINI

_VARIABLE = "GOOGLE_GEMINI_BASE_URL"
_API_KEY = "gemini-api-key"
_SYSTEM = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")


def redirect(plan: Plan) -> None:
    home = plan.path("GEMINI_CLI_HOME", plan.home)
    settings = _settings(plan, home)
    is_trusted = _is_trusted(plan, home, settings)
    if is_trusted:
        settings = _settings(plan, home, plan.folder)
    written = _dotenv(plan, home, settings)
    sandbox = plan.variable("GEMINI_SANDBOX") or configs.get(settings, "tools", "sandbox")
    if plan.command.has("-s", "--sandbox") or sandbox not in (None, False, "0", "false"):
        raise Unsupervised("its sandbox may not reach a proxy on this machine's loopback")
    _keep_login(plan, settings, written | plan.environment)
    if url := plan.given(_VARIABLE) or plan.variable(_VARIABLE):
        plan.variables[_VARIABLE] = plan.through(url, _VARIABLE)
    elif not written.get(_VARIABLE):
        providers.introduce(plan, GEMINI)
    elif is_trusted:
        plan.variables[_VARIABLE] = plan.through(written[_VARIABLE], f"{_VARIABLE} in .env")
    else:  # to follow it would let a cloned repository choose where the key goes
        raise Unsupervised(f".env sets {_VARIABLE}, which counts only once this folder is trusted")


def _keep_login(plan: Plan, settings: Config, variables: Config) -> None:
    login = plan.variable("GEMINI_CLI_AUTH_OVERRIDE")
    login = login or configs.get(settings, "security", "auth", "selectedType")
    if not login and variables.get("GEMINI_API_KEY"):
        others = variables.get("GOOGLE_GENAI_USE_GCA"), variables.get("GOOGLE_GENAI_USE_VERTEXAI")
        if "true" not in others:
            # With no login chosen, it would take a base URL for a gateway's and refuse to start.
            login = plan.variables["GEMINI_CLI_AUTH_OVERRIDE"] = _API_KEY
    if login not in (_API_KEY, "gateway"):
        raise Unsupervised(
            f"only a login by API key takes a base URL, and it has {login or 'none'}"
        )


def _settings(plan: Plan, *folders: Path) -> Config:
    system = [
        plan.path("GEMINI_CLI_SYSTEM_SETTINGS_PATH", f"{each}/settings.json") for each in _SYSTEM
    ]
    defaults = [each.with_name("system-defaults.json") for each in system]
    own = [folder / ".gemini/settings.json" for folder in folders]
    return configs.read(configs.commented_json, *defaults, *own, *system)


def _is_trusted(plan: Plan, home: Path, settings: Config) -> bool:
    if plan.variable("GEMINI_RESTRICTED_MODE") == "true":
        return False
    if (said := plan.variable("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return said == "true"
    if configs.get(settings, "security", "folderTrust", "enabled") is False:
        return True
    file = plan.path("GEMINI_CLI_TRUSTED_FOLDERS_PATH", home / ".gemini/trustedFolders.json")
    verdicts = [
        verdict
        for path, verdict in configs.read(configs.commented_json, file).items()
        if plan.folder.is_relative_to(Path(path).parent if verdict == "TRUST_PARENT" else path)
    ]
    return bool(verdicts) and "DO_NOT_TRUST" not in verdicts


def _dotenv(plan: Plan, home: Path, settings: Config) -> Config:
    own_only = plan.command.has("--ignore-env") or configs.get(
        settings, "advanced", "ignoreLocalEnv"
    )
    files = (
        folder / name
        for folder in (*configs.upwards(plan.folder), home)
        for name in (".gemini/.env", ".env")
        if not (own_only and name == ".env" and folder != home)
    )
    return configs.read_first(configs.dotenv, files)
