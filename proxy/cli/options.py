"""Flags for the settings, made from their fields so that each is declared once."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import PositiveFloat, PositiveInt

from ..settings import Settings
from ..settings.loading import load, misspelt_variables
from ..support import logs

Command = Callable[..., None]

# Every user of a machine can read a secret on a command line, and tables do not fit on one.
_WITHOUT_A_FLAG = (
    "supervisor_key",
    "admin_token",
    "markers",
    "mcp_servers",
    "upstreams",
    "prices",
    "teams",
)
FLAGS = tuple(name for name in Settings.model_fields if name not in _WITHOUT_A_FLAG)

Key = Annotated[
    str,
    typer.Option(
        "--key", envvar="OPENAI_API_KEY", metavar="KEY", help="The key that the run's agents use."
    ),
]
Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="A running proxy to ask. [env var: LEADROPE_URL]"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def all_but(*names: str) -> tuple[str, ...]:
    return tuple(name for name in FLAGS if name not in names)


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command `--config` and these settings' flags, in place of its `settings` argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(config: Path | None, **arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            named, default, overridden = _upstreams(flags.pop("upstream", None) or [])
            flags = {name: _given(value) for name, value in flags.items()}
            settings = load(config, named, upstream=default, **flags)
            logs.configure(settings.log_format)
            for warning in (*overridden, *misspelt_variables()):
                logs.log.warning(warning)
            command(settings=settings, **arguments)

        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own["settings"]
        parameters = [*own.values(), *map(_flag, names), _CONFIG]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_flags

    return decorate


def _upstreams(flags: list[str]) -> tuple[dict[str, str], str | None, list[str]]:
    """The named upstreams, the default one, and a warning for each that was given twice."""
    urls: dict[str | None, str] = {}
    warnings = {}
    for flag in flags:
        found = re.fullmatch(r"([^:/=]*)=(.*)", flag)  # a URL may hold = too, but only after ://
        name, url = found.groups() if found else (None, flag)
        if name in urls:
            warnings[name] = (
                f"--upstream was given more than once {f'for {name}' if name else 'without a name'}"
                ", and only the last counts; to use several, give each its own NAME=URL"
            )
        urls[name] = url
    named = {name: url for name, url in urls.items() if name is not None}
    return named, urls.get(None), list(warnings.values())


def _given(value: Any) -> Any:
    return ",".join(value) if isinstance(value, list) else value


def _flag(name: str) -> inspect.Parameter:
    """Values stay text, so that a flag, a variable and a key are judged by the same rules."""
    field = Settings.model_fields[name]
    default = field.get_default(call_default_factory=True)
    kind: Any = str
    metavar = "TEXT"
    text = field.description
    if name == "upstream":
        kind, metavar = list[str], "[NAME=]URL"
        text = f"{text} Repeat it with names for more, each reached under /to/NAME/."
    elif field.annotation is bool:
        kind, default, metavar = bool, "on" if default else "off", ""
    elif get_origin(field.annotation) is tuple:
        kind, default, metavar = list[str], None, "NAME,NAME"
    elif get_origin(field.annotation) is Literal:
        metavar = "|".join(get_args(field.annotation))
    elif field.annotation in (int, float, PositiveInt | None, PositiveFloat | None):
        metavar = "NUMBER"
    text = text if default is None else f"{text} [default: {default}]"
    return _parameter(
        name, kind, typer.Option(help=text, metavar=metavar or None, show_default=False)
    )


def _parameter(name: str, kind: Any, option: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


_CONFIG = _parameter(
    "config",
    Path,
    typer.Option(envvar="LEADROPE_CONFIG", metavar="FILE", help="A TOML file of settings."),
)
