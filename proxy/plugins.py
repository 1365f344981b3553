"""Users' own policies and purifiers, from a file or an installed module."""

from __future__ import annotations

import importlib
import runpy
from collections.abc import Sequence

from leadrope.policies.case import Policy
from leadrope.policies.purify import Purifier

from .settings import SettingsError


def load(names: Sequence[str]) -> tuple[list[Policy], list[Purifier]]:
    policies: list[Policy] = []
    purifiers: list[Purifier] = []
    for name in names:
        try:
            found = (
                runpy.run_path(name)
                if name.endswith(".py")
                else vars(importlib.import_module(name))
            )
            policies += found.get("POLICIES", ())
            purifiers += found.get("PURIFIERS", ())
        except Exception as error:
            raise SettingsError(
                f"plugin {name} did not load: {type(error).__name__}: {error}"
            ) from error
        if not found.keys() & {"POLICIES", "PURIFIERS"}:
            raise SettingsError(f"plugin {name} defines neither POLICIES nor PURIFIERS")
    return policies, purifiers
