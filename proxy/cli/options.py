"""Flags for the settings, made from their fields so that each is declared once."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from ..settings import Settings, load, misspelt_variables
from ..support import logs

Command = Callable[..., None]

# Every user of a machine can read a secret on a command line, and tables do not fit on one.
_WITHOUT_A_FLAG = ("supervisor_key", "admin_token", "markers", "mcp_servers")
FLAGS = tuple(name for name in Settings.model_fields if name not in _WITHOUT_A_FLAG)

Key = Annotated[
    str,
    typer.Option(
        "--key", envvar="OPENAI_API_KEY", metavar="KEY", help="The key that the run's agents use."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def all_but(*names: str) -> tuple[str, ...]:
    return tuple(name for name in FLAGS if name not in names)


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command `--config` and these settings' flags, in place of its `settings` argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(config: Path | None, **arguments: Any) -> None:
            flags = {name: _given(arguments.pop(name)) for name in names}
            settings = load(config, **flags)
            logs.configure(settings.log_format)
            for warning in misspelt_variables():
                logs.log.warning(warning)
            command(settings=settings, **arguments)

        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own["settings"]
        parameters = [*own.values(), *map(_flag, names), _CONFIG]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_flags

    return decorate


def _given(value: Any) -> Any:
    return ",".join(value) if isinstance(value, list) else value


def _flag(name: str) -> inspect.Parameter:
    """Values stay text, so that a flag, a variable and a key are judged by the same rules."""
    field = Settings.model_fields[name]
    default = field.get_default(call_default_factory=True)
    kind: Any = str
    metavar = "TEXT"
    if field.annotation is bool:
        kind, default, metavar = bool, "on" if default else "off", ""
    elif get_origin(field.annotation) is tuple:
        kind, default, metavar = list[str], None, "NAME,NAME"
    elif get_origin(field.annotation) is Literal:
        metavar = "|".join(get_args(field.annotation))
    elif {int, float} & {field.annotation, *get_args(field.annotation)}:
        metavar = "NUMBER"
    text = field.description if default is None else f"{field.description} [default: {default}]"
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
