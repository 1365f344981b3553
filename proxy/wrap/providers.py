"""The variables from which the providers' SDKs take a base URL."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from . import configs
from .plan import Plan, Unsupervised


@dataclass(frozen=True)
class Provider:
    url: str  # its own, as its variables would hold it
    variables: tuple[str, ...]
    aliases: tuple[str, ...] = ()  # some libraries read these, so they are followed but not added
    key_variables: tuple[str, ...] = ()
    key_form: str = ""  # a pattern for the keys and tokens that its own host accepts

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.variables, *self.aliases)

    @property
    def assumed(self) -> str:
        """The name of its host as an upstream, where nobody has said that a key is meant for it."""
        return f"assumed.{server(self.url)}" if self.key_form else ""

    def issues(self, key: str) -> bool:
        return bool(re.match(self.key_form, key))


OPENAI = Provider(
    "https://api.openai.com/v1",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    key_variables=("OPENAI_API_KEY",),
    # Many gateways' keys begin with sk- too. OpenAI's older ones hold its name, in base64.
    key_form=r"sk-(proj|svcacct|admin|None)-|sk-.*T3BlbkFJ|ek_",
)
ANTHROPIC = Provider(
    "https://api.anthropic.com",
    ("ANTHROPIC_BASE_URL",),
    ("ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    key_form="sk-ant-",
)
GEMINI = Provider(
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_GEMINI_BASE_URL",),
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    key_form=r"AIza|AQ\.|ya29\.|auth_tokens/",
)
OLLAMA = Provider("http://127.0.0.1:11434", ("OLLAMA_HOST",), ("OLLAMA_API_BASE",))
PROVIDERS = (OPENAI, ANTHROPIC, GEMINI, OLLAMA)

_DOTENV_FILES = (".env", ".env.local")


def follow(plan: Plan, name: str) -> None:
    """Let a variable that is set lead to the same place, through the proxy."""
    plan.variables[name] = plan.through(as_url(name, plan.variable(name)), name)


def introduce(plan: Plan, provider: Provider) -> None:
    """Set variables that were unset, to lead to the provider's own host."""
    _check_nothing_is_hidden(plan, provider)
    if provider is ANTHROPIC and _has_anthropic_profile(plan):
        raise Unsupervised("an Anthropic profile may name a base URL; set ANTHROPIC_BASE_URL to it")
    # An agent's config has been read, so whichever key it was given is meant for this host.
    name = "" if foreign_key(plan, provider) else provider.assumed
    url = plan.through(provider.url, "the default", name)
    plan.variables |= dict.fromkeys(provider.variables, url)


def foreign_key(plan: Plan, provider: Provider) -> str:
    """The variable, if any, that holds a key which is not like the provider's own."""
    held = filter(plan.variable, provider.key_variables)
    return next((name for name in held if not provider.issues(plan.variable(name))), "")


def _check_nothing_is_hidden(plan: Plan, provider: Provider) -> None:
    """A new variable would win over another host's, whose key would then go to the provider.

    A script that loads a .env file keeps the variables that it has, and takes the file's key.
    """
    host = server(provider.url)
    scripts = [plan.folder / word for word in plan.command.words]
    folders = {plan.folder, *(script.parent for script in scripts if os.path.isfile(script))}
    files = {up / name for at in folders for up in configs.upwards(at) for name in _DOTENV_FILES}
    sources = {str(file): configs.read(configs.dotenv, file) for file in sorted(files)}
    for source, values in {"the environment": plan.environment, **sources}.items():
        for name in provider.names:
            if (value := values.get(name)) and server(as_url(name, value)) != host:
                raise Unsupervised(
                    f"{source} gives {name} another host, and a program that reads it there would "
                    f"send that host's key to {host}; to choose, export {provider.variables[0]}"
                )


def as_url(name: str, value: str) -> str:
    """Ollama's clients also take a bare host."""
    if name != "OLLAMA_HOST" or "://" in value or not value:
        return value
    try:
        parts = urlsplit(f"//{value}")
        host = "127.0.0.1" if parts.hostname in (None, "0.0.0.0") else parts.hostname
        return f"http://{f'[{host}]' if ':' in host else host}:{parts.port or 11434}{parts.path}"
    except ValueError:
        return value


def server(url: str) -> str:
    host = url.partition("://")[2].partition("/")[0].rpartition("@")[2]
    return host.replace("localhost", "127.0.0.1")


def _has_anthropic_profile(plan: Plan) -> bool:
    default = Path(plan.path("XDG_CONFIG_HOME", plan.home / ".config"), "anthropic")
    profiles = plan.path("ANTHROPIC_CONFIG_DIR", default).glob("configs/*.json")
    urls = (configs.read(configs.strict_json, each).get("base_url") for each in profiles)
    return any(url and server(str(url)) != server(ANTHROPIC.url) for url in urls)
