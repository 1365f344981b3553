"""Users' own policies and purifiers, from a file or an installed module."""

import importlib
import runpy
from collections.abc import Sequence
from typing import Any

from leadrope.policies.case import Policy
from leadrope.policies.purify import Purifier

from .settings import SettingsError


def load(names: Sequence[str]) -> tuple[list[Policy], list[Purifier]]:
    policies: list[Policy] = []
    purifiers: list[Purifier] = []
    for name in names:
        found = _definitions(name)
        if not found.keys() & {"POLICIES", "PURIFIERS"}:
            raise SettingsError(f"plugin {name} defines neither POLICIES nor PURIFIERS")
        for key, functions in (("POLICIES", policies), ("PURIFIERS", purifiers)):
            listed = found.get(key, ())
            if not (isinstance(listed, list | tuple) and all(map(callable, listed))):
                raise SettingsError(f"plugin {name}: {key} must be a list of functions")
            functions.extend(listed)
    return policies, purifiers


def _definitions(name: str) -> dict[str, Any]:
    try:
        return runpy.run_path(name) if name.endswith(".py") else vars(importlib.import_module(name))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise SettingsError(f"plugin {name} did not load: {cause}") from error
