"""Read other programs' config files. None is ever written."""

import io
import json
import os
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..settings.loading import decode
from .plan import Unsupervised

Config = dict[str, Any]
Parser = Callable[[str], Any]

toml: Parser = tomllib.loads
strict_json: Parser = json.loads


def commented_json(text: str) -> Any:
    import json5

    return json5.loads(text)


def yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        raise ValueError from error


def dotenv(text: str) -> Config:
    import dotenv

    values = dotenv.dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}


def parsed(text: str, parse: Parser, source: object) -> Config:
    try:
        if isinstance(config := parse(text) if text.strip() else {}, dict):
            return config
    except ValueError:
        pass  # its message may quote a key
    raise Unsupervised(f"{source} is malformed, and may name a base URL")


def read(parse: Parser, *paths: Path) -> Config:
    """Those of the files that exist, with the later ones winning."""
    configs = []
    for path in paths:
        try:
            if path.is_file():
                configs.append(parsed(decode(path.read_bytes(), "replace"), parse, path))
        except OSError as error:
            raise Unsupervised(f"cannot read {path}: {error.strerror}") from None
    return merged(configs)


def read_first(parse: Parser, paths: Iterable[Path]) -> Config:
    return next((read(parse, path) for path in paths if os.path.isfile(path)), {})


def merged(configs: Iterable[Config]) -> Config:
    whole: Config = {}
    for config in configs:
        for key, value in config.items():
            both_tables = isinstance(value, dict) and isinstance(whole.get(key), dict)
            whole[key] = merged([whole[key], value]) if both_tables else value
    return whole


def get(config: Any, *keys: str) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config


def table(config: Any, *keys: str) -> Config:
    return found if isinstance(found := get(config, *keys), dict) else {}


def upwards(folder: Path) -> list[Path]:
    return [folder, *folder.parents]


def repository(folder: Path) -> Path | None:
    return next((each for each in upwards(folder) if (each / ".git").exists()), None)


def main_checkout(folder: Path) -> Path | None:
    """The repository, or the one of which it is a worktree."""
    root = repository(folder)
    if root and (root / ".git").is_file():
        link = (root / ".git").read_text(errors="replace").removeprefix("gitdir:").strip()
        checkout, is_worktree, _ = link.partition("/.git/worktrees/")
        return root / checkout if is_worktree else root
    return root
