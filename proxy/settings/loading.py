"""Read the settings: a flag wins over a `LEADROPE_*` variable, which wins over the TOML file."""

import io
import json
import os
import re
import tomllib
import unicodedata
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from . import Settings, SettingsError

_PREFIX = "LEADROPE_"
_OTHER_VARIABLES = ("config", "url", "run", "agent")  # that commands read
_LOOKS_LIKE_ASCII = re.compile("[\u00a0\u200b\u2018\u2019\u201c\u201d]")  # pasted from a web page


def load(config: Path | None = None, named: dict[str, str] | None = None, **flags: Any) -> Settings:
    """An error names the flag, the variable or the file that the value came from.

    The upstreams that flags have `named` join those of the variable or the file.
    """
    given = {k: (f"{config}: {k}", v) for k, v in (_read(config) if config else {}).items()}
    given |= {k: (_PREFIX + k.upper(), v) for k, v in _environment().items()}
    given |= {k: (f"--{k.replace('_', '-')}", v) for k, v in flags.items() if v is not None}
    if named:
        given["upstreams"] = "--upstream", _checked(given).upstreams | named
    return _checked(given)


def revised(settings: Settings, **changes: Any) -> Settings:
    values = {name: getattr(settings, name) for name in settings.model_fields_set} | changes
    return _checked({name: (name, value) for name, value in values.items()})


def _checked(given: dict[str, tuple[str, Any]]) -> Settings:
    try:
        return Settings(**{name: value for name, (_, value) in given.items()})
    except ValidationError as error:
        cause = error.errors()[0]
        message = cause["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if cause["loc"]:
            name, *inner = (str(part) for part in cause["loc"] if part != "[key]")
            message = f"{'.'.join([given[name][0], *inner])}: {message}"
        raise SettingsError(message) from None


def misspelt_variables() -> list[str]:
    """Warnings for variables that look like a setting. Others may be another program's."""
    known = [name.upper() for name in (*Settings.model_fields, *_OTHER_VARIABLES)]
    names = [name.removeprefix(_PREFIX) for name in os.environ if name.startswith(_PREFIX)]
    return [
        f"{_PREFIX}{name} is not a setting; did you mean {_PREFIX}{nearest[0]}?"
        for name in names
        if name not in known
        if (nearest := get_close_matches(name.upper(), known, n=1, cutoff=0.75))
    ]


def decode(data: bytes, errors: str = "strict") -> str:
    """The text of a file as any editor or shell saves it: with a BOM or not, and any line ends."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def _environment() -> dict[str, str]:
    # An env file with CRLF, or a secret read from a file, leaves a line end on the value.
    values = {k: os.environ.get(_PREFIX + k.upper(), "").strip() for k in Settings.model_fields}
    # Kubernetes sets LEADROPE_PORT=tcp://… in every pod beside a Service named leadrope.
    if values["port"].startswith("tcp://"):
        del values["port"]
    return {name: value for name, value in values.items() if value}


def _read(path: Path) -> dict[str, Any]:
    try:
        text = decode(path.read_bytes())
        table = tomllib.loads(text)
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        pasted = _LOOKS_LIKE_ASCII.search(text)
        hint = f"; it holds a {unicodedata.name(pasted[0]).lower()}" if pasted else ""
        raise SettingsError(f"{path} is not valid TOML: {error}{hint}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    for key in sorted(values.keys() - Settings.model_fields.keys()):
        nearest = get_close_matches(key.lower(), Settings.model_fields, n=1, cutoff=0)[0]
        raise SettingsError(f"{path}: unknown setting {key!r}; the nearest is {nearest!r}")
    return values
