"""A store that writes nothing to disk. It keeps recent records, and nothing else."""

from collections.abc import AsyncIterator, Callable, Collection, Sequence

from ..store.base import Amounts, Former, Writes, log_loss
from ..support.cache import Cache
from ..support.errors import StoreError


class MemoryStore:
    shared = False

    def __init__(self, capacity: int = 128 << 20) -> None:
        self._records: Cache[str, bytes] = Cache(capacity)
        self.on_loss: Callable[[StoreError], None] = log_loss

    async def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        return {key: value for key in keys if (value := self._records.get(key))}

    async def write(self, writes: Writes) -> dict[str, bytes]:
        taken = await self.get(list(writes.claims))
        for key, value in (writes.claims | taken | writes.puts).items():
            self._records.put(key, value, len(value))
        return taken

    async def open(self) -> bool:
        return False

    async def tail(self, log: str, count: int, skip: int = 0) -> list[bytes]:
        return []

    async def heads(self, logs: Sequence[str]) -> dict[str, bytes]:
        return {}

    async def sums_under(self, book: str, prefix: str) -> dict[str, Amounts]:
        return {}

    async def sums_between(self, book: str, start: int, end: int, most: int) -> dict[str, Amounts]:
        return {}

    async def former(self) -> AsyncIterator[Former]:
        for each in list[Former]():
            yield each

    async def sweep(self, now: float) -> None: ...
    async def erase(self, tags: Collection[bytes] | None = None) -> None: ...
    async def drop_former(self) -> None: ...
    async def close(self) -> None: ...
