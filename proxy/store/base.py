"""The one interface that every store implements.

A store holds three things. Records stand under a key, and logs are lists of entries: both expire
and count towards the size cap. Sums are the ledger's rows, which have a lifetime of their own.
"""

from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ..support.errors import StoreError
from ..support.logs import log

FORMAT = 2

FOR_DISPLAY = "diff:"  # opens the key of a record that only people read
TAG = 12  # bytes at the start of each record and entry that name its run, for `erase`
# A full store drops whatever is oldest, after each age is multiplied by its kind's weight. So text
# for display goes first and a conversation's decisions last, yet a new message still finds room.
DISPLAY_WEIGHT, ENTRY_WEIGHT = 1_000, 30

Amounts = dict[str, int]
AT = ">at"  # every row of sums has the time of its latest call, in milliseconds


def merge(total: Amounts, more: Mapping[str, int]) -> None:
    """Add amounts up, but keep the greatest where a name opens with > and the least with <."""
    for name, amount in more.items():
        if name not in total:
            total[name] = amount
        elif name[0] not in "<>":
            total[name] += amount
        elif (amount > total[name]) == (name[0] == ">"):
            total[name] = amount


class NewerFormatError(StoreError):
    """A later release wrote this store, so this one must leave it alone."""


@dataclass(frozen=True)
class Limits:
    retention: float = 7 * 86_400  # seconds since last use
    size: int = 1 << 30  # bytes of records and logs
    sums_retention: float = 400 * 86_400


@dataclass
class Writes:
    """Changes that land together or not at all."""

    claims: dict[str, bytes] = field(default_factory=dict)  # the first writer wins
    puts: dict[str, bytes] = field(default_factory=dict)  # the last writer wins
    appends: list[tuple[str, bytes]] = field(default_factory=list)  # to a log, in order
    touches: set[str] = field(default_factory=set)  # records that were used just now
    sums: dict[tuple[str, str], Amounts] = field(default_factory=dict)  # by book and key
    dropped_sums: set[tuple[str, str]] = field(default_factory=set)
    # A key of the writer's own, and a rising number. A write whose answer was lost may have
    # landed, and is not applied again.
    serial: tuple[str, int] | None = None
    migrated_from: int = 0  # the time in milliseconds at which a migrated batch was last used

    def add(self, book: str, key: str, amounts: Mapping[str, int]) -> None:
        if (total := self.sums.get((book, key))) is None:
            self.sums[book, key] = dict(amounts)
        else:
            merge(total, amounts)


class Former(NamedTuple):
    """A record, or a log's entry, as format 1 had it."""

    used: int  # milliseconds
    name: str
    value: bytes


class Store(Protocol):
    """Every method raises `StoreError` and nothing else."""

    on_loss: Callable[[StoreError], None]  # told when the contents are found to be gone

    @property
    def shared(self) -> bool:
        """Whether another process reads it, so that a write cannot wait."""

    async def open(self) -> bool:
        """Check the format, and say whether there are contents to migrate.

        A store that is down may raise now and still work later.
        """

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The records that exist."""

    async def write(self, writes: Writes) -> dict[str, bytes]:
        """Apply the changes; return the standing value of each claim that was already taken."""

    async def tail(self, log: str, count: int, skip: int = 0) -> list[bytes]:
        """The last entries of a log, before the newest `skip`, oldest first."""

    async def heads(self, logs: Sequence[str]) -> dict[str, bytes]:
        """The first entry of each log that has one."""

    async def sums_under(self, book: str, prefix: str) -> dict[str, Amounts]:
        """The rows whose keys start with the prefix."""

    async def sums_between(self, book: str, start: int, end: int, most: int) -> dict[str, Amounts]:
        """The rows whose `AT` is from `start` to before `end`, newest first. -1 asks for all."""

    async def sweep(self, now: float) -> None:
        """Drop what has outlived its retention time, then the oldest until the size cap holds.

        A record ages from its last write or touch, and a log's entry from when it was appended.
        """

    async def erase(self, tags: Collection[bytes] | None = None) -> None:
        """Drop all records and entries, or those with these tags, leaving nothing readable."""

    def former(self) -> AsyncIterator[Former]:
        """Format 1's records and then its entries, each oldest first, always in the same order."""

    async def drop_former(self) -> None: ...

    async def close(self) -> None: ...


def log_loss(loss: StoreError) -> None:
    log.warning("%s", loss)
