"""aider calls LiteLLM, after writing its .env files and some of its options over the variables."""

from dataclasses import replace

from .. import configs, providers
from ..configs import Config
from ..plan import Plan, Unsupervised
from ..providers import ANTHROPIC, OPENAI, Provider

# By LiteLLM's name for it. Of a provider's names, the last that is set wins.
_PROVIDERS = {
    "openai": replace(OPENAI, variables=("OPENAI_API_BASE",), aliases=("OPENAI_BASE_URL",)),
    "anthropic": replace(ANTHROPIC, aliases=("ANTHROPIC_API_BASE",)),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_BASE",)),
    "deepseek": Provider("https://api.deepseek.com/beta", ("DEEPSEEK_API_BASE",)),
    "ollama": Provider("http://localhost:11434", ("OLLAMA_API_BASE",)),
}


def redirect(plan: Plan) -> None:
    folders = plan.home, configs.repository(plan.folder) or plan.folder, plan.folder
    files = [folder / ".aider.conf.yml" for folder in folders]
    files += [plan.folder / name for name in plan.command.values("-c", "--config")]
    config = configs.read(configs.yaml, *files)
    files = [plan.home / ".aider/oauth-keys.env", *(folder / ".env" for folder in folders)]
    files += [plan.folder / name for name in _option(plan, config, {}, "env-file")]
    written = configs.read(configs.dotenv, *files)
    assigned = _option(plan, config, written, "set-env")
    written |= _from_options(plan, config, written)
    variables = plan.environment | written
    in_use = [
        provider
        for kind, provider in _PROVIDERS.items()
        if any(map(variables.get, (f"{kind.upper()}_API_KEY", *provider.names)))
    ]
    if not in_use:
        raise Unsupervised(f"it has no key or base URL for any of {', '.join(_PROVIDERS)}")
    for provider in in_use:
        names = provider.names[::-1]
        if (name := next(filter(variables.get, names), "")) in written:
            _override(plan, provider, name, written[name], assigned)
        elif name := next(filter(plan.variable, names), ""):
            providers.follow(plan, name)
        else:
            providers.introduce(plan, provider)
    for model in _option(plan, config, written, "model"):
        if "/" in model and not model.startswith(tuple(_PROVIDERS)):
            plan.warnings.append(f"aider's model {model} is not supervised: its host is not known")


def _override(plan: Plan, provider: Provider, name: str, url: str, assigned: list[str]) -> None:
    url = plan.through(url, name)
    for other in provider.names:  # as `run` has set them, they might win over this one
        plan.variables.pop(other, None)
    if name == "OPENAI_API_BASE":
        plan.command.replace("--openai-api-base", value=url)
    elif set(assigned) - set(plan.command.values("--set-env")):
        raise Unsupervised(f"a flag for {name} would cancel set-env in its config file")
    else:
        plan.command.add("--set-env", value=f"{name}={url}")


def _from_options(plan: Plan, config: Config, dotenv: Config) -> Config:
    def pairs(option: str) -> list[tuple[str, str]]:
        parts = (each.partition("=") for each in _option(plan, config, dotenv, option))
        return [(name.strip(), value.strip()) for name, _, value in parts]

    written = dict(pairs("set-env"))
    written |= {f"{provider.upper()}_API_KEY": key for provider, key in pairs("api-key")}
    for option in ("openai-api-key", "anthropic-api-key", "openai-api-base"):
        for value in _option(plan, config, dotenv, option):
            written[option.upper().replace("-", "_")] = value
    return written


def _option(plan: Plan, config: Config, dotenv: Config, name: str) -> list[str]:
    """From its flags, or else its AIDER_ variable, or else its config file."""
    variable = (plan.environment | dotenv).get(f"AIDER_{name.upper().replace('-', '_')}")
    found = plan.command.values(f"--{name}") or variable or config.get(name) or []
    return [str(each) for each in (found if isinstance(found, list) else [found])]
