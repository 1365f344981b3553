"""Refuse a request whose key may not be meant for the upstream that it would reach."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..support.errors import Refusal
from .providers import PROVIDERS

if TYPE_CHECKING:
    from ..values import Caller

_ASSUMED = {provider.assumed: provider for provider in PROVIDERS if provider.key_form}


def refuse_unnamed(caller: Caller) -> None:
    """For a proxy that has no default upstream."""
    if caller.upstream is None:
        message = "Leadrope cannot tell where this request should go: use the whole base URL."
        raise Refusal(400, "unknown_upstream", message)
    refuse_foreign(caller)


def refuse_foreign(caller: Caller) -> None:
    """A variable that `wrap` added wins over a file, and the program still takes that file's key.

    Nobody can find every such file, but the provider would have refused that key anyway.
    """
    provider = _ASSUMED.get(caller.upstream or "")
    if provider and caller.credentials and not any(map(provider.issues, caller.credentials)):
        raise Refusal(
            400,
            "foreign_key",
            f"Leadrope saw no base URL and assumed {provider.url}, but this key does not look like "
            f"one from there, so nothing was sent. Export {provider.variables[0]} with the URL "
            "that the key is for.",
        )
