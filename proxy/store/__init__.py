"""Where decisions outlive the process: SQLite on one machine, Valkey among replicas."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from .base import FORMAT, Limits, NewerFormatError, Store, Writes
from .sqlite import SqliteStore

if TYPE_CHECKING:  # its library is an extra
    from .valkey import ValkeyStore

__all__ = ["FORMAT", "Limits", "NewerFormatError", "Store", "Writes", "make_store"]

# The client library knows only Redis's names for the protocol that both servers speak.
SCHEMES = {"valkey": "redis", "valkeys": "rediss", "redis": "redis", "rediss": "rediss"}


def make_store(state: str, limits: Limits) -> SqliteStore | ValkeyStore:
    """The store that a directory or URL names, not yet opened."""
    scheme, is_url, rest = state.partition("://")
    if not is_url:
        return SqliteStore(Path(state).expanduser(), limits)
    if scheme.lower() not in SCHEMES:
        known = ", ".join(f"{name}://" for name in SCHEMES)
        raise ValueError(f"state must be a directory, or a URL that starts with one of {known}")
    try:
        from .valkey import ValkeyStore
    except ModuleNotFoundError as error:
        raise ValueError(
            "a Valkey or Redis URL needs the valkey extra: pip install '.[valkey]'"
        ) from error
    return ValkeyStore(f"{SCHEMES[scheme.lower()]}://{rest}", limits)
