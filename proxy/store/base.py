"""The one interface that every store implements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..support.errors import StoreError
from ..support.logs import log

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
    adds: Counter[str] = field(default_factory=Counter)  # to records that hold whole numbers
    # A key of the writer's own, and a rising number. A write whose answer was lost may have
    # landed, and is not applied again.
    serial: tuple[str, int] | None = None


class Store(Protocol):
    """Records by key, and logs by name. Every method raises `StoreError` and nothing else."""

    on_loss: Callable[[StoreError], None]  # told when the contents are found to be gone

    @property
    def shared(self) -> bool:
        """Whether another process reads it, so that a write cannot wait."""

    async def open(self) -> None:
        """Check the format. A store that is down may raise now and still work later."""

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The records that exist."""

    async def write(self, writes: Writes) -> dict[str, bytes]:
        """Apply the changes; return the standing value of each claim that was already taken."""

    async def tail(self, log: str, count: int, skip: int = 0) -> list[bytes]:
        """The last entries of a log, before the newest `skip`, oldest first."""

    async def logs(self, prefix: str) -> list[str]:
        """The names of the logs that start with the prefix."""

    async def sweep(self, now: float) -> None:
        """Drop what has outlived the retention time, then the oldest until the size cap holds.

        A record ages from its last write or touch, and a log's entry from when it was appended.
        """

    async def erase(self) -> None:
        """Drop every record and log, leaving nothing readable behind."""

    async def close(self) -> None: ...


def log_loss(loss: StoreError) -> None:
    log.warning("%s", loss)
