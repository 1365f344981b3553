"""Keep bulk work off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def off_loop_if(heavy: bool, work: Callable[[], T]) -> T:
    """For light work, a thread would cost more than the work."""
    return await asyncio.to_thread(work) if heavy else work()
