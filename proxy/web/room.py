"""One bound on the memory of all requests and replies in flight. Past it, work waits its turn."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

_SMALL = 8 << 20  # bytes held by one request
# The parts of the room that each may fill. Replies go first, since they end requests, and large
# requests last, so that they never hold up small ones.
_FOR_REPLIES, _FOR_SMALL, _FOR_LARGE = 1, 0.85, 0.6


class Room:
    """Work that does not fit may take the one place outside, so something can always finish."""

    def __init__(self, capacity: int, on_wait: Callable[[], None]) -> None:
        self._capacity = capacity
        self._on_wait = on_wait
        self._used = 0
        self._outside: Share | None = None
        self._waiting: dict[asyncio.Future[None], tuple[Share, int, float]] = {}

    async def take(self, share: Share, size: int, part: float) -> None:
        if self._give(share, size, part):
            return
        self._on_wait()
        self._waiting[turn := asyncio.get_running_loop().create_future()] = share, size, part
        try:
            await turn
        finally:
            del self._waiting[turn]

    def release(self, share: Share) -> None:
        if share is self._outside:
            self._outside = None
        else:
            self._used -= share.size
        for turn, wanted in self._waiting.items():
            if not turn.done() and self._give(*wanted):
                turn.set_result(None)

    def _give(self, share: Share, size: int, part: float) -> bool:
        if share is not self._outside:
            if self._used + size <= self._capacity * part:
                self._used += size
            elif not self._step_outside(share):
                return False
        share.size += size
        return True

    def _step_outside(self, share: Share) -> bool:
        """Whoever is there comes back in if it fits, or a stalled client would keep the place."""
        used = self._used - share.size + (self._outside.size if self._outside else 0)
        if used > max(self._used, self._capacity * _FOR_LARGE):
            return False
        self._outside, self._used = share, used
        return True


@dataclass(eq=False)
class Share:
    """What one request holds, until it ends."""

    room: Room
    size: int = 0

    async def for_request(self, size: int) -> None:
        await self.room.take(self, size, _FOR_SMALL if self.size + size <= _SMALL else _FOR_LARGE)

    async def for_reply(self, size: int) -> None:
        await self.room.take(self, size, _FOR_REPLIES)
