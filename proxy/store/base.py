"""The one interface that every store implements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..support.errors import StoreError

FORMAT = 1


class NewerFormatError(StoreError):
    """A later release wrote this store, so this one must leave it alone."""


@dataclass(frozen=True)
class Limits:
    retention: float = 7 * 86_400  # seconds since last use
    size: int = 1 << 30  # bytes of keys and values


@dataclass
class Writes:
    """Changes that land together or not at all."""

    claims: dict[str, bytes] = field(default_factory=dict)  # the first writer wins
    puts: dict[str, bytes] = field(default_factory=dict)  # the last writer wins
    appends: list[tuple[str, bytes]] = field(default_factory=list)  # to a log, in order
    touches: set[str] = field(default_factory=set)  # records that were used just now


class Store(Protocol):
    """Records by key, and logs by name. Every method raises `StoreError` and nothing else."""

    shared: bool  # whether replicas read it, so that a write cannot wait

    async def open(self) -> None:
        """Check the format. A store that is down may raise now and still work later."""

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The records that exist."""

    async def write(self, writes: Writes) -> dict[str, bytes]:
        """Apply the changes; return the standing value of each claim that was already taken."""

    async def tail(self, log: str, count: int) -> list[bytes]:
        """The last entries of a log, oldest first."""

    async def logs(self, prefix: str) -> list[str]:
        """The names of the logs that start with the prefix."""

    async def sweep(self, now: float) -> None:
        """Drop what has outlived the retention time, then the oldest until the size cap holds.

        A record ages from its last write or touch, and a log's entry from when it was appended.
        """

    async def erase(self) -> None:
        """Drop every record and log, leaving nothing readable behind."""

    async def close(self) -> None: ...
