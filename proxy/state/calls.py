"""What a request may want to know of the calls that its run has made."""

from ..store.cached import CachedStore
from ..store.records import Exchange
from ..values import Request

_MOST = 20_000


async def latest(store: CachedStore, request: Request, most: int = _MOST) -> list[Exchange]:
    """May raise `StoreError`."""
    return await store.tail(request.log("calls"), most, Exchange)


async def task(store: CachedStore, request: Request) -> str:
    """That of the run's first conversation, masked. May raise `StoreError`."""
    first = await store.heads([request.log("calls")], Exchange)
    return "".join(call.task for call in first.values())
