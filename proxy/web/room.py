"""A bound on the memory of requests in flight, under which no caller waits for another.

Each caller, and each run that it names, has a lane to each upstream. A lane can always use a small
part of the room, or hold one request of any size. It gets more only while the whole room is not
full. So a provider that hangs, or a client that stops reading, holds up only the large requests of
its own lane. Anyone can make up a lane, so all of them together still stop at twice the room.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

_COPIES = 3  # of a body: itself, its texts, and what is forwarded
_UNCOUNTED = 64 << 10  # bytes; a body this small takes no more than its connection does
_OWN_PART = 1 / 8


class Room:
    def __init__(self, capacity: int, on_wait: Callable[[], None]) -> None:
        self._capacity = capacity
        self._on_wait = on_wait
        self._used = 0
        self._by_lane = Counter[Hashable]()
        self._waiting: dict[asyncio.Future[None], tuple[Share, int]] = {}

    async def resize(self, share: Share, size: int) -> None:
        """A share that must wait holds nothing meanwhile, so two never wait for each other."""
        self._set(share, 0)
        size = min(size, self._capacity)
        if self._fits(share, size):
            self._set(share, size)
            return
        self._on_wait()
        self._waiting[turn := asyncio.get_running_loop().create_future()] = share, size
        self._admit_waiting()
        try:
            await turn
        finally:
            del self._waiting[turn]

    def release(self, share: Share) -> None:
        self._set(share, 0)
        self._admit_waiting()

    def _admit_waiting(self) -> None:
        for turn, (share, size) in self._waiting.items():
            if not turn.done() and self._fits(share, size):
                self._set(share, size)
                turn.set_result(None)

    def _fits(self, share: Share, size: int) -> bool:
        own = self._by_lane[share.lane]
        is_within_its_part = not own or own + size <= self._capacity * _OWN_PART
        return self._used + size <= self._capacity * (2 if is_within_its_part else 1)

    def _set(self, share: Share, size: int) -> None:
        self._used += size - share.size
        self._by_lane[share.lane] += size - share.size
        share.size = size
        if not self._by_lane[share.lane]:
            del self._by_lane[share.lane]


@dataclass(eq=False, slots=True)
class Share:
    """What one request holds, until it is released."""

    room: Room
    lane: Hashable
    size: int = 0

    async def cover(self, body: int) -> None:
        """Wait for room for a body of so many bytes."""
        if body > _UNCOUNTED and _COPIES * body > self.size:
            await self.room.resize(self, _COPIES * body)

    def release(self) -> None:
        if self.size:
            self.room.release(self)
