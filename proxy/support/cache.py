"""A memory cache that is bounded in bytes."""

from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ENTRY_OVERHEAD = 600  # bytes that the key and the objects around a value take


class Cache(Generic[K, V]):
    """Two generations approximate least-recently-used, and a hit costs one dictionary lookup."""

    def __init__(self, capacity: int) -> None:
        self._generation_size = capacity // 2
        self._young: dict[K, tuple[V, int]] = {}
        self._old: dict[K, tuple[V, int]] = {}
        self._size = 0

    def get(self, key: K) -> V | None:
        if entry := self._young.get(key):
            return entry[0]
        if entry := self._old.pop(key, None):
            self.put(key, *entry)
            return entry[0]
        return None

    def put(self, key: K, value: V, size: int = 0) -> None:
        self.drop(key)
        if size > self._generation_size:
            return
        if self._size + size > self._generation_size:
            self._old, self._young, self._size = self._young, {}, 0
        self._young[key] = value, size
        self._size += size + _ENTRY_OVERHEAD

    def drop(self, key: K) -> None:
        if entry := self._young.pop(key, None):
            self._size -= entry[1] + _ENTRY_OVERHEAD
        self._old.pop(key, None)
